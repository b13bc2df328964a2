"""A view's features fall into groups. One group is one alternative: that log r is a combination of its features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from neyman.inference.twosample.views.coordinates import Coordinates

_VISIBLE_ALONE, _VISIBLE_AMONG_MANY = 4, 3  # a z of 2, squared; and about two standard deviations of χ², over √d


@dataclass(frozen=True)
class View:
    name: str
    features: Callable[[Coordinates], np.ndarray]  # (feature, row)
    groups: sparse.csr_array  # (group, feature): the variance that the alternative adds to each standardised sum
    share: float = 1  # of the test's level, against the other views'
    log_priors: np.ndarray | float = 0.0  # of the groups, where they are not equally likely
    counts: bool = False  # whether the features are indicators, whose sums may be too small to be normal
    coded: int | None = None  # in place of `features`: the column of x whose every code has an indicator

    @cached_property
    def gains_and_prices(self) -> tuple[sparse.csr_array, np.ndarray]:
        """v/(1 + v) for each entry of `groups`; and for each group, Σ ½ log(1 + v) less its log prior."""
        gains, prices = self.groups.astype(np.float32), self.groups.copy()
        gains.data, prices.data = gains.data / (1 + gains.data), np.log1p(prices.data) / 2
        return gains, (prices.sum(axis=1) - self.log_priors).astype(np.float32)


def groups_of(count: int, *spectra: np.ndarray | list[float]) -> sparse.csr_array:
    """For `count` runs of consecutive features: a group for each run and spectrum, scaled to a just-visible change.

    The variances of a group are in proportion to its spectrum s, and sum to 2 log(count) + 4 + 3√d. The first term is
    about the largest z² that `count` runs show by chance, and d = (Σs)²/Σs² is the group's degrees of freedom.
    """

    def scaled(spectrum: np.ndarray | list[float]) -> np.ndarray:
        noise = _VISIBLE_AMONG_MANY * np.sum(spectrum) / np.linalg.norm(spectrum)
        return np.divide(spectrum, np.sum(spectrum)) * (2 * np.log(count) + _VISIBLE_ALONE + noise)

    block = np.array(list(map(scaled, spectra)))
    (rows, columns), (height, width) = block.nonzero(), block.shape
    # The Kronecker product of the identity and the block, which SciPy takes a tenth of a small test to form.
    places = (columns + width * np.arange(count)[:, None]).ravel()
    starts = np.r_[0, np.cumsum(np.tile(np.bincount(rows, minlength=height), count))]
    return sparse.csr_array((np.tile(block[rows, columns], count), places, starts), (count * height, count * width))
