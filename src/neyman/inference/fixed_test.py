"""The Neyman-Pearson test: reject H0 where the log-ratio, summed over a block of rows, is large."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from neyman import fitting
from neyman.data.describing.choices import Choices
from neyman.data.describing.description import Description
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.inference.null_law import NullLaw, fit_null_law, too_few_units
from neyman.io.described import Inputs, read_described
from neyman.model.archive import write_archive
from neyman.model.model import Model
from neyman.model.summary import fitted_on
from neyman.parallel import serial_libraries
from neyman.stats.tails import rows_needed
from neyman.stats.units import ROWS, Units
from neyman.text import aligned

MAX_BLOCK = 10_000
_LEAST_TRAINING_ROWS = 20
_SHARE_OF_H1 = 0.2  # held out, to estimate the power


@dataclass(frozen=True, eq=False, repr=False)
class Test:
    """With probability `confidence` over the H0 sample, the false-positive rate is at most `alpha`.

    Each method gives one answer for each `block` consecutive rows, which must be as independent as the sample's.
    """

    __test__ = False  # not for pytest to collect

    model: Model
    null: NullLaw
    alpha: float
    confidence: float
    power: float  # estimated on held-out H1 rows
    held_out_rows: list[int]  # of H0 and of H1

    @property
    def block(self) -> int:
        return self.null.block

    @property
    def threshold(self) -> float:
        return self.null.threshold

    def statistic(self, x: Any) -> np.ndarray:
        scores = self.model.log_ratio(x)
        self.check_rows(len(scores))
        return self.null.statistic(scores)

    def check_rows(self, count: int) -> None:
        if 0 < count < self.block:
            raise NeymanError(f"This test needs blocks of {self.block} rows, and was given {count}.")
        if left := count % self.block:
            warn(f"The last {left} rows do not fill a block of {self.block}, and were not tested.")

    def rejects(self, x: Any) -> np.ndarray:
        return self.null.exceeds(self.statistic(x))

    def pvalue(self, x: Any) -> np.ndarray:
        """The chance under H0 of a statistic at least as large; never 0."""
        return self.null.pvalue(self.statistic(x))

    def answers(self, x: Any) -> dict[str, np.ndarray]:
        """The statistic, p-value and decision together, from one pass over the rows."""
        return self.results_of(self.statistic(x))

    def results_of(self, statistic: np.ndarray) -> dict[str, np.ndarray]:
        return {"statistic": statistic, "pvalue": self.null.pvalue(statistic), "rejects": self.null.exceeds(statistic)}

    def to_dict(self) -> dict[str, Any]:
        fields = ("alpha", "confidence", "block", "threshold", "power", "held_out_rows")
        return {name: getattr(self, name) for name in fields}

    def save(self, path: str | os.PathLike[str]) -> None:
        test = self.to_dict() | asdict(self.null)
        write_archive(path, self.model.saveable_graph(), {"kind": "test", **self.model.record(), "test": test})

    @classmethod
    def from_record(cls, model: Model, test: dict[str, Any]) -> "Test":
        null = NullLaw(test["block"], test["threshold"], test["knots"], test["pvalues"], test["ceiling"])
        return cls(model, null, test["alpha"], test["confidence"], test["power"], test["held_out_rows"])

    def figures(self) -> list[tuple[str, str]]:
        statistic = "log r" if self.block == 1 else f"the sum of log r over {self.block} rows"
        return [
            ("rejects H0 if", f"{statistic} exceeds {self.threshold:.4g}"),
            ("false positives", f"at most {self.alpha:g}, with confidence {self.confidence:g}"),
            ("power", f"{self.power:.3f}, estimated"),
            ("held-out rows", "{:,} of H0, {:,} of H1".format(*self.held_out_rows)),
            *fitted_on(self.model.schema, self.model.summary),
        ]

    def __repr__(self) -> str:
        return f"Neyman-Pearson test\n{aligned(self.figures())}"


@serial_libraries()
def fit_test(
    h0: Any,
    h1: Any,
    alpha: float = 0.01,
    confidence: float = 0.95,
    block: int = 1,
    *,
    weights0: Any = None,
    weights1: Any = None,
    group: Any = None,
    model: Model | None = None,
    cut: Any = None,
    seed: int = 0,
    **fit_options: Any,
) -> Test:
    """Learn the ratio on some rows, and set the threshold on H0 rows that the learner never saw.

    `fit_options` go to `ny.fit`: `learner`, `effort`, `columns` and so on. Given a `model`, nothing is learned
    and all rows set the threshold, so they must not have trained it. Its weights, group and cut are then used again,
    unless others are given; `False` stands for none.
    """
    inputs = Inputs((h0, h1), (weights0, weights1))
    if model is None:
        if cut is not None:
            raise NeymanError("cut goes with a model. To learn from part of the rows, give the cut to ny.Files.")
        inputs = replace(inputs, max_rows=fit_options.pop("max_rows", None) or inputs.max_rows, seed=seed)
        choices, fit_options = fitting.split_options(fit_options | {"group": group})
        described = read_described(inputs, choices)
    elif isinstance(model, Model):
        choices = Choices(group=group, counts=fit_options.get("counts"))
        described = read_described(
            replace(inputs, also=[model.settings.get("event")]), choices, model.remembered.with_cut(cut)
        )
    else:
        raise NeymanError(f"model must be a model from ny.fit or ny.load, not a {type(model).__name__}.")
    return build_test(described, alpha, confidence, block, model=model, seed=seed, **fit_options)


@serial_libraries()
def build_test(
    described: Description,
    alpha: float = 0.01,
    confidence: float = 0.95,
    block: int = 1,
    *,
    model: Model | None = None,
    seed: int = 0,
    **fit_options: Any,
) -> Test:
    require_probability("alpha", alpha)
    require_probability("confidence", confidence)
    require_count("block", block, most=MAX_BLOCK)
    require_seed(seed)
    alpha, confidence, block = float(alpha), float(confidence), int(block)
    described = described.with_copies() if block > 1 else described  # as they will be in a new block
    rng, held = np.random.default_rng([seed, 1]), described
    if model is None:
        share = _share_to_hold(described.samples[0].weights, _units_of(described, 0), alpha, confidence, block)
        apart = described.y & (described.units.pairs is None)  # a shared unit is held out in both samples or in neither
        rows = described.units.positions(described.y, rng) < np.where(apart, _SHARE_OF_H1, share)
        model, held = fitting.fit_described(described.take(~rows), seed=seed, **fit_options), described.take(rows)
    elif model.was_fitted_on(held.samples[0]):
        raise NeymanError("Some of these H0 rows trained the model. The guarantee needs rows that it has never seen.")
    held0, held1 = held.samples
    if not (held0.weights.sum() > 0 and held1.weights.sum() > 0):
        raise NeymanError("The weights of the held-out rows cancel. A test needs more rows of positive weight.")
    null = fit_null_law(model.log_ratio(held0), held0.weights, alpha, confidence, block, rng, _units_of(held, 0))
    power = null.power(model.log_ratio(held1), held1.weights, _units_of(held, 1))
    return Test(model, null, alpha, confidence, power, [len(held0), len(held1)])


def _units_of(described: Description, side: int) -> Units:
    return described.units.take(described.y == side) if described.grouping.dependent[side] else ROWS


def _share_to_hold(weights: np.ndarray, units: Units, alpha: float, confidence: float, block: int) -> float:
    """From a quarter to half of H0, and more only where the guarantee needs it."""
    rows, masses, needed = len(weights), units.masses(weights), rows_needed(alpha, confidence)
    if (unevenness := masses.max() / weights.mean()) > 1 + 1e-9:
        needed = int(np.ceil(1.1 * unevenness * needed))  # with room for an unlucky split
    if not units.independent:
        needed += (block - 1) * rows_needed(alpha, confidence)
        if needed + max(_LEAST_TRAINING_ROWS, rows // 10) > rows:
            raise NeymanError(too_few_units(alpha, confidence, weights, units, 1, "H0 rows"))
        return max(np.clip(10 * needed / rows, 1 / 4, 1 / 2), needed / rows)
    if block == 1 and needed + _LEAST_TRAINING_ROWS > rows:
        raise NeymanError(
            f"alpha = {alpha:g} at confidence {confidence:g} needs {needed:,} held-out H0 rows, so at least "
            f"{needed + _LEAST_TRAINING_ROWS:,} in all, and there are {rows:,}. Give more rows, or raise alpha."
        )
    usual = int(np.clip(10 * needed * block, rows // 4, rows // 2))
    return (max(usual, needed) if block == 1 else usual) / rows
