"""The members of a plan, fitted side by side. docs/learners.md says what each is for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from neyman.cluster import spread
from neyman.learners.additive.search import fit_additive, fit_rotated
from neyman.learners.densities.gaussians import fit_gaussians, fit_shifts
from neyman.learners.densities.mixture_pair import MixturePair
from neyman.learners.kernel.nystroem import fit_logistic_kernel, tuned_landmarks
from neyman.learners.stack.blend import blended_scores
from neyman.learners.stack.boosting_member import first_trees
from neyman.learners.stack.network_member import planned_networks
from neyman.learners.stack.plan import KernelPlan, MixturePlan, Plan, cross_fits_trees
from neyman.learners.task import Fit, Task
from neyman.learners.trees.boosters import Boosted
from neyman.memory import release_freed_memory
from neyman.numerics.top import leading
from neyman.progress import progress

if TYPE_CHECKING:
    from neyman.learners.neural.training import Trained

_LARGE_TASK = 2**26  # bytes; what the allocator keeps of smaller jobs does not matter
_TRIAL_SHARES = (0.15, 0.4, 0.8, 1)  # of a newcomer in a blend; the likelihood is flat enough near its best


@dataclass(frozen=True)
class _Done:
    """What one job gives."""

    fits: dict[str, Fit | None] = field(default_factory=dict)
    relevance: np.ndarray | None = None
    trees: Boosted | None = None
    networks: tuple[Trained, ...] = ()

    def __or__(self, other: _Done) -> _Done:
        relevance = other.relevance if self.relevance is None else self.relevance
        return _Done(self.fits | other.fits, relevance, self.trees or other.trees, self.networks + other.networks)


def fit_members(task: Task, plan: Plan) -> dict[str, Fit | None]:
    """None stands for a member that does not suit the rows, or was given up after a first look."""
    first: list[Callable[[], _Done]] = [partial(job, task, plan) for job in (_additive, _rotated, _gaussians)]
    if not plan.guided:
        first.append(partial(_trees, task, plan, np.ones(task.x.shape[1])))
    if plan.networks:
        first.append(_import_jax)
    with progress("Fitting the stack", None, "jobs") as bar:
        done = _together(first, task, bar)
        additive, relevance = done.fits["additive"], done.relevance
        assert additive and relevance is not None
        # The fourth root of a variance, so that a feature with a faint effect is still seen.
        emphasis = plan.least_emphasis + (1 - plan.least_emphasis) * (relevance / max(relevance.max(), 1e-12)) ** 0.25
        later: list[Callable[[], _Done]] = []  # the longest jobs first
        if plan.networks:
            networks, groups = planned_networks(task.sharpened, plan.networks, emphasis)
            later += [partial(lambda group: _Done(networks=(networks.trained(group),)), group) for group in groups]
        if plan.kernel:
            later.append(partial(_kernel, task, plan.kernel, emphasis))
        if plan.guided:
            later.append(partial(_trees, task, plan, emphasis))
        if plan.mixture:
            later.append(partial(_mixture, task, plan.mixture, relevance, additive))
        more = _together(later, task, bar)
        fits = done.fits | ({"networks": networks.fit(more.networks)} if plan.networks else {}) | more.fits
        if (
            (trees := done.trees or more.trees)
            and plan.trees
            and _gain_of_trees(task, trees, fits) > plan.trees.least_gain
        ):
            return fits | {"trees": trees.finish(task.sharpened, cross_fits_trees(task))}
        return fits | {"trees": None}


def _together(jobs: list[Callable[[], _Done]], task: Task, bar: tqdm) -> _Done:
    done = _Done()
    for result in spread(lambda k: jobs[k](), range(len(jobs))):
        done |= result
        bar.update()
        if task.x.nbytes > _LARGE_TASK:
            release_freed_memory()
    return done


def _import_jax() -> _Done:
    """On the core that would otherwise wait for the additive model."""
    import_module("neyman.learners.neural.training")
    return _Done()


def _additive(task: Task, plan: Plan) -> _Done:
    fit, relevance = fit_additive(task, plan.additive)
    return _Done({"additive": fit}, relevance)


def _rotated(task: Task, plan: Plan) -> _Done:
    return _Done({"rotated": fit_rotated(task, plan.rotated) if plan.rotated else None})


def _gaussians(task: Task, plan: Plan) -> _Done:
    fit = fit_gaussians if plan.full_covariance else fit_shifts
    return _Done({"gaussians": fit(task, task.continuous) if len(task.continuous) else None})


def _trees(task: Task, plan: Plan, emphasis: np.ndarray) -> _Done:
    return _Done(trees=first_trees(task.sharpened, plan.trees, emphasis) if plan.trees else None)


def _kernel(task: Task, plan: KernelPlan, emphasis: np.ndarray) -> _Done:
    features = leading(emphasis, plan.most_features)
    kernel = tuned_landmarks(task, features, emphasis[features], plan.landmarks)
    fit = fit_logistic_kernel(task, kernel)
    # Its widths saw every label. A feature that nothing else has found to matter may be there by luck.
    lucky = (emphasis[features] == emphasis.min()) * np.minimum(2 * kernel.scales / kernel.scales.max(), 1) ** 2
    return _Done({"kernel": replace(fit, optimism=fit.optimism + plan.price_of_luck * lucky.sum())})


def _mixture(task: Task, plan: MixturePlan, relevance: np.ndarray, rival: Fit) -> _Done:
    features = task.continuous
    if len(features) > plan.all_features_up_to:
        features = features[leading(relevance[features], plan.most_features)]
        features = features[relevance[features] >= plan.least_relevance * relevance[features].max()]
    if not len(features) or min(task.y.sum(), (~task.y).sum()) < plan.rows_a_feature * len(features) + plan.rows_beside:
        return _Done({"mixture": None})
    pair, rows = MixturePair(task, features, plan.sizes), task.sample_rows(plan.rows_to_judge)
    gain = _gain(task.take(rows), rival.held_out[rows], pair.forward(task.x[rows]))
    return _Done({"mixture": pair.finish() if gain > plan.least_gain else None})


def _gain_of_trees(task: Task, trees: Boosted, others: dict[str, Fit | None]) -> float:
    rows, blend = task.fold == 0, blended_scores(task, [fit for fit in others.values() if fit])
    return _gain(task.take(rows), blend[rows], trees.held_out[rows])


def _gain(task: Task, current: np.ndarray, newcomer: np.ndarray) -> float:
    """The log-likelihood that the best share of a newcomer adds."""
    task = task.sharpened
    return task.loss(current) - min(task.loss(current + share * (newcomer - current)) for share in _TRIAL_SHARES)
