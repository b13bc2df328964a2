"""`ny.reweight`: weights that make a source look like a target, in all columns together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neyman import fitting
from neyman.data.describing.choices import Choices, GroupLike
from neyman.data.describing.description import Description
from neyman.data.sample import Sample
from neyman.data.spellings import codes_by_spelling
from neyman.errors import NeymanError, require_count, require_number, silenced, warn
from neyman.hints import ColumnNames
from neyman.inference.cancellation import fit_shrinkage
from neyman.inference.diagnostics import MOST_LEFT, SIGNIFICANT, Verdict, beyond_by_chance, closure, out_of_reach
from neyman.inference.replicas import Resampling
from neyman.io.described import Inputs, read_described
from neyman.io.sources import SampleLike, WeightsLike
from neyman.model.model import Model
from neyman.model.records import ReweightingRecord
from neyman.model.summary import stored_values
from neyman.numerics.hashing import row_hashes
from neyman.parallel import serial_libraries
from neyman.stats.closure import mismatch
from neyman.stats.roc import Scored, area_under_roc, error_of_useless_auc
from neyman.stats.weights import effective_size
from neyman.text import aligned

_VAGUE = 0.05  # an error of an AUC that could hide a shift of half a standard deviation, whose AUC is 0.5 + 0.14
_UNSEEN_ROWS = 3  # what a count of none may hide, at 95%: −log 0.05
# Judgements of what matters.
_UNMATCHED_AUC, _UNREACHED = 0.01, 0.03  # above 0.5; and as a share of the target
_LEAST_IN_A_CELL = 10  # source rows, for a cell's own share to be matched
_MOST_REPLICAS = 10_000  # they give an error to 0.7% of itself


@dataclass(frozen=True, eq=False, repr=False)
class Reweighting:
    """The result of `reweight`. The checks are computed when they are first asked for.

    Attributes
    ----------
    weights
        For the source's rows, each from a fit that did not see it. They keep the source's total.
    replicas
        (replica, row): other sets of weights. Any number's standard deviation over them is its statistical error.
    model
        For other rows, through `apply_weights` or `reweight_files`.
    effective_size
        The number of equal weights that would be as precise.
    closure
        For "before" and "after", how far each column is from the target's.
    auc_before, auc_after
        Of a classifier between source and target; 0.5 is a match. The second comes with its error.
    out_of_reach
        The share of the target that lies where the source has no rows.
    capping
        What the cap changed, if there is one.
    verdicts
        The checks, each with `check`, `passed` and `text`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> result = ny.reweight(rng.normal(0, 1, 1000), rng.normal(0.5, 1, 1000), effort="quick")
    >>> [result.closure[stage]["x0"]["pvalue"] > 0.01 for stage in ("before", "after")]
    [False, True]
    """

    weights: np.ndarray
    replicas: np.ndarray
    model: Model
    described: Description
    reweighted: Description  # the same, with the source's new weights
    auc_before: float
    out_of_reach: float
    capping: dict[str, float] | None

    @property
    def source(self) -> Sample:
        return self.described.given[0]

    @property
    def target(self) -> Sample:
        return self.described.given[1]

    @property
    def effective_size(self) -> float:
        return effective_size(self.weights)

    @cached_property
    def closure(self) -> dict[str, dict[str, dict[str, float]]]:
        """For "before" and "after", each column's χ² for a degree of freedom, p-value, and misplaced share."""
        (ours, theirs), target = self.described.by_class(), self.described.samples[1].weights
        return {
            stage: {
                name: mismatch(ours[name], own.samples[0].weights, theirs[name], target, own.units) for name in ours
            }
            for stage, own in (("before", self.described), ("after", self.reweighted))
        }

    @cached_property
    def auc_after(self) -> tuple[float, float]:
        """Of a new classifier between the reweighted source and the target, on rows it did not see; with its error."""
        half = self.reweighted.units.positions(self.reweighted.y, np.random.default_rng(0)) < 0.5
        held, missing = self.reweighted.take(~half), self.model.settings["missing"]
        missing = None if missing is None else float(str(missing))  # an infinite one is saved as text
        try:
            with silenced():
                judge = fitting.fit_described(self.reweighted.take(half), effort="quick", missing=missing)
                h0, h1 = (Scored(judge.log_ratio(side), side.weights) for side in held.samples)
        except NeymanError:  # too few units to halve
            return 0.5, 0.5
        auc, error = area_under_roc(*h0, *h1, held.units)
        if error < 1e-9 and not held.units.twins:  # a judge that learned nothing is as unsure as any useless score
            error = error_of_useless_auc(held.units.count(~held.y), held.units.count(held.y))
        return auc, error

    @property
    def verdicts(self) -> list[Verdict]:
        (auc, error), reached = self.auc_after, _within_reach(self.out_of_reach, self.source)
        # Between the same rows even a small difference is the whole point, so most of it must go.
        paired, before = self.described.units.twins, max(own["distance"] for own in self.closure["before"].values())
        harmless = min(_UNMATCHED_AUC, (self.auc_before - 0.5) * MOST_LEFT) if paired else _UNMATCHED_AUC
        joint = error < _VAGUE and auc - 0.5 <= max(SIGNIFICANT * error, harmless)
        text = f"A classifier's AUC goes from {self.auc_before:.3f} to {auc:.3f} ± {error:.3f}; 0.5 is a match."
        text += " There are too few independent rows to be sure." * (error >= _VAGUE)
        return [
            closure(self.closure["after"], before if paired else 1.0),
            Verdict("joint closure", joint, text),
            Verdict("overlap", reached, _reach_text(self.out_of_reach, self.effective_size)),
        ]

    def figures(self) -> list[tuple[str, str]]:
        sizes = f"{effective_size(self.source.weights):,.0f} before, {self.effective_size:,.0f} after"
        rows = [
            *self.described.figures(("source", "target")),
            ("effective size", f"{sizes}, of {len(self.source):,} rows"),
        ]
        rows += stored_values(self.model.summary)
        if len(self.replicas):
            rows.append(("replicas", f"{len(self.replicas):,}"))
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

    def to_dict(self) -> dict[str, object]:
        names = ("effective_size", "out_of_reach", "capping", "closure", "auc_before", "auc_after")
        return {name: getattr(self, name) for name in names} | {
            "replicas": len(self.replicas),
            "verdicts": [vars(verdict) for verdict in self.verdicts],
            **self.described.record(),
        }

    def __repr__(self) -> str:
        return "\n".join(
            ["Reweighting", aligned([[str(verdict)] for verdict in self.verdicts]), aligned(self.figures())]
        )


@serial_libraries()
def reweight(
    source: SampleLike,
    target: SampleLike,
    source_weights: WeightsLike = None,
    target_weights: WeightsLike = None,
    *,
    group: GroupLike = None,
    counts: bool | None = None,
    cap: float | None = None,
    replicas: int = 0,
    learner: fitting.LearnerLike = None,
    effort: str = "normal",
    seed: int = 0,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
) -> Reweighting:
    """Multiply each source row's weight by the learned ratio of target to source.

    Parameters
    ----------
    source, target
        Each an array, a frame, a dict of columns, a path, a glob or `Files`.
    source_weights, target_weights
        Each an array, a column's name or an expression. They may be negative.
    cap
        The most that a weight may be multiplied by.
    replicas
        How many further sets of weights to make, which carry the noise of both samples. 100 give an error to 7%.
    group, counts, learner, effort, seed, columns, exclude, include, missing
        As for `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, 1400), rng.normal(0.5, 1, 1400)
    >>> result = ny.reweight(source, target, effort="quick", replicas=100)
    >>> bool(abs(np.average(source, weights=result.weights) - target.mean()) < 0.1)
    True
    >>> means = result.replicas @ source / len(source)
    >>> print(f"{means.std():.2f}")  # the target's own mean has the error 1/√1400
    0.03
    """
    if cap is not None:
        require_number("cap", cap, 1, 1e300)
    require_count("replicas", replicas, least=0, most=_MOST_REPLICAS)
    options: fitting.LearningOptions = {"missing": missing, "effort": effort, "seed": seed}
    inputs = Inputs((source, target), (source_weights, target_weights), ("the source", "the target"))
    described = read_described(inputs, Choices(columns, exclude, include, group, counts))
    given, theirs = described.samples
    shrinkage = fit_shrinkage(described, options)
    shrunk = shrinkage.factors(given) if shrinkage else np.ones(len(given))
    ours = (learned := described.with_weights(0, given.weights * shrunk)).samples[0]
    model, held_out = fitting.cross_fit_described(learned, learner, **options)
    log_ratio, of_target = np.split(held_out, [len(ours)])
    h0, h1 = Scored(log_ratio, ours.weights), Scored(of_target, theirs.weights)
    log_ratio = np.minimum(log_ratio, _most_of_a_category(learned))
    weighing = _Weighing(learned, shrunk, given.weights.sum(), cap)
    fitted = weighing.of(log_ratio, np.ones(len(held_out)))
    uncapped, capped, capping = ours.weights * fitted.ratios, ours.weights * fitted.factors, None
    if cap is not None:
        capping = {
            "cap": float(cap),
            "rows": int(np.sum(fitted.ratios > fitted.factors)),
            "weight_moved": float(1 - capped.sum() / uncapped.sum()),
            "uncapped_effective_size": effective_size(uncapped),
        }
    if not _within_reach(unreached := out_of_reach(h0, h1), ours):
        warn(_reach_text(unreached, effective_size(capped)))
    model = replace(model, summary=model.summary | {"reweighting": fitted.record})
    model = shrinkage.joined(model) if shrinkage else model
    others = np.empty((replicas, len(fitted.weights)))
    if replicas:
        resampling, records = Resampling.of(learned, held_out, replicas, missing, seed), []
        for own, factors, multipliers in zip(others, resampling.factors, resampling.multipliers):
            own[:], record, *_ = weighing.of(log_ratio + np.log(factors), multipliers)
            records.append(record)
        model = resampling.joined(replace(model, summary=model.summary | {"replicas": records}))
    reweighted, auc = described.with_weights(0, fitted.record["scale"] * capped), area_under_roc(*h0, *h1)[0]
    return Reweighting(fitted.weights, others, model, described, reweighted, auc, unreached, capping)


class _Weighed(NamedTuple):
    weights: np.ndarray  # for the source's rows as they were given
    record: ReweightingRecord
    ratios: np.ndarray  # for its described rows, before the cap
    factors: np.ndarray  # and after


@dataclass(frozen=True)
class _Weighing:
    """From log-ratios to new weights, for the fit and for each replica alike."""

    learned: Description  # whose source has its negative rows scaled down
    shrunk: np.ndarray  # by these factors
    total: float  # of the source before that
    cap: float | None

    def of(self, log_ratio: np.ndarray, multipliers: np.ndarray) -> _Weighed:
        """With the weights of both samples multiplied by these."""
        learned, original = self.learned, self.learned.given[0].weights
        both, total = learned.weights * multipliers, self.total
        ours, stand_ins = both[: len(log_ratio)], learned.stand_ins[: len(original)]
        log_ratio = _matching_cells(self._cells, learned.y, both, log_ratio) if learned.counted[1] else log_ratio
        ratios = np.exp(np.minimum(log_ratio, 300))
        ceiling = None if self.cap is None else _ceiling(ratios, ours / total, self.cap)
        factors = np.minimum(ratios, ceiling or np.inf)
        if not (reached := (ours * factors).sum()) > 0:
            cause = "its negative rows lie" if reached < 0 else "none of its rows lies"
            raise NeymanError(f"The reweighted source has no positive total: {cause} where the target does.")
        scale, drawn = float(total / reached), multipliers[: len(ours)]
        if learned.counted[0]:  # a cell has many observations
            drawn = np.add.reduceat(drawn, stand_ins, dtype=float) / np.diff(stand_ins, append=len(drawn))
        else:
            drawn = drawn[stand_ins]
        weights = original * drawn * (self.shrunk * factors)[stand_ins]
        weights *= original.sum() / weights.sum() if weights.sum() > 0 else scale
        return _Weighed(weights, {"scale": scale, "cap": ceiling}, ratios, factors)

    @cached_property
    def _cells(self) -> np.ndarray:
        return np.unique(row_hashes(self.learned.features().values(), len(self.learned.y)), return_inverse=True)[1]


def _ceiling(ratios: np.ndarray, shares: np.ndarray, cap: float) -> float:
    """The c for which min(r, c), scaled to keep the total, reaches the cap: c = cap · Σ share · min(r, c)."""
    order, cap = np.argsort(ratios), cap * (1 - 1e-11)  # so that rounding cannot pass it
    ratios, shares = ratios[order], shares[order]
    below, above = np.cumsum(shares * ratios), shares.sum() - np.cumsum(shares)
    last = np.flatnonzero(ratios <= cap * (below + ratios * above)).max(initial=0)
    return float(
        max(cap * below[last] / (1 - cap * above[last]), ratios[last]) if cap * above[last] < 1 else ratios[last]
    )


def _most_of_a_category(described: Description) -> np.ndarray:
    """For each source row, the log-ratio at which it alone outweighs the target's rows of its category, and a few."""
    y, sizes, most = described.y, np.abs(described.weights), np.full(len(described.samples[0]), np.inf)
    ours, theirs = (sizes * side / described.weights[side].sum() for side in (~y, y))
    features = described.features() if described.schema.text else {}
    for name in described.schema.text:
        code = codes_by_spelling(features[name])
        room = np.bincount(code, theirs)[code[~y]] + _UNSEEN_ROWS * max(theirs[y].mean(), ours[~y].mean())
        most = np.minimum(most, np.log(room / np.maximum(ours[~y], 1e-300)))
    return most


def _matching_cells(cell: np.ndarray, y: np.ndarray, weights: np.ndarray, log_ratio: np.ndarray) -> np.ndarray:
    """Post-stratification: a table of counts gives each cell's share, so a well-filled cell needs no learning."""
    ours, theirs = (np.bincount(cell, weights * side / weights[side].sum()) for side in (~y, y))
    exact = ((np.bincount(cell, ~y) >= _LEAST_IN_A_CELL) & (ours > 0))[cell[~y]]
    return np.where(exact, np.log(np.maximum(theirs / np.where(ours > 0, ours, 1), 1e-9))[cell[~y]], log_ratio)


def _within_reach(share: float, source: Sample) -> bool:
    return share < _UNREACHED + beyond_by_chance(len(source))


def _reach_text(share: float, size: float) -> str:
    return (
        f"{share:.0%} of the target is out of reach, where the source has no rows. The effective size is {size:,.0f}."
    )
