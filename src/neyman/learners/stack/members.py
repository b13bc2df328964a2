"""Which members are fitted, in what order, and on which features. docs/learners.md says what each is for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from neyman.cluster import spread
from neyman.learners.additive.search import fit_additive, fit_rotated
from neyman.learners.densities.gaussians import fit_gaussians, fit_shifts
from neyman.learners.densities.mixture_pair import MixturePair
from neyman.learners.kernel.nystroem import fit_logistic_kernel, tuned_landmarks
from neyman.learners.stack.blend import blended_scores
from neyman.learners.stack.boosting_member import first_trees
from neyman.learners.stack.network_member import planned_networks
from neyman.learners.task import Fit, Task, leading
from neyman.learners.trees.boosters import Boosted
from neyman.memory import release_freed_memory
from neyman.progress import progress

_LEAST_ROWS_FOR_NETWORKS = 3000  # below this the kernel does their job better
_MOST_ROWS_FOR_KERNEL = 16_000
# In log-likelihood: a noise feature gains about 1 on the rows that chose it, and loses as much on new ones.
_PRICE_OF_LUCK = 2.0


def fit_members(task: Task, with_mixtures: bool = False) -> dict[str, Fit | None]:
    """None stands for a member that was given up after a first look."""
    with progress("Fitting the stack", None, "jobs") as bar:

        def together(jobs: dict[Any, Callable[[], Any]]) -> dict[Any, Any]:
            done = {}
            for name, result in zip(jobs, spread(lambda name: jobs[name](), jobs)):
                done[name] = result
                bar.update()
                if task.x.nbytes > 2**26:
                    release_freed_memory()
            return done

        first: dict[str, Any] = {"additive": fit_additive, "rotated": fit_rotated, "gaussians": _gaussians}
        if task.effort == "quick":
            first["trees"] = lambda own: first_trees(own.sharpened, np.ones(own.x.shape[1]))
        elif _has_networks(task):
            first["imports"] = _import_jax
        members = together({name: partial(fit, task) for name, fit in first.items()})
        members.pop("imports", None)
        members["additive"], relevance = members["additive"]
        if task.effort != "quick":
            members |= _later_members(task, members["additive"], relevance, together)
        elif with_mixtures:
            members["mixture"] = _mixture(task, relevance, members["additive"])
        trees = members.pop("trees")
        members["trees"] = trees.finish(task.sharpened) if trees and _trees_help(task, trees, members) else None
        return members


def _later_members(task: Task, additive: Fit, relevance: np.ndarray, together: Callable[[dict], dict]) -> dict:
    """The additive model has found which features matter, and these start from that."""
    emphasis = 0.25 + 0.75 * (relevance / max(relevance.max(), 1e-12)) ** 0.25
    jobs: dict[Any, Callable[[], Any]] = {}
    networks, groups = None, list[range]()
    if _has_networks(task):
        networks, groups = planned_networks(task.sharpened, emphasis)
        jobs |= {group: partial(networks.trained, group) for group in groups}
    if len(task.y) <= _MOST_ROWS_FOR_KERNEL or task.effort == "best":
        jobs["kernel"] = partial(_kernel, task, emphasis)
    jobs["trees"] = partial(first_trees, task.sharpened, emphasis)
    jobs["mixture"] = partial(_mixture, task, relevance, additive)
    done = together(jobs)
    return ({"networks": networks.fit([done.pop(group) for group in groups])} if networks else {}) | done


def _has_networks(task: Task) -> bool:
    return len(task.y) >= _LEAST_ROWS_FOR_NETWORKS or task.effort == "best"


def _import_jax(_: Task) -> None:
    """On the core that would otherwise wait for the additive model."""
    import_module("neyman.learners.neural.training")


def _gaussians(task: Task) -> Fit | None:
    if not len(task.continuous):
        return None
    return (fit_gaussians if len(task.continuous) <= min(300, len(task.y) // 3) else fit_shifts)(task, task.continuous)


def _kernel(task: Task, emphasis: np.ndarray) -> Fit:
    features = leading(emphasis, 40)
    kernel = tuned_landmarks(task, features, emphasis[features], 600 if task.effort == "best" else 300)
    fit = fit_logistic_kernel(task, kernel)
    # Its widths saw every label. A feature that nothing else has found to matter may be there by luck.
    lucky = (emphasis[features] == emphasis.min()) * np.minimum(2 * kernel.scales / kernel.scales.max(), 1) ** 2
    return replace(fit, optimism=fit.optimism + _PRICE_OF_LUCK * lucky.sum())


def _mixture(task: Task, relevance: np.ndarray, rival: Fit) -> Fit | None:
    features = task.continuous
    if len(features) > 8:
        features = features[leading(relevance[features], 12)]
        features = features[relevance[features] >= 0.02 * relevance[features].max()]
    if not len(features) or min(task.y.sum(), (~task.y).sum()) < 10 * len(features) + 20:
        return None
    pair = MixturePair(task, features, (1, 2, 3, 4, 6, 8, 12) + ((16, 24) if task.effort == "best" else ()))
    rows = task.sample_rows(40_000)
    return pair.finish() if _gain(task.take(rows), rival.held_out[rows], pair.forward(task.x[rows])) > 2 else None


def _trees_help(task: Task, trees: Boosted, others: dict[str, Fit | None]) -> bool:
    """Trees are the slowest to fit and to score, so their first fold must show a gain, if it is large enough to."""
    rows = task.fold == 0
    gain = _gain(
        task.take(rows), blended_scores(task, [fit for fit in others.values() if fit])[rows], trees.held_out[rows]
    )
    return gain > (3 if task.effort == "quick" else 1.5 if len(task.y) > 30_000 else -1)


def _gain(task: Task, current: np.ndarray, newcomer: np.ndarray) -> float:
    """The log-likelihood that the best share of a newcomer adds."""
    task = task.sharpened
    return task.loss(current) - min(task.loss(current + share * (newcomer - current)) for share in (0.15, 0.4, 0.8, 1))
