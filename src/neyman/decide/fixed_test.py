"""The Neyman-Pearson test: reject H0 where the log-ratio, summed over a block of rows, is large."""

import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from neyman.data.sample import Sample, as_sample
from neyman.data.splits import hold_out
from neyman.decide.null_law import NullLaw, fit_null_law
from neyman.decide.tails import rows_needed
from neyman.errors import NeymanError, require_count, require_probability, require_seed, warn
from neyman.model.archive import write_archive
from neyman.model.model import Model
from neyman.text import aligned

MAX_BLOCK = 10_000
_LEAST_TRAINING_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Test:
    """With probability `confidence` over the H0 sample, the false-positive rate is at most `alpha`.

    Each method gives one answer for each `block` consecutive rows, which must be independent.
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
        return self.answers_to(self.statistic(x))

    def answers_to(self, statistic: np.ndarray) -> dict[str, np.ndarray]:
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
        ]

    def __repr__(self) -> str:
        return f"Neyman-Pearson test\n{aligned(self.figures())}"


def fit_test(
    h0: Any,
    h1: Any,
    alpha: float = 0.01,
    confidence: float = 0.95,
    block: int = 1,
    *,
    weights0: Any = None,
    weights1: Any = None,
    model: Model | None = None,
    seed: int = 0,
    **fit_options: Any,
) -> Test:
    """Learn the ratio on some rows, and set the threshold on H0 rows that the learner never saw.

    `fit_options` go to `ny.fit`: `learner`, `effort`, `columns` and so on. Given a `model`, nothing is learned
    and all rows set the threshold, so they must not have trained it.
    """
    require_probability("alpha", alpha)
    require_probability("confidence", confidence)
    require_count("block", block, most=MAX_BLOCK)
    require_seed(seed)
    alpha, confidence, block = float(alpha), float(confidence), int(block)
    held0, held1 = as_sample(h0, weights0, "H0"), as_sample(h1, weights1, "H1")
    rng = np.random.default_rng([seed, 1])
    if model is None:
        from neyman.learners.fitting import fit  # applying a saved test needs no learner

        training0, held0 = hold_out(held0, _rows_to_hold(held0, alpha, confidence, block), rng)
        training1, held1 = hold_out(held1, max(1, len(held1) // 5), rng)
        model = fit(training0, training1, seed=seed, **fit_options)
    elif not isinstance(model, Model):
        raise NeymanError(f"model must be a model from ny.fit or ny.load, not a {type(model).__name__}.")
    elif model.was_fitted_on(held0):
        raise NeymanError("Some of these H0 rows trained the model. The guarantee needs rows that it has never seen.")
    if not (held0.weights.sum() > 0 and held1.weights.sum() > 0):
        raise NeymanError("The weights of the held-out rows cancel. A test needs more rows of positive weight.")
    null = fit_null_law(model.log_ratio(held0), held0.weights, alpha, confidence, block, rng)
    power = null.power(model.log_ratio(held1), held1.weights)
    return Test(model, null, alpha, confidence, power, [len(held0), len(held1)])


def _rows_to_hold(h0: Sample, alpha: float, confidence: float, block: int) -> int:
    """From a quarter to half of the rows, and more only where the guarantee needs it."""
    unevenness = np.abs(h0.weights).max() / h0.weights.mean()
    needed = rows_needed(alpha, confidence)
    if unevenness > 1 + 1e-9:
        needed = int(np.ceil(1.1 * unevenness * needed))  # with room for an unlucky split
    if block == 1 and needed + _LEAST_TRAINING_ROWS > len(h0):
        raise NeymanError(
            f"alpha = {alpha:g} at confidence {confidence:g} needs {needed:,} held-out H0 rows, so at least "
            f"{needed + _LEAST_TRAINING_ROWS:,} in all, and there are {len(h0):,}. Give more rows, or raise alpha."
        )
    usual = int(np.clip(10 * needed * block, len(h0) // 4, len(h0) // 2))
    return max(usual, needed) if block == 1 else usual
