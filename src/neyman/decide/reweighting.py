"""`ny.reweight`: weights that make a source look like a target, in all columns together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from neyman.data.closure import mismatch
from neyman.data.roc import Scored, area_under_roc
from neyman.data.sample import Sample, as_sample, effective_size
from neyman.decide.damping import fit_damping
from neyman.decide.diagnostics import Verdict, closure, out_of_reach
from neyman.errors import NeymanError, require_number, silenced, warn
from neyman.model.model import Model
from neyman.text import aligned

_FOLDS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Reweighting:
    weights: np.ndarray  # for the source's rows, each from a fit that did not see it; they keep the source's total
    model: Model  # for other rows, through `ny.apply_weights`
    source: Sample
    target: Sample
    auc_before: float
    out_of_reach: float  # the share of the target that lies where the source has no rows
    capping: dict[str, float] | None

    @property
    def effective_size(self) -> float:
        return effective_size(self.weights)

    @cached_property
    def closure(self) -> dict[str, dict[str, dict[str, float]]]:
        """For "before" and "after", each column's χ² for a degree of freedom, p-value, and misplaced share."""
        ours, theirs = (self.model.schema.raw(side.table) for side in (self.source, self.target))
        stages = {"before": self.source.weights, "after": self.weights}
        return {
            stage: {name: mismatch(ours[name], own, theirs[name], self.target.weights) for name in ours}
            for stage, own in stages.items()
        }

    @cached_property
    def auc_after(self) -> tuple[float, float]:
        """Of a new classifier between the reweighted source and the target, on rows it did not see; with its error."""
        from neyman.learners.fitting import fit

        sides = replace(self.source, weights=self.weights), self.target
        halves = [np.random.default_rng(0).permutation(len(side)) % 2 == 0 for side in sides]
        with silenced():
            judge = fit(sides[0].take(halves[0]), sides[1].take(halves[1]), effort="quick", columns=self.model.columns)
            h0, h1 = (
                Scored(judge.log_ratio(side.take(~half)), side.weights[~half]) for side, half in zip(sides, halves)
            )
        return area_under_roc(*h0, *h1)

    @property
    def verdicts(self) -> list[Verdict]:
        (auc, error), reached = self.auc_after, _within_reach(self.out_of_reach, self.source)
        joint = auc - 0.5 <= max(3 * error, 0.01)
        text = f"A classifier's AUC goes from {self.auc_before:.3f} to {auc:.3f} ± {error:.3f}; 0.5 is a match."
        return [
            closure(self.closure["after"]),
            Verdict("joint closure", joint, text),
            Verdict("overlap", reached, _reach_text(self.out_of_reach, self.effective_size)),
        ]

    def figures(self) -> list[tuple[str, str]]:
        sizes = f"{effective_size(self.source.weights):,.0f} before, {self.effective_size:,.0f} after"
        rows = [("effective size", f"{sizes}, of {len(self.source):,} rows")]
        if self.capping:
            text = "{rows:,} rows at {cap:g}, which moves {weight_moved:.1%} of the weight; "
            text += "uncapped, the effective size is {uncapped_effective_size:,.0f}"
            rows.append(("capped", text.format(**self.capping)))
        before, after = self.closure["before"], self.closure["after"]
        worst = sorted(before, key=lambda name: -before[name]["chi2"])[:20]
        return rows + [
            (f"χ²/ndf of {name}", f"{before[name]['chi2']:.3g} before, {after[name]['chi2']:.3g} after")
            for name in worst
        ]

    def to_dict(self) -> dict[str, Any]:
        names = ("effective_size", "out_of_reach", "capping", "closure", "auc_before", "auc_after")
        return {name: getattr(self, name) for name in names} | {
            "verdicts": [vars(verdict) for verdict in self.verdicts]
        }

    def __repr__(self) -> str:
        return "\n".join(
            ["Reweighting", aligned([[str(verdict)] for verdict in self.verdicts]), aligned(self.figures())]
        )


def reweight(
    source: Any,
    target: Any,
    source_weights: Any = None,
    target_weights: Any = None,
    *,
    cap: float | None = None,
    learner: Any = None,
    effort: str = "normal",
    seed: int = 0,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    missing: float | None = None,
) -> Reweighting:
    """Multiply each source row's weight by the learned ratio of target to source, which `cap` may limit."""
    from neyman.learners.catalog import as_learner  # applying a saved model needs no learner
    from neyman.learners.pipeline import learn_model, learn_with_held_out

    if cap is not None:
        require_number("cap", cap, 1, 1e300)
    ours, theirs, learner = (
        as_sample(source, source_weights, "source"),
        as_sample(target, target_weights, "target"),
        as_learner(learner),
    )
    options: dict[str, Any] = {
        "columns": columns,
        "exclude": exclude,
        "missing": missing,
        "effort": effort,
        "seed": seed,
    }
    damping = fit_damping(given := ours, theirs, options)
    ours = damping.applied(given) if damping else given
    model, held_out = learn_with_held_out(learner, ours, theirs, **options)
    log_ratio, of_target = np.split(held_out, [len(ours)])
    if np.isnan(log_ratio).any():  # this learner held out only some rows
        fold = np.random.default_rng(seed).permutation(len(ours)) % _FOLDS
        with silenced():
            for k in range(_FOLDS):
                log_ratio[fold == k] = learn_model(learner, ours.take(fold != k), theirs, **options).log_ratio(
                    ours.take(fold == k)
                )
        of_target = model.log_ratio(theirs)
    uncapped = ours.weights * np.exp(np.minimum(log_ratio, 300))
    capped = uncapped if cap is None else ours.weights * np.exp(np.minimum(log_ratio, math.log(cap)))
    if not capped.sum() > 0:
        raise NeymanError("The reweighted source has no positive total: its negative rows lie where the target does.")
    scale, capping = float(given.weights.sum() / capped.sum()), None
    if cap is not None:
        capping = {
            "cap": float(cap),
            "rows": int(np.sum(log_ratio > math.log(cap))),
            "weight_moved": float(1 - capped.sum() / uncapped.sum()),
            "uncapped_effective_size": effective_size(uncapped),
        }
    h0, h1 = Scored(log_ratio, ours.weights), Scored(of_target, theirs.weights)
    if not _within_reach(unreached := out_of_reach(h0, h1), ours):
        warn(_reach_text(unreached, effective_size(capped)))
    model = (
        replace(model, summary=model.summary | {"reweighting": {"scale": scale, "cap": cap and float(cap)}})
        if model.graph
        else model
    )
    model = damping.joined(model) if damping else model
    return Reweighting(scale * capped, model, given, theirs, area_under_roc(*h0, *h1)[0], unreached, capping)


def _within_reach(share: float, source: Sample) -> bool:
    return share < 0.03 + 6 / len(source)


def _reach_text(share: float, size: float) -> str:
    return (
        f"{share:.0%} of the target is out of reach, where the source has no rows. The effective size is {size:,.0f}."
    )
