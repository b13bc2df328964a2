"""The members of a family: one from each half of the simulation, so that each can be judged on the other half."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from neyman.cluster import spread
from neyman.errors import NeymanError, require_choice
from neyman.hints import AnyArray
from neyman.learners.encoding.encoder import Encoder, fit_encoder
from neyman.learners.parametrised.contrasts import Member, fit_member
from neyman.learners.parametrised.forms import Forms, fit_forms
from neyman.numerics.draws import endless_draws
from neyman.stats.units import Units
from neyman.stats.weights import effective_size

_MOST_ROWS = {"quick": 50_000, "normal": 200_000, "best": 1_000_000}  # to train a member; all rows calibrate it
_DRAWS = 1.5  # for each effective row; more would repeat heavy rows until their noise passed for structure
_LEAST_ROWS = 20  # effective ones, of each half
_CELLS_AT_ONCE = 2**14  # rows times points, which stay in the cache


@dataclass(frozen=True)
class Members:
    """Member k has not learned from half k. A third member has learned from only some of a grid's points."""

    encoder: Encoder
    each: list[Member]
    x: np.ndarray
    half: np.ndarray
    chances: np.ndarray  # for each row: positive weights, or 0, for the same density as the signed ones

    def both(self, numbers: AnyArray, texts: AnyArray, points: AnyArray) -> list[AnyArray]:
        with np.errstate(over="ignore"):
            x = self.encoder(numbers, texts)
        return [member(x, points) for member in self.each[:2]]

    def at(self, member: int, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(row, point): a member's log-densities of some simulated rows, each at its own (parameter, point)."""
        parts = np.array_split(np.arange(len(rows)), 1 + len(rows) * points.shape[2] // _CELLS_AT_ONCE)
        return np.concatenate([self.each[member](self.x[rows[own]], points[own])[:, 0] for own in parts])

    def held_out(self, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The same, from the member that did not learn from each row."""
        logs = np.empty((len(rows), points.shape[2]), points.dtype)
        for member in (0, 1):
            own = self.half[rows] == member
            logs[own] = self.at(member, rows[own], points[own])
        return logs


def fit_members(
    columns: tuple[np.ndarray, np.ndarray],
    points: np.ndarray,
    weights: np.ndarray,
    units: Units,
    coarse: np.ndarray | None,
    *,
    missing: float | None,
    effort: str,
    seed: int,
) -> Members:
    """`columns` are the numbers and the texts, and `coarse` marks the rows of the third member."""
    require_choice("effort", effort, tuple(_MOST_ROWS))
    half = (units.positions(np.zeros(len(points)), np.random.default_rng(seed)) >= 0.5).astype(np.uint8)
    if min(effective_size(weights[half == k]) * (weights[half == k].sum() > 0) for k in (0, 1)) < _LEAST_ROWS:
        raise NeymanError(
            "The simulation has too few independent rows, or weights too uneven, to learn from each half."
        )
    encoder = fit_encoder(*columns, half, missing, reshape=True, reorder=True)
    x = encoder.transform(*columns)
    chances = _positive(np.c_[x, points], half, weights, units, seed) if weights.min() < 0 else weights
    splits = [(half == 0, half == 1), (half == 1, half == 0)]  # the rows to watch, and those to learn from
    splits += [] if coarse is None else [(coarse & (half == 1), coarse & (half == 0))]
    learn = partial(_learned, x, points, chances, fit_forms(encoder, x), effort, seed)
    return Members(encoder, list(spread(learn, enumerate(splits))), x, half, chances)


def _positive(x: np.ndarray, half: np.ndarray, weights: np.ndarray, units: Units, seed: int) -> np.ndarray:
    """Each half by itself, so that neither learns from the other."""
    from neyman.fitting.signed_weights import made_positive  # it imports every learner
    from neyman.learners.task import Task

    task = Task.of(x.astype(np.float32), half, weights, seed % 2**31, effort="quick", units=units)
    (task, kept, _), chances = made_positive(task), np.zeros(len(x))
    chances[kept] = task.weights
    return chances


def _learned(
    x: np.ndarray,
    points: np.ndarray,
    chances: np.ndarray,
    forms: Forms,
    effort: str,
    seed: int,
    job: tuple[int, tuple[np.ndarray, np.ndarray]],
) -> Member:
    """Rows are drawn by their weights, since the other parameters of a block must follow the weighted law too."""
    rng, drawn = np.random.default_rng([seed, job[0]]), []
    for rows in (np.flatnonzero(own & (chances > 0)) for own in job[1]):
        if len(rows) < _LEAST_ROWS:
            raise NeymanError("The simulation has too few rows at each point of its grid to check an interpolation.")
        size = min(len(rows), int(_DRAWS * effective_size(chances[rows])), _MOST_ROWS[effort])
        drawn.append(next(endless_draws(rows, chances[rows], size, rng)))
    rows = np.concatenate(drawn)
    return fit_member(x[rows], points[rows], len(drawn[0]), forms, effort, rng)
