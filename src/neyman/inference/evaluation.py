"""How well a model separates rows that it has not seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.class_names import class_names
from neyman.data.describing.description import Description
from neyman.data.sample import Sample
from neyman.errors import require_probability, warn
from neyman.hints import ColumnNames
from neyman.inference import diagnostics
from neyman.inference.best_cut import BestCut, find_best_cut
from neyman.inference.diagnostics import Verdict
from neyman.inference.flatness import sculpting_verdict
from neyman.model.fitted import Fitted
from neyman.model.model import Model
from neyman.stats.bumps import Bump, worst_bump
from neyman.stats.closure import mismatch
from neyman.stats.roc import Scored, area_under_roc, roc_curve, weighted_mean
from neyman.stats.sculpting import cut_at_efficiency, sculpting
from neyman.stats.significance import FEW_ROWS
from neyman.stats.weights import effective_size
from neyman.text import aligned

FALSE_POSITIVE_RATES = (0.001, 0.01, 0.05, 0.1)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Every `*_error` is one standard error, from the number of independent units in the evaluated samples."""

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
    rates: Sequence[float]
    notes: list[str]
    described: Description
    protected: list[str]  # columns whose sculpting is measured
    names: tuple[str, str]  # of H0 and H1

    @property
    def samples(self) -> tuple[Sample, ...]:
        return self.described.samples

    @cached_property
    def columns(self) -> list[dict[str, np.ndarray]]:
        """The model's columns in H0 and in H1."""
        event = self.model.settings.get("event")
        return [
            own | ({event: side.table[event]} if event else {})
            for own, side in zip(self.described.by_class(), self.samples)
        ]

    @cached_property
    def ranking(self) -> dict[str, float]:
        """The rise in cross-entropy when each column is shuffled, the largest first."""
        return diagnostics.ranking(self.model, self.columns[0], self.h0, self.columns[1], self.h1)

    @cached_property
    def sculpting(self) -> dict[str, tuple[float, float]]:
        """For each protected column: how far a cut at 50% efficiency changes H0, in bits, and the statistical floor."""
        units = diagnostics.by_class(self.h0, self.described.units)[0]
        passed = self.h0.log_ratio > cut_at_efficiency(*self.h1)
        return {name: sculpting(self.values_in(0, name), self.h0.weights, passed, units) for name in self.protected}

    @cached_property
    def bumps(self) -> dict[str, Bump | None]:
        """For each protected column: the cut and the window where H0's efficiency is furthest from flat."""
        (scores, weights), units = self.h0, diagnostics.by_class(self.h0, self.described.units)[0]
        return {
            name: worst_bump(self.values_in(0, name), weights, scores, self._signal_in(name), units)
            for name in self.protected
        }

    def _signal_in(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """H1's values and weights; or H0's, for a column that H1 lacks."""
        side = int(name in self.columns[1] or self.samples[1].table.find(name) is not None)
        return self.values_in(side, name), (self.h0, self.h1)[side].weights

    def values_in(self, side: int, name: str) -> np.ndarray:
        column = self.columns[side][name] if name in self.columns[side] else self.samples[side].table[name]
        return column if column.dtype == object else column.astype(float)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        sides, training = (self.h0, self.h1), [own["leaning"] for own in self.model.summary["training_scores"]]
        seen = [Verdict("overtraining", False, note) for note in self.notes]
        units = self.described.units
        found = [*(seen or [diagnostics.overtraining(training, *sides, units)]), diagnostics.calibration(*sides, units)]
        found += [diagnostics.normalisation(*sides, units), diagnostics.overlap(*sides)]
        if "protected" not in self.model.summary:  # a decorrelated score is not meant to close
            first, second = ({name: own[name] for name in self.described.schema.columns} for own in self.columns)
            plain = (mismatch(first[name], self.h0.weights, second[name], self.h1.weights) for name in first)
            before = max(own["distance"] for own in plain) if units.twins else 1.0
            found.append(
                diagnostics.closure(diagnostics.closure_by_column(first, self.h0, second, self.h1, units), before)
            )
        found.append(diagnostics.leading_columns(self.ranking, self.auc))
        return found + [sculpting_verdict(name, bump) for name, bump in self.bumps.items()]

    @property
    def has_yields(self) -> bool:
        """Processes do, and so do weighted rows; but not under the raw weights of the processes of the fit."""
        raw = {own["weight_column"] for own in self.model.summary["samples"] if "processes" in own} - {None}
        return not any(self.described.counted) and all(
            own.processes or (own.weighted and own.weight_column not in raw) for own in self.samples
        )

    @cached_property
    def best_cut(self) -> BestCut | None:
        """None unless the weights are yields, and the rows are new to the model and enough."""
        if self.notes or not self.has_yields:
            return None
        return find_best_cut(self.described, np.r_[self.h0.log_ratio, self.h1.log_ratio])

    @property
    def efficiencies(self) -> dict[float, float]:
        return {rate: self.efficiency(rate) for rate in self.rates}

    def efficiency(self, false_positive_rate: float) -> float:
        """The share of H1 that passes the loosest cut that keeps to this rate, with ties split at random.

        Parameters
        ----------
        false_positive_rate
            The share of H0 that may pass.
        """
        require_probability("A false-positive rate", false_positive_rate)
        # Negative weights can make the curve step back, so take its first crossing.
        past = min(
            int(np.argmax(np.r_[self.false_positive_rate, np.inf] > false_positive_rate)),
            len(self.true_positive_rate) - 1,
        )
        segment = slice(past - 1, past + 1)
        passed = np.interp(false_positive_rate, self.false_positive_rate[segment], self.true_positive_rate[segment])
        return float(np.clip(passed, 0, 1))

    def to_dict(self) -> dict[str, object]:
        figures = ("auc", "auc_error", "kl_h1_h0", "kl_h1_h0_error", "kl_h0_h1", "kl_h0_h1_error", "notes")
        return {name: getattr(self, name) for name in figures} | {
            "efficiency": {f"{rate:g}": value for rate, value in self.efficiencies.items()},
            "verdicts": [vars(verdict) for verdict in self.verdicts],
            "ranking": self.ranking,
            "best_cut": self.best_cut and vars(self.best_cut),
            "names": self.names,
            "rows": [len(side) for side in self.described.given],
            "effective_rows": [effective_size(self.h0.weights), effective_size(self.h1.weights)],
            **self.described.record(),
        }

    def figures(self) -> list[tuple[str, str]]:
        """The results as labelled lines."""
        size0 = effective_size(self.h0.weights)
        names = [role if own == role else f"{role}: {own}" for role, own in zip(("H0", "H1"), self.names)]
        why_none = "these rows trained the model" if self.notes else "H0 has too few rows"
        why_none = why_none if self.has_yields else "these weights are not the yields of processes"
        is_wanted = self.has_yields or any("processes" in own for own in self.model.summary["samples"])
        return [
            *self.described.figures(names),
            ("AUC", f"{self.auc:.4f} ± {self.auc_error:.4f}"),
            *(
                (
                    f"efficiency at {rate:g}",
                    f"{value:.4f}" + (f"  (rests on under {FEW_ROWS} H0 rows)" if rate * size0 < FEW_ROWS else ""),
                )
                for rate, value in self.efficiencies.items()
            ),
            ("KL(f1‖f0)", f"{self.kl_h1_h0:.4f} ± {self.kl_h1_h0_error:.4f}"),
            ("KL(f0‖f1)", f"{self.kl_h0_h1:.4f} ± {self.kl_h0_h1_error:.4f}"),
            *(self.best_cut.figures() if self.best_cut else [("best cut", f"none, as {why_none}")] * is_wanted),
        ]

    def __repr__(self) -> str:
        return "\n".join(["Evaluation", aligned(self.figures()), "Checks", aligned([[str(v)] for v in self.verdicts])])


def notes_on_seen_rows(model: Fitted, samples: Sequence[Sample]) -> list[str]:
    if "event" in model.settings or not any(map(model.was_fitted_on, samples)):
        return []
    warn(note := "Some of these rows trained the model, so the figures are too good. Evaluate on new rows.")
    return [note]


def evaluate_described(
    model: Model,
    described: Description,
    false_positive_rates: float | Iterable[float] = FALSE_POSITIVE_RATES,
    protected: ColumnNames = (),
    names: Sequence[str] | None = None,
) -> Evaluation:
    rates = tuple(false_positive_rates) if np.iterable(false_positive_rates) else (false_positive_rates,)
    for rate in rates:
        require_probability("A false-positive rate", rate)
    samples, notes = described.samples, notes_on_seen_rows(model, described.samples)
    side0, side1 = (Scored(model.log_ratio(sample), sample.weights) for sample in samples)
    units0, units1 = diagnostics.by_class(side0, described.units)
    return Evaluation(
        model,
        side0,
        side1,
        *area_under_roc(*side0, *side1, described.units),
        *roc_curve(*side0, *side1),
        *weighted_mean(*side1, units1),
        *weighted_mean(-side0.log_ratio, side0.weights, units0),
        rates,
        notes,
        described,
        [
            *model.summary.get("protected", ()),
            *map(samples[0].table.resolve, as_names("protected", protected)),
        ],
        class_names(described, names),
    )
