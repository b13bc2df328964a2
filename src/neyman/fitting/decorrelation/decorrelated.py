"""`ny.Decorrelated`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import final

import numpy as np

from neyman.data.column_subset import as_names
from neyman.errors import NeymanError, require_choice, require_number, warn
from neyman.fitting.catalog import as_learner
from neyman.fitting.decorrelation.flattened import BLENDS, fit_flattened
from neyman.fitting.learner import Learner
from neyman.fitting.options import LearnerLike
from neyman.learners.task import ROWS_AT_ONCE, Fit, Task
from neyman.model.graph import evaluated
from neyman.model.records import Details, TableRow, Tables
from neyman.stats.sculpting import cut_at_efficiency, sculpting
from neyman.text import listing

_LEAST_ROWS = 200  # of each class, so that the held-out rows fill 20 bins
_HELD = 0.2  # of the rows, on which the adversary's strength is chosen
_NEAR_THE_BEST = 1.5  # times the least divergence, or its floor: within the noise of either


@final
@dataclass(eq=False, repr=False)
class Decorrelated(Learner):
    """A score whose cuts leave some columns' distributions as they were.

    Parameters
    ----------
    protected
        Those columns.
    method
        "quantile", which transforms the score of `learner` and has nothing to tune, or "adversarial".
    on
        The class to keep flat: "h0", "h1", or with the adversarial method "both".
    flatness
        The most Jensen-Shannon divergence, in bits, that a cut at 50% efficiency may cause. By default, as little as
        the method can reach.
    learner
        For the quantile method, as for `fit`.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> mass = rng.normal(size=(2, 5000))
    >>> h0, h1 = ({"mass": mass[k], "tag": mass[k] + rng.normal(k, 1, 5000)} for k in (0, 1))
    >>> model = ny.fit(h0, h1, learner=ny.Decorrelated("mass", learner="fisher"))
    >>> bool(abs(np.corrcoef(model.log_ratio(h0), h0["mass"])[0, 1]) < 0.1)
    True
    """

    protected: str | Sequence[str]
    _: KW_ONLY
    method: str = "quantile"
    on: str = "h0"
    flatness: float | None = None
    learner: LearnerLike = None

    def learn(self, task: Task) -> Fit:
        require_choice("method", self.method, ("quantile", "adversarial"))
        require_choice("on", self.on, ("h0", "h1", "both"))
        require_number("flatness", 0 if self.flatness is None else self.flatness, 0, 1)
        if self.on == "both" and self.method == "quantile":
            raise NeymanError('One quantile transform cannot flatten both classes. Use method="adversarial".')
        if min(task.y.sum(), (~task.y).sum()) < _LEAST_ROWS:
            raise NeymanError(f"Decorrelation needs at least {_LEAST_ROWS} rows of each class.")
        protected = self._protected_features(task)
        features = np.setdiff1d(np.arange(task.x.shape[1]), protected)
        if not len(features):
            raise NeymanError("Every column is protected, so none is left to learn from.")
        strengths: Sequence[float]
        tables: Tables = {}
        if self.method == "quantile":
            rows, strengths = np.ones(len(task.y), bool), BLENDS
            learn, (own,) = as_learner(self.learner).learn, self._sides(task)
            candidates, scores, treatment = fit_flattened(learn, task, features.tolist(), protected, own)
            tables = {"Columns that depend on the protected ones": treatment} if treatment else {}
        else:
            from neyman.learners.neural.adversary import STRENGTHS, fit_opposed  # JAX is slow to import

            training = task.take(~(rows := task.position < _HELD)).repositioned()
            strengths, candidates = STRENGTHS, fit_opposed(training, features, protected, self._sides(training))
            scores = [evaluated(candidate, task.x[rows]) for candidate in candidates]

        held = task.take(rows)
        table = [
            {"strength": strength, **self._measured(held, own, protected)} for strength, own in zip(strengths, scores)
        ]
        best = self._chosen(table)
        held_out = np.full(len(task.y), np.nan)
        held_out[rows] = scores[best]
        shown: list[TableRow] = [{**row, "chosen": "yes" if k == best else ""} for k, row in enumerate(table)]
        # A transformed score has no posterior of its own; this is the sampling error of a rank among the held rows.
        variance = np.full(len(task.probe), np.var(scores[best]) / np.sqrt(len(held.y)))
        details = Details(protected=sorted({task.sources[j] for j in protected}), rows_at_once=ROWS_AT_ONCE)
        tables = {**tables, "Flatness at 50% efficiency": shown}
        return Fit(candidates[best], held_out, False, variance, tables=tables, details=details)

    def _protected_features(self, task: Task) -> np.ndarray:
        asked = as_names("protected", self.protected)
        known = [source.casefold() for source in task.sources]
        if absent := [name for name in asked if str(name).casefold() not in known] or ([] if asked else [""]):
            raise NeymanError(
                f"The protected column {listing(absent)} is not among {listing(dict.fromkeys(task.sources))}."
            )
        return np.flatnonzero(np.isin(known, [str(name).casefold() for name in asked]))

    def _sides(self, task: Task) -> list[np.ndarray]:
        return {"h0": [~task.y], "h1": [task.y], "both": [~task.y, task.y]}[self.on]

    def _measured(self, held: Task, scores: np.ndarray, protected: np.ndarray) -> dict[str, float]:
        passed = scores > cut_at_efficiency(scores[held.y], held.weights[held.y])
        found = [
            sculpting(held.x[side, j], held.weights[side], passed[side], held.units.take(side))
            for side in self._sides(held)
            for j in protected
        ]
        kept = np.average(passed[~held.y], weights=held.weights[~held.y])
        return dict(zip(("divergence", "floor"), max(found))) | {"rejection": float(1 / max(kept, 1 / (~held.y).sum()))}

    def _chosen(self, table: list[dict[str, float]]) -> int:
        if self.flatness is None and self.method == "quantile":
            return len(table) - 1
        divergences = np.array([row["divergence"] for row in table])
        limits = [
            _NEAR_THE_BEST * max(row["floor"], divergences.min()) if self.flatness is None else self.flatness
            for row in table
        ]
        if not (flat := divergences <= limits).any():
            warn(f"The flatness {self.flatness:g} was not reached. The flattest score has {divergences.min():.2g}.")
            return int(divergences.argmin())
        return int(np.argmax(flat * np.array([row["rejection"] for row in table])))
