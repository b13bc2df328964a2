"""The members, joined into one Fit."""

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.held_out import balanced_loss, held_out_scores
from neyman.learners.stack.blend import member_weights
from neyman.learners.stack.members import fit_members
from neyman.learners.stack.outliers import with_outliers
from neyman.learners.stack.plan import Plan
from neyman.learners.task import ROWS_AT_ONCE, Fit, Task
from neyman.model.records import Details, TableRow

_SURE_TOTAL = 0.85  # of the weights. Their prior keeps them above it, so a smaller total is a share of log r = 0


def fit_stack(task: Task, mixtures: bool | None = None) -> Fit:
    plan = Plan.of(task, mixtures)
    members = fit_members(task, plan)
    fits = {name: fit for name, fit in members.items() if fit}
    base = next(iter(fits.values()))
    favours = plan.favour(task, base.held_out) * np.isin(list(fits), ("trees", "forest", *plan.networks))
    weights = dict(zip(fits, member_weights(task, list(fits.values()), favours, task.effort == "quick")))
    used = [(float(weights[name]), fit) for name, fit in fits.items() if weights[name]] or [(0.0, base)]

    def forward(x: AnyArray) -> AnyArray:
        first, *others = (weight * fit.forward(x) for weight, fit in used)
        return sum(others, first)

    held_out = np.sum([weight * fit.held_out for weight, fit in used], axis=0)
    shares = np.array([weight for weight, _ in used]) + 1e-9
    at_probe = np.array([fit.held_out[task.probe] for _, fit in used])
    at_probe = np.where(np.isnan(at_probe), base.held_out[task.probe], at_probe)
    disagreement = np.average(np.square(at_probe - np.average(at_probe, 0, shares)), 0, shares)
    variance = np.average([fit.variance for _, fit in used], 0, shares) + disagreement
    table = [_table_row(task, name, fit, weights.get(name, 0.0)) for name, fit in members.items()]
    details = Details(rows_at_once=ROWS_AT_ONCE)
    for own in fits.values():
        details.update(own.details)
    optimism = sum(weight * fit.optimism for weight, fit in used)
    credence = min(sum(weight for weight, _ in used) / _SURE_TOTAL, 1)
    fit = Fit(forward, held_out, True, variance, optimism, {"Members": table}, details, credence=credence)
    return with_outliers(task, fit) if task.classes == 2 else fit


def _table_row(task: Task, name: str, fit: Fit | None, weight: float) -> TableRow:
    if task.classes > 2:
        loss = balanced_loss(task, fit.held_out) if fit else None
        return {"member": name, "weight": round(float(weight), 3), "cross_entropy": loss}
    scores = held_out_scores(task, fit, fit.held_out, task.cells) if fit else None
    auc, cross_entropy = (scores["auc"], scores["cross_entropy"]) if scores else (None, None)
    return {"member": name, "weight": round(float(weight), 3), "auc": auc, "cross_entropy": cross_entropy}
