"""`ny.compare`: the learners, ranked on the user's own data."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypedDict, Unpack

import numpy as np

from neyman.data.describing.description import Description
from neyman.errors import NeymanError, require_seed, silenced
from neyman.fitting.estimators import LEARNERS
from neyman.fitting.options import FitOptions, KeywordsBesideSeed, LearnerLike, split_options
from neyman.fitting.two_classes import fit_described
from neyman.io.described import Inputs, read_described
from neyman.io.sources import SampleLike, WeightsLike
from neyman.parallel import serial_libraries
from neyman.progress import progress
from neyman.stats.roc import area_under_roc, cross_entropy
from neyman.text import aligned

_HELD = 1 / 4


class Ranked(TypedDict):
    learner: str
    cross_entropy: float
    auc: float
    auc_error: float
    seconds: float


@dataclass(frozen=True, repr=False)
class Ranking:
    rows: list[Ranked]  # best first
    refused: dict[str, str]  # learners that cannot take these data, with the reason

    def __repr__(self) -> str:
        header = [name.replace("_", " ") for name in self.rows[0]]
        table = aligned([header, *(list(row.values()) for row in self.rows)])
        notes = (f"Not ranked: {name}. {reason}" for name, reason in self.refused.items())
        return "\n".join(
            ["Learners, by cross-entropy on a held-out quarter of the rows (lower is better)", table, *notes]
        )


@serial_libraries()
def compare(
    h0: SampleLike,
    h1: SampleLike,
    weights0: WeightsLike = None,
    weights1: WeightsLike = None,
    learners: Sequence[LearnerLike] | LearnerLike = None,
    seed: int = 0,
    **fit_options: Unpack[KeywordsBesideSeed],
) -> Ranking:
    """Fit each learner on the same three quarters of the units, and rank them on the rest.

    Parameters
    ----------
    h0, h1, weights0, weights1, seed
        As for `fit`.
    learners
        Each as `fit` takes it. By default, all that suit the rows.
    fit_options
        The other keywords of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> narrow, wide = np.random.default_rng(0).normal(0, [[1], [3]], (2, 1000))
    >>> [row["learner"] for row in ny.compare(narrow, wide, learners=["fisher", "quadratic"]).rows]
    ['quadratic', 'fisher']
    """
    require_seed(seed)
    if "learner" in fit_options:
        raise NeymanError("compare takes `learners`, a list of those to rank; not `learner`.")
    inputs = Inputs((h0, h1), (weights0, weights1), max_rows=fit_options.get("max_rows"), seed=seed)
    choices, options = split_options({**fit_options, "seed": seed})
    return compare_described(read_described(inputs, choices), learners, **options)


def compare_described(
    described: Description, learners: Sequence[LearnerLike] | LearnerLike = None, **options: Unpack[FitOptions]
) -> Ranking:
    """Any learner among the options is passed over."""
    held_rows = described.units.positions(described.y, np.random.default_rng([options.get("seed", 0), 2])) < _HELD
    training, held = described.take(~held_rows), described.take(held_rows)
    held0, held1 = held.samples
    if not all(side.weights.sum() > 0 for side in (*training.samples, *held.samples)):
        raise NeymanError("There are too few rows of positive weight to hold out a quarter and learn from the rest.")
    every = [name for name in LEARNERS if name != "convolutional" or held0.table.row_shape]
    chosen = (learners or every) if isinstance(learners, list | tuple | None) else [learners]
    rows, refused = list[Ranked](), {}
    with progress("Comparing", len(chosen), "learners") as bar:
        for learner in chosen:
            name, start = learner if isinstance(learner, str) else repr(learner), time.perf_counter()
            try:
                with silenced() if rows else nullcontext():  # the first fit has given all the warnings
                    model = fit_described(training, **(options | {"learner": learner}))
            except NeymanError as error:
                refused[name] = str(error)
                continue
            seconds = round(time.perf_counter() - start, 1)
            sides = model.log_ratio(held0), held0.weights, model.log_ratio(held1), held1.weights
            auc, spread = area_under_roc(*sides, held.units)
            rows.append(
                {
                    "learner": name,
                    "cross_entropy": cross_entropy(*sides),
                    "auc": auc,
                    "auc_error": round(spread, 4),
                    "seconds": seconds,
                }
            )
            bar.update()
    if not rows:
        raise NeymanError(next(iter(refused.values())))
    return Ranking(sorted(rows, key=lambda row: row["cross_entropy"]), refused)
