"""The members of a plan, fitted side by side. docs/learners.md says what each is for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from tqdm import tqdm

from neyman.cluster import spread
from neyman.learners.additive.search import Searched
from neyman.learners.committee.rounds import Group
from neyman.learners.densities.class_mixtures import ClassMixtures
from neyman.learners.densities.gaussians import fit_gaussians, fit_shifts
from neyman.learners.densities.normal_classes import fit_normal_classes, sure_shifts
from neyman.learners.kernel.nystroem import fit_logistic_kernel, tuned_landmarks
from neyman.learners.linear.score_sums import scaled
from neyman.learners.stack.admission import Begun, Flattered, admitted, best_share
from neyman.learners.stack.network_member import NetworkMember
from neyman.learners.stack.plan import KernelPlan, MixturePlan, Plan, plain
from neyman.learners.stack.tree_members import BoostedMember, ForestMember
from neyman.learners.stack.tree_view import view_of
from neyman.learners.task import Fit, Task
from neyman.learners.trees.boosters import Boosted
from neyman.memory import release_freed_memory
from neyman.model.symbolic import once
from neyman.numerics.top import leading
from neyman.parallel import in_threads
from neyman.progress import progress

_LARGE_TASK = 2**26  # bytes; what the allocator keeps of smaller jobs does not matter


@dataclass(frozen=True)
class _Done:
    """What one job gives. Of a slow member only the learned part comes back, so that no rows travel with it."""

    fits: dict[str, Fit | None] = field(default_factory=dict)
    relevance: np.ndarray | None = None
    begun: dict[str, Begun] = field(default_factory=dict)
    parts: tuple[tuple[str, Group | Boosted | ExtraTreesClassifier], ...] = ()  # with their member's name

    def __or__(self, other: _Done) -> _Done:
        relevance = other.relevance if self.relevance is None else self.relevance
        return _Done(self.fits | other.fits, relevance, self.begun | other.begun, self.parts + other.parts)


def fit_members(task: Task, plan: Plan) -> dict[str, Fit | None]:
    """None stands for a member that does not suit the rows, or was given up. The first is one that the rest lean on."""
    first: list[Callable[[], _Done]]
    if plan.additive:
        first = [partial(job, task, plan) for job in (_additive, _rotated, _gaussians)]
    else:
        shifts = sure_shifts(task)
        first = [partial(_normal_laws, task, plan, shifts, pooled) for pooled in (True, False)]
    with progress("Fitting the stack", None, "jobs") as bar:
        done = _together(first, task, bar)
        (name, base), relevance = next(iter(done.fits.items())), done.relevance
        assert base and relevance is not None
        done.fits[name] = base = replace(base, forward=once(base.forward))
        # The fourth root of a variance, so that a feature with a faint effect is still seen.
        emphasis = plan.least_emphasis + (1 - plan.least_emphasis) * (relevance / max(relevance.max(), 1e-12)) ** 0.25
        view, sharp = view_of(task, plan.view, emphasis), task.sharpened
        later: list[Callable[[], _Done]] = []  # the longest jobs first
        networks = {name: NetworkMember.planned(sharp, own, emphasis) for name, own in plan.networks.items()}
        for name, member in reversed(networks.items()):
            later += [partial(_part, name, partial(member.trained, group)) for group in member.plan.first]
        if plan.trees:
            later.append(
                partial(_part, "trees", partial(BoostedMember.first_trees, sharp, plan.trees, view, base.held_out))
            )
        if plan.kernel:
            later.append(partial(_in_time, task, partial(_kernel, task, plan.kernel, emphasis)))
        if plan.mixture:
            later.append(partial(_in_time, task, partial(_mixture, task, plan.mixture, relevance, base)))
        if plan.forest:
            forest = partial(_part, "forest", partial(ForestMember.first_trees, sharp, plan.forest, view))
            later.append(partial(_in_time, task, forest))
        more = _together(later, task, bar)
        fits, begun = done.fits | more.fits, done.begun | more.begun
        for name, part in more.parts:
            if isinstance(part, Group):
                networks[name] = replace(networks[name], groups=(*networks[name].groups, part))
            elif plan.trees and isinstance(part, Boosted):
                begun[name] = BoostedMember(sharp, plan.trees, base, part)
            elif plan.forest:
                begun[name] = ForestMember(sharp, plan.forest, view, part)
        for name, member in networks.items():
            if member.plan.later:
                begun[name] = member
            else:
                fits[name] = member.finish()
        names = admitted(task, plan, begun, [fit for fit in fits.values() if fit])
        finished = dict(zip(names, in_threads(lambda name: begun[name].finish(), names)))
        return fits | {name: fits.get(name) for name in ("trees", *begun)} | finished


def _in_time(task: Task, job: Callable[[], _Done]) -> _Done:
    return _Done() if task.is_late else job()


def _together(jobs: list[Callable[[], _Done]], task: Task, bar: tqdm) -> _Done:
    done = _Done()
    for result in spread(lambda k: jobs[k](), range(len(jobs))):
        done |= result
        bar.update()
        if task.x.nbytes > _LARGE_TASK:
            release_freed_memory()
    return done


def _additive(task: Task, plan: Plan) -> _Done:
    assert plan.additive
    searched = Searched.of(task, plan.additive)
    if not (searched.is_flattered and plan.additive.rounds and plan.trees):
        return _Done({"additive": searched.finish()}, searched.relevance)
    begun: dict[str, Begun] = {"additive": Flattered(searched)} if plan.refits_additive else {}
    return _Done({"additive": Searched.of(task, plain(plan.additive)).finish()}, searched.relevance, begun)


def _rotated(task: Task, plan: Plan) -> _Done:
    searched = Searched.rotated(task, plan.rotated) if plan.rotated else None
    if searched and searched.is_flattered:
        return _Done({"rotated": None}, begun={"rotated": Flattered(searched)})
    return _Done({"rotated": searched.finish() if searched else None})


def _gaussians(task: Task, plan: Plan) -> _Done:
    fit = fit_gaussians if plan.full_covariance else fit_shifts
    return _Done({"gaussians": fit(task, task.continuous) if len(task.continuous) else None})


def _normal_laws(task: Task, plan: Plan, shifts: np.ndarray, pooled: bool) -> _Done:
    """On flags and counts they are no densities, and must not be trusted past what the labels show."""
    features = leading(shifts, math.isqrt(plan.most_normal_cells // task.classes))
    fit = scaled(task, replace(fit_normal_classes(task, features, pooled=pooled), from_densities=True))
    fit = replace(fit, from_densities=bool(np.isin(features, task.continuous).all()))
    return _Done({"fisher" if pooled else "gaussians": fit}, shifts)


def _part(name: str, learn: Callable[[], Group | Boosted | ExtraTreesClassifier]) -> _Done:
    return _Done(parts=((name, learn()),))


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
    if not len(features) or np.bincount(task.labels).min() < plan.rows_a_feature * len(features) + plan.rows_beside:
        return _Done({"mixture": None})
    pair, rows = ClassMixtures(task, features, plan.sizes), task.sample_rows(plan.rows_to_judge)
    gain, _ = best_share(task.take(rows), rival.held_out[rows], pair.forward(task.x[rows]))
    return _Done({"mixture": pair.finish() if gain > plan.least_gain else None})
