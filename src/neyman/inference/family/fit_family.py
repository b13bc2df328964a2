"""`ny.fit_family`."""

from importlib.metadata import version
from itertools import combinations

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.one_sample import describe_one
from neyman.data.describing.recorded import how_drawn
from neyman.data.describing.scaled import spaced
from neyman.data.sample import Sample
from neyman.errors import NeymanError, require_seed, warn
from neyman.fitting import fit_members
from neyman.hints import ColumnNames
from neyman.inference.family.column_shapes import fit_shapes
from neyman.inference.family.critical_values import fit_critical_values
from neyman.inference.family.grid_gaps import coarse_rows, fit_gaps
from neyman.inference.family.learned_family import Family
from neyman.inference.family.score_law import fit_score_law, require_information
from neyman.inference.family.simulation import Simulation
from neyman.inference.support import ranges_of
from neyman.io.sampling import bounded_samples
from neyman.io.sources import SampleLike, WeightsLike, as_sample
from neyman.model.family_graph import family_graph
from neyman.model.parameter_box import MOST_PARAMETERS, Box
from neyman.model.records import Settings, Summary
from neyman.parallel import serial_libraries
from neyman.text import listing

_LEAST_ROWS = 200  # so that each half can fill a block of contrasts, and a neighbourhood has some dozens
_COLLINEAR = 1e-9  # the least variance of a mix of standardised parameters
_LEAST_WORTH, _POINTS_TO_JUDGE = 5, 1000  # in observed rows; with less, a grid's error is a guess too
_ROLE = "the simulation"


@serial_libraries()
def fit_family(
    simulated: SampleLike,
    parameters: ColumnNames,
    weights: WeightsLike = None,
    effort: str | None = None,
    seed: int = 0,
    *,
    group: ColumnNames | bool | None = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
    max_rows: int | None = None,
) -> Family:
    """Learn the likelihood ratio over a whole range of parameters, from rows simulated at many values of them.

    Parameters
    ----------
    simulated
        One table: an array, a frame, a dict of columns or files. Each row holds the values that it was simulated at.
    parameters
        The one to five columns of those values, by name or position. They may be scattered, or lie on a grid.
    weights
        An array, a column's name or an expression. They may be negative. Their total at each point has no effect.
    group
        The columns whose equal values make one unit. By default only equal rows do, and False makes each row one.
    effort, seed, columns, exclude, include, missing, max_rows
        As for `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> mass = rng.uniform(200, 800, 3000)
    >>> family = ny.fit_family({"peak": rng.normal(mass, 30), "mass": mass}, parameters=["mass"], effort="quick")
    >>> result = family.measure({"peak": [370, 395, 400, 405, 430]})
    >>> [round(end, -1) for end in result.interval(0.68)]  # the exact one is 400 ± 13
    [390.0, 410.0]
    """
    require_seed(seed)
    if hasattr(group, "dtype"):
        raise NeymanError("group takes the names of columns. Add the groups to the table as one.")
    choices, asked = Choices(columns, exclude, include, group), as_names("parameters", parameters)
    effort = "normal" if effort is None else effort
    subset = choices.subset.plus_listed([*choices.listed, *map(str, asked)])
    (sample,) = bounded_samples([simulated], [None if weights is False else weights], max_rows, seed, subset, [_ROLE])
    sample = (sample := as_sample(sample, None, _ROLE)).where(sample.weights != 0)
    names, values = _parameters_in(sample, asked, missing)
    box, point_of_row = Box.around(names, values), np.unique(values, axis=0, return_inverse=True)[1]
    described = describe_one(sample, choices.named_in(sample.table, sample.table), names, point_of_row)
    if sample.drawn_from:
        warn(f"The fit uses {len(sample):,} rows, {how_drawn(sample.drawn_from)}. max_rows sets how many.")
    for note in described.notes:
        warn(note)

    points, rows = box.to_cube(values).clip(-1, 1), described.schema.extract(sample.table)
    evened, coarse = _evened(sample.weights, points, box), coarse_rows(points, box)
    members = fit_members(rows, points, evened, described.units, coarse, missing=missing, effort=effort, seed=seed)
    simulation = Simulation(members, points, evened, described.units)
    require_information(simulation, box)
    law = fit_score_law(simulation, fit_gaps(simulation, box, coarse))
    if box.gridded.any() and law.at(points[spaced(len(points), _POINTS_TO_JUDGE)]).doubt.max() > 1 / _LEAST_WORTH:
        raise NeymanError(
            "The grid is too coarse for the way in which the rows change along it. Simulate more values, or more rows; "
            "or to compare these points alone, use ny.fit_many."
        )

    mark = None if missing is None or not np.isfinite(missing) else float(missing)
    settings = Settings(
        learner="Family", parameters={}, effort=effort, seed=int(seed), missing=mark, version=version("neyman")
    )
    categories = {described.schema.text[own.column]: own for own in members.encoder.categories}
    summary: Summary = {
        **described.record,
        "sketches": [],
        "categories": {name: sorted(own.codes) for name, own in categories.items() if own.complete},
        "stored_values": [name for name, own in categories.items() if any(own.codes)],
        "tables": {},
        "notes": described.notes,
    }
    critical, shapes = fit_critical_values(simulation, effort, seed), fit_shapes(simulation, law, rows, mark)
    graph = family_graph(members.both, described.schema, box)
    return Family(
        graph,
        described.schema,
        settings,
        summary,
        box,
        law,
        critical,
        shapes,
        np.reshape(ranges_of([rows[0]]), (-1, 3)),
    )


def _parameters_in(sample: Sample, asked: list[str | int], missing: float | None) -> tuple[list[str], np.ndarray]:
    table = sample.table
    names = [table.resolve(name) for name in table.listed(list(map(str, asked)))]
    if not 1 <= len(names) <= MOST_PARAMETERS or len(set(names)) < len(names):
        raise NeymanError(
            f"parameters takes from 1 to {MOST_PARAMETERS} different columns, not {listing(names) or 'none'}."
        )
    if len(table) < _LEAST_ROWS:
        raise NeymanError(f"A family needs at least {_LEAST_ROWS} simulated rows, and {table.origin} has {len(table)}.")
    values = table.numbers(names).astype(float)
    if len(gaps := np.argwhere(np.isnan(values) | (values == missing))):
        row, column = gaps[0]
        raise NeymanError(f"The parameter {names[column]!r} has no value in {table.row_name(row)} of {table.origin}.")
    varied = values[:, np.ptp(values, axis=0) > 0]
    if varied.shape[1] > 1 and np.linalg.eigvalsh(np.corrcoef(varied.T))[0] < _COLLINEAR:
        raise NeymanError(f"One of the parameters {listing(names)} follows from the others. Leave it out.")
    for (first, a), (second, b) in combinations(zip(names, (values - values.mean(axis=0)).T), 2):
        terms = np.array([a, b, a * b])
        if a.any() and b.any() and (not np.ptp(a * b) or np.linalg.eigvalsh(np.corrcoef(terms))[0] < _COLLINEAR):
            raise NeymanError(
                f"{first!r} and {second!r} are varied only one at a time, so what they do together is unknown. "
                "Simulate some points at which both differ."
            )
    return names, values


def _evened(weights: np.ndarray, points: np.ndarray, box: Box) -> np.ndarray:
    """With the same mean size all over the range, since a cross-section says nothing of the shapes. They sum to 1."""
    part = np.unique(np.c_[box.cells(points), points[:, box.gridded]], axis=0, return_inverse=True)[1]
    evened = weights / (np.bincount(part, np.abs(weights)) / np.bincount(part))[part]
    if box.gridded.all() and (totals := np.bincount(part, evened)).min() <= 0:
        where = box.in_words(box.from_cube(points[np.argmax(part == totals.argmin())]))
        raise NeymanError(f"The weights at {where} do not have a positive total.")
    return evened / np.abs(evened.sum())
