"""Families of features, each a way to look for a difference. All are chosen without seeing a label.

So no constant in this folder can change the test's level, only its power and its speed. All are judgements.
`python -m benchmarks.glrt_views` measures what each view adds to the power, net of its share of the level.
"""

import numpy as np

from neyman.inference.twosample.views import indicators, neighbourhoods, smooth
from neyman.inference.twosample.views.coordinates import ROWS_TO_PLACE, Basis
from neyman.inference.twosample.views.view import View


def make_views(x: np.ndarray, basis: Basis, rng: np.random.Generator, units: int | None = None) -> list[View]:
    """From rows in random order, which make up so many independent units."""
    some, width, coded = basis(x[:ROWS_TO_PLACE]), basis.width, basis.code_counts
    return [
        *smooth.of_one_column(width),
        *smooth.of_two_columns(width),
        *smooth.third_moments(width),
        indicators.windows(width, len(x) if units is None else units),
        *indicators.far_rows(x[:, :width]),
        *neighbourhoods.kernels(some, rng),
        *neighbourhoods.clusters(some, rng),
        *(indicators.categories(x, width + k, count, len(coded)) for k, count in enumerate(coded)),
    ]
