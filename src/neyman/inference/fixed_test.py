"""The Neyman-Pearson test: reject H0 where the log-ratio, summed over a block of rows, is large."""

import os
from dataclasses import dataclass, replace
from typing import Literal, Unpack, cast

import numpy as np

from neyman import fitting
from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.description import Description
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.inference.null_law import NullLaw, fit_null_law, too_few_units
from neyman.io.described import Inputs, read_described
from neyman.io.sources import SampleLike, WeightsLike
from neyman.model.archive import write_archive
from neyman.model.model import Model
from neyman.model.records import TestFigures, TestRecord
from neyman.model.summary import fitted_on
from neyman.parallel import serial_libraries
from neyman.stats.tails import rows_needed
from neyman.stats.units import ROWS, Units
from neyman.text import aligned

MAX_BLOCK = 10_000
# Judgements, which trade a better ratio against a tighter threshold. The guarantee holds for any of them.
_LEAST_TRAINING_ROWS, _LEAST_TRAINING_ONE_IN = 20, 10  # the second for dependent rows
_SHARE_OF_H1 = 0.2  # held out, to estimate the power
_COMFORTABLE = 10  # times the rows that the guarantee needs; at 95% confidence, the true rate is then about 0.7α
_UNLUCKY_SPLIT = 1.1  # room for held-out rows that are lighter than the rest


@dataclass(frozen=True, eq=False, repr=False)
class Test:
    """With probability `confidence` over the H0 sample, the false-positive rate is at most `alpha`.

    Each method gives one answer for each `block` consecutive rows, which must be as independent as the sample's.

    Attributes
    ----------
    model
        The learned ratio.
    alpha, confidence, block
        As given to `fit_test`.
    threshold
        H0 is rejected where the statistic exceeds it.
    power
        The share of H1's blocks that are rejected, estimated on held-out rows.
    held_out_rows
        The numbers of rows of H0 and of H1 that gave the threshold and the power.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> test = ny.fit_test(rng.normal(0, 1, 1000), rng.normal(2, 1, 1000), alpha=0.05, effort="quick")
    >>> test.rejects([0.0, 3.0])
    array([False,  True])
    >>> test.save("test.onnx")
    >>> ny.load("test.onnx").pvalue([0.0, 3.0]) < 0.05
    array([False,  True])
    """

    __test__ = False  # not for pytest to collect

    model: Model
    null: NullLaw
    alpha: float
    confidence: float
    power: float
    held_out_rows: list[int]

    @property
    def block(self) -> int:
        return self.null.block

    @property
    def threshold(self) -> float:
        return self.null.threshold

    def statistic(self, x: SampleLike) -> np.ndarray:
        """The sum of log r over each block.

        Parameters
        ----------
        x
            An array, a frame, a dict of columns, a path or a glob.
        """
        scores = self.model.log_ratio(x)
        self.check_rows(len(scores))
        return self.null.statistic(scores)

    def check_rows(self, count: int) -> None:
        if 0 < count < self.block:
            raise NeymanError(f"This test needs blocks of {self.block} rows, and was given {count}.")
        if left := count % self.block:
            warn(f"The last {left} rows do not fill a block of {self.block}, and were not tested.")

    def rejects(self, x: SampleLike) -> np.ndarray:
        """Whether H0 is rejected for each block.

        Parameters
        ----------
        x
            An array, a frame, a dict of columns, a path or a glob.
        """
        return self.null.exceeds(self.statistic(x))

    def pvalue(self, x: SampleLike) -> np.ndarray:
        """The chance under H0 of a statistic at least as large; never 0.

        Parameters
        ----------
        x
            An array, a frame, a dict of columns, a path or a glob.
        """
        return self.null.pvalue(self.statistic(x))

    def answers(self, x: SampleLike) -> dict[str, np.ndarray]:
        """The statistic, p-value and decision together, from one pass over the rows.

        Parameters
        ----------
        x
            An array, a frame, a dict of columns, a path or a glob.
        """
        return self.results_of(self.statistic(x))

    def results_of(self, statistic: np.ndarray) -> dict[str, np.ndarray]:
        return {"statistic": statistic, "pvalue": self.null.pvalue(statistic), "rejects": self.null.exceeds(statistic)}

    def to_dict(self) -> TestFigures:
        return {
            "alpha": self.alpha,
            "confidence": self.confidence,
            "block": self.block,
            "threshold": self.threshold,
            "power": self.power,
            "held_out_rows": self.held_out_rows,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one ONNX file, which `load` opens.

        Parameters
        ----------
        path
            The file to write.
        """
        null = self.null
        test: TestRecord = {**self.to_dict(), "knots": null.knots, "pvalues": null.pvalues, "ceiling": null.ceiling}
        write_archive(path, self.model.saveable_graph(), {"kind": "test", **self.model.record(), "test": test})

    @classmethod
    def from_record(cls, model: Model, test: TestRecord) -> Test:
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
    h0: SampleLike,
    h1: SampleLike,
    alpha: float = 0.01,
    confidence: float = 0.95,
    block: int = 1,
    *,
    weights0: WeightsLike = None,
    weights1: WeightsLike = None,
    group: GroupLike = None,
    model: Model | None = None,
    cut: str | Literal[False] | None = None,
    seed: int = 0,
    **fit_options: object,
) -> Test:
    """Learn the ratio on some rows, and set the threshold on H0 rows that the learner never saw.

    Parameters
    ----------
    h0, h1
        The samples: each an array, a frame, a dict of columns, a path, a glob or `Files`.
    alpha
        The false-positive rate not to exceed.
    confidence
        The probability, over the H0 sample, that it is not exceeded.
    block
        The number of consecutive rows that are tested together.
    weights0, weights1, group, seed
        As for `fit`.
    model
        With this, nothing is learned and all rows set the threshold, so they must not have trained it. Its weights,
        group and cut are used again, unless others are given; `False` stands for none.
    cut
        An expression that takes the place of the model's cut.
    **fit_options
        The other keywords of `fit`: `learner`, `effort`, `columns` and so on.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> test = ny.fit_test(rng.normal(0, 1, 1400), rng.normal(1, 1, 1400), alpha=0.05, block=5, effort="quick")
    >>> test.rejects([0.0] * 5 + [1.5] * 5)
    array([False,  True])
    """
    keywords = cast("fitting.FitKeywords", fit_options | {"group": group, "seed": seed})
    choices, options = fitting.split_options(keywords)  # which refuses any other
    inputs = Inputs((h0, h1), (weights0, weights1))
    if model is None:
        if cut is not None:
            raise NeymanError("cut goes with a model. To learn from part of the rows, give the cut to ny.Files.")
        inputs = replace(inputs, max_rows=keywords.get("max_rows") or inputs.max_rows, seed=seed)
        described = read_described(inputs, choices)
    elif isinstance(model, Model):
        if idle := fit_options.keys() - {"counts"}:
            raise NeymanError(f"{min(idle)} is for learning, and with a model nothing is learned. Leave it out.")
        choices = Choices(group=group, counts=choices.counts)
        described = read_described(
            replace(inputs, also=[model.settings.get("event")]), choices, model.remembered.with_cut(cut)
        )
    else:
        raise NeymanError(f"model must be a model from ny.fit or ny.load, not a {type(model).__name__}.")
    return build_test(described, alpha, confidence, block, model=model, **options)


@serial_libraries()
def build_test(
    described: Description,
    alpha: float = 0.01,
    confidence: float = 0.95,
    block: int = 1,
    *,
    model: Model | None = None,
    **options: Unpack[fitting.FitOptions],
) -> Test:
    require_probability("alpha", alpha)
    require_probability("confidence", confidence)
    require_count("block", block, most=MAX_BLOCK)
    require_seed(seed := options.get("seed", 0))
    alpha, confidence, block = float(alpha), float(confidence), int(block)
    described = described.with_copies() if block > 1 else described  # as they will be in a new block
    rng, held = np.random.default_rng([seed, 1]), described
    if model is None:
        share = _share_to_hold(described.samples[0].weights, _units_of(described, 0), alpha, confidence, block)
        apart = described.y & (described.units.pairs is None)  # a shared unit is held out in both samples or in neither
        rows = described.units.positions(described.y, rng) < np.where(apart, _SHARE_OF_H1, share)
        model, held = fitting.fit_described(described.take(~rows), **options), described.take(rows)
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
        needed = int(np.ceil(_UNLUCKY_SPLIT * unevenness * needed))
    if not units.independent:
        needed += (block - 1) * rows_needed(alpha, confidence)
        if needed + max(_LEAST_TRAINING_ROWS, rows // _LEAST_TRAINING_ONE_IN) > rows:
            raise NeymanError(too_few_units(alpha, confidence, weights, units, 1, "H0 rows"))
        return max(np.clip(_COMFORTABLE * needed / rows, 1 / 4, 1 / 2), needed / rows)
    if block == 1 and needed + _LEAST_TRAINING_ROWS > rows:
        raise NeymanError(
            f"alpha = {alpha:g} at confidence {confidence:g} needs {needed:,} held-out H0 rows, so at least "
            f"{needed + _LEAST_TRAINING_ROWS:,} in all, and there are {rows:,}. Give more rows, or raise alpha."
        )
    usual = int(np.clip(_COMFORTABLE * needed * block, rows // 4, rows // 2))
    return (max(usual, needed) if block == 1 else usual) / rows
