"""`ny.evaluate`: how well a model separates rows that it has not seen."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neyman.data.roc import area_under_roc, roc_curve, weighted_mean
from neyman.data.sample import as_sample, effective_size
from neyman.decide.loading import model_of
from neyman.errors import require_probability, warn
from neyman.model.model import Model
from neyman.text import aligned

FALSE_POSITIVE_RATES = (0.001, 0.01, 0.05, 0.1)


class Scored(NamedTuple):
    log_ratio: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Every `*_error` is one standard error, from the size of the evaluated samples."""

    model: Model
    h0: Scored
    h1: Scored
    auc: float
    auc_error: float
    false_positive_rate: np.ndarray  # the ROC curve, as the cut falls
    true_positive_rate: np.ndarray
    kl_h1_h0: float  # KL(f1‖f0): the mean of log r under H1
    kl_h1_h0_error: float
    kl_h0_h1: float  # KL(f0‖f1): the mean of −log r under H0
    kl_h0_h1_error: float
    rates: Sequence[float] = FALSE_POSITIVE_RATES
    notes: list[str] = field(default_factory=list)

    @property
    def efficiencies(self) -> dict[float, float]:
        return {rate: self.efficiency(rate) for rate in self.rates}

    def efficiency(self, false_positive_rate: float) -> float:
        """The share of H1 that passes the loosest cut that keeps to this rate, with ties split at random."""
        require_probability("A false-positive rate", false_positive_rate)
        # Negative weights can make the curve step back, so take its first crossing.
        past = min(
            int(np.argmax(np.r_[self.false_positive_rate, np.inf] > false_positive_rate)),
            len(self.true_positive_rate) - 1,
        )
        segment = slice(past - 1, past + 1)
        passed = np.interp(false_positive_rate, self.false_positive_rate[segment], self.true_positive_rate[segment])
        return float(np.clip(passed, 0, 1))

    def to_dict(self) -> dict[str, Any]:
        figures = ("auc", "auc_error", "kl_h1_h0", "kl_h1_h0_error", "kl_h0_h1", "kl_h0_h1_error", "notes")
        return {name: getattr(self, name) for name in figures} | {
            "efficiency": {f"{rate:g}": value for rate, value in self.efficiencies.items()},
            "rows": [len(self.h0.weights), len(self.h1.weights)],
            "effective_rows": [effective_size(self.h0.weights), effective_size(self.h1.weights)],
        }

    def figures(self) -> list[tuple[str, str]]:
        """The results as labelled lines."""
        size0 = effective_size(self.h0.weights)
        return [
            ("rows", f"{len(self.h0.weights):,} of H0, {len(self.h1.weights):,} of H1"),
            ("AUC", f"{self.auc:.4f} ± {self.auc_error:.4f}"),
            *(
                (
                    f"efficiency at {rate:g}",
                    f"{value:.4f}" + ("  (rests on under 10 H0 rows)" if rate * size0 < 10 else ""),
                )
                for rate, value in self.efficiencies.items()
            ),
            ("KL(f1‖f0)", f"{self.kl_h1_h0:.4f} ± {self.kl_h1_h0_error:.4f}"),
            ("KL(f0‖f1)", f"{self.kl_h0_h1:.4f} ± {self.kl_h0_h1_error:.4f}"),
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from neyman.report import page, plots  # Matplotlib is slow to import

        drawings = [
            plots.roc({"learned": (self.false_positive_rate, self.true_positive_rate)}),
            plots.score_distributions({"H0": self.h0, "H1": self.h1}),
        ]
        if curves := self.model.summary.get("learning_curves"):
            drawings.append(plots.learning_curves(curves))
        page.write_page(path, "Evaluation", self.notes, self.figures(), drawings, repr(self.model))

    def __repr__(self) -> str:
        return "\n".join(["Evaluation", aligned(self.figures()), *(f"Note: {note}" for note in self.notes)])


def evaluate(
    model: Any,
    h0: Any,
    h1: Any,
    weights0: Any = None,
    weights1: Any = None,
    *,
    false_positive_rates: Sequence[float] = FALSE_POSITIVE_RATES,
) -> Report:
    """The weighted ROC curve, its area, efficiencies, and the KL divergence both ways, on new rows."""
    model = model_of(model)
    for rate in false_positive_rates:
        require_probability("A false-positive rate", rate)
    samples = as_sample(h0, weights0, "H0"), as_sample(h1, weights1, "H1")
    notes = []
    if any(model.was_fitted_on(sample) for sample in samples):
        notes.append("Some of these rows trained the model, so the figures are too good. Evaluate on new rows.")
        warn(notes[-1])
    side0, side1 = (Scored(model.log_ratio(sample), sample.weights) for sample in samples)
    return Report(
        model,
        side0,
        side1,
        *area_under_roc(*side0, *side1),
        *roc_curve(*side0, *side1),
        *weighted_mean(*side1),
        *weighted_mean(-side0.log_ratio, side0.weights),
        tuple(false_positive_rates),
        notes,
    )
