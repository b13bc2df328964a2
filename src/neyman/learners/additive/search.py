"""Rounds of proposing terms and weighing them, and the final fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.hints import AnyArray, Forward
from neyman.learners.additive.axes import Grid, fit_coordinates, fit_grid
from neyman.learners.additive.evidence import update_variances
from neyman.learners.additive.screening import (
    PAIR_FUNCTIONS,
    Candidate,
    PairScreen,
    curve_candidates,
    low_order_terms,
    pair_term,
)
from neyman.learners.additive.terms import SURFACES, Key, Term, freeze
from neyman.learners.additive.triples import triple_candidates
from neyman.learners.cross_fitting import NO_FOLD, cross_fit_forward
from neyman.learners.linear.logistic import INTERCEPT_VARIANCE, Regression
from neyman.learners.task import Fit, Task
from neyman.numerics.top import leading

_SURE = 2.0  # in χ², past the best of so many features by chance
_WIDE_TURNS = 3  # the first turns look everywhere, and later ones at the axes that have proved to matter
_LEAST_GAIN = 3.0  # in log-likelihood: a turn that gains less has found nothing that chance would not
_FOLLOWED, _FOLLOWED_IN_PAIRS = 12, 16  # axes, in later turns
_LEAST_RELEVANCE = 1e-3  # in the variance of log r
_PAIRS_OFFERED = 10
_OPTIMISM_OF_A_CHOICE, _OPTIMISM_OF_AN_OFFER = 0.5, 0.1  # for each term, as it was picked from rivals or came whole
_LARGE_SURFACE = 18  # functions; two such on one pair would mostly repeat each other
_STRONG_SURFACE = 12  # in χ² for each function


@dataclass(frozen=True)
class Search:
    rows: int  # the most that terms are chosen on; their coefficients are fitted on all
    rounds: int
    functions: int  # the most in the model
    features: int  # of more, those whose mean or spread differs most
    axes_to_pair: int  # in the first round
    axes_for_triples: int
    refits: bool  # whether held-out scores need a whole new search without each fold
    most_optimism: float  # past which they need that too


@dataclass(frozen=True)
class Searched:
    """A fit to all rows. It is on the features `view(x)`, which the task holds."""

    task: Task
    search: Search
    view: Forward
    fit: Fit
    relevance: np.ndarray  # the variance of log r that each feature surely has a part in

    @classmethod
    def of(cls, task: Task, search: Search, view: Forward = lambda x: x) -> Searched:
        return cls(task, search, view, *_searched(task, search))

    @classmethod
    def rotated(cls, task: Task, search: Search) -> Searched | None:
        """On independent directions, where the columns are mixtures of them."""
        found = fit_coordinates(task, np.zeros(0, int))
        if not found.directions.size:
            return None
        others = np.delete(np.eye(task.x.shape[1], dtype=np.float32), task.continuous, axis=1)
        rotation = np.c_[found.whitening, others]

        def view(x: AnyArray) -> AnyArray:
            return (x - found.centre) @ rotation

        return cls.of(replace(task, x=view(task.x), encoder=None), search, view)

    @property
    def is_flattered(self) -> bool:
        """Whether honest held-out scores need a whole new search without each fold."""
        pairs = self.task.units.pairs
        # Among twins, a row that has none weighs as much as hundreds.
        lone = self.task.units.twins and pairs is not None and (np.bincount(pairs) == 1).any()
        return bool(self.search.refits or lone or self.fit.optimism > self.search.most_optimism)

    def finish(self) -> Fit:
        fit = cross_fit_forward(self.task, self._without, is_log_ratio=True) if self.is_flattered else self.fit
        forward, view = fit.forward, self.view
        return replace(fit, forward=lambda x: forward(view(x)))

    def _without(self, fold: int) -> Forward:
        rest = self.task.without_fold(fold)
        return _searched(rest, self.search)[0].forward if fold != NO_FOLD and np.ptp(rest.labels) else self.fit.forward


def _searched(whole: Task, search: Search) -> tuple[Fit, np.ndarray]:
    whole = whole.sharpened
    task = whole.subsample(search.rows)
    grid, cells = fit_grid(task, _leading_features(task, search.features))
    inflations = _inflations(task, grid, cells)
    offered, terms = low_order_terms(grid), list[Term]()
    coefficients, scores = np.zeros(1), np.zeros(len(task.y))
    relevance, refused = np.zeros(len(grid.axes)), set[Key]()
    room = search.functions
    # One buffer for all turns. Its untouched rows cost nothing.
    buffer = np.empty((1 + room + 2 * sum(term.size for term in offered), len(task.y)), np.float32)
    design = _design([], cells, buffer)
    for turn in range(search.rounds + 1):
        fresh = [term for term in offered if not term.variance] if turn < _WIDE_TURNS else []
        if turn:
            known = refused | {term.key for term in (*terms, *offered)}
            spare = min(room // 2, room - len(design) + len(offered))
            fresh += _picked(_candidates(task, search, grid, cells, terms, scores, relevance, turn), known, spare)
        for term in fresh:
            term.inflation = float(inflations[list(term.axes)].max())
        design = _design(fresh, cells, buffer, after=len(design))
        trial = terms + fresh
        gram, response = Regression.on(task, design).normal_equations(scores)
        update_variances(trial, gram, response, sweeps=2)
        kept = np.r_[True, np.repeat([term.variance > 0 for term in trial], [term.size for term in trial])]
        refused = {term.key for term in trial if not term.variance} | (refused if turn != _WIDE_TURNS - 1 else set())
        for place, row in enumerate(np.flatnonzero(kept)):
            if place < row:
                buffer[place] = buffer[row]
        terms, design = [term for term in trial if term.variance], buffer[: kept.sum()]
        regression = Regression.on(task, design)
        start, before = np.r_[coefficients, np.zeros(len(kept) - len(coefficients))][kept], task.loss(scores)
        equations = gram[np.ix_(kept, kept)], response[kept]
        coefficients, scores, *_ = regression.solve(_variances(terms), start, 8 if turn == 0 else 2, equations)
        relevance = _relevance(grid, terms, design, coefficients)
        if task.is_late or (turn and before - task.loss(scores) < _LEAST_GAIN):
            break
    searched = scores
    if task is not whole:
        del design, buffer, cells
        regression = Regression(whole, lambda rows: _design(terms, grid.cells(whole.x[rows])))
    coefficients, scores, factor, _ = regression.solve(_variances(terms), coefficients, 8)
    held_out, variance = regression.left_out(scores, factor)
    fit = Fit(
        freeze(grid, terms, coefficients[1:], float(coefficients[0])),
        held_out,
        True,
        variance[whole.probe] * max((term.inflation for term in terms), default=1) ** 0.5,
        optimism=sum(
            term.freedom + (_OPTIMISM_OF_A_CHOICE if term.rivals else _OPTIMISM_OF_AN_OFFER) for term in terms
        ),
    )
    by_feature = np.zeros(task.x.shape[1])
    by_feature[grid.coordinates.features] = relevance[: grid.features]
    loadings = np.square(grid.coordinates.directions)
    by_feature += (loadings / loadings.sum(axis=0)) @ relevance[grid.features :][: loadings.shape[1]]
    # Other members start from this. A feature that only looks good here would look good to their held-out rows too.
    explained = by_feature * task.derivatives(searched)[1].sum()
    return fit, by_feature * (explained > 2 * np.log(task.x.shape[1]) + _SURE)


def _inflations(task: Task, grid: Grid, cells: np.ndarray) -> np.ndarray:
    """A column that is constant within a unit has fewer independent values than one that is not."""
    if task.units.independent:
        return np.ones(len(grid.axes))
    found = [
        [task.inflation(own) for own in (axis.values[row], np.abs(axis.values[row]))]
        for axis, row in zip(grid.axes, cells)
    ]
    return np.fmax(np.fmax(*np.transpose(found)), 1)


def _leading_features(task: Task, most: int) -> np.ndarray:
    """All features, or of very many those whose mean or spread differs most."""
    if task.x.shape[1] <= most:
        return np.arange(task.x.shape[1])
    signs = np.where(task.y, 1, -1) * task.balanced_weights
    strength = np.hypot(*(signs @ part / (part.std(axis=0) + 1e-9) for part in (task.x, task.x**2)))
    return leading(strength, most)


def _candidates(
    task: Task,
    search: Search,
    grid: Grid,
    cells: np.ndarray,
    terms: list[Term],
    scores: np.ndarray,
    relevance: np.ndarray,
    turn: int,
) -> list[Candidate]:
    residual, curvature = task.derivatives(scores)
    found: list[Candidate] = []
    ranked = np.argsort(-relevance, kind="stable")
    for j in ranked if turn < _WIDE_TURNS else ranked[: max(_FOLLOWED, np.count_nonzero(relevance > _LEAST_RELEVANCE))]:
        if len(grid.axes[j].occupied) > 2:
            found += curve_candidates(grid, int(j), cells, residual, curvature, terms)
    screens = [(ranked[: search.axes_to_pair if turn == 1 else _FOLLOWED_IN_PAIRS], PAIR_FUNCTIONS)]
    if turn == 1 and len(ranked) > search.axes_to_pair:  # all the other pairs get one look, at their lowest orders
        screens.append((ranked, 3 if len(ranked) < 50 else 2))
    for chosen, functions in screens:
        if len(chosen) > 1:
            found += PairScreen(grid, cells, chosen.tolist(), functions).candidates(residual, curvature, _PAIRS_OFFERED)
    if turn < _WIDE_TURNS and search.axes_for_triples:
        found += triple_candidates(grid, cells, ranked[: search.axes_for_triples].tolist(), residual, curvature)
    # The screen is blind to fine detail, so a strong surface earns a trial of the next finer one.
    for term in terms:
        finer = dict(zip(SURFACES, list(SURFACES)[1:])).get(term.family)
        if finer and term.variance * curvature.sum() > _STRONG_SURFACE * term.size:
            found.append((3.0, pair_term(grid, finer, term.axes[0], term.axes[1], rivals=5)))
    return found


def _picked(found: list[Candidate], known: set[Key], room: int) -> list[Term]:
    """The most promising new terms, with at most `room` functions in all and one large surface for each pair."""
    picked, covered = [], set()
    for _, term in sorted(found, key=lambda candidate: -candidate[0]):
        large = len(term.axes) > 1 and term.size >= _LARGE_SURFACE
        if term.key not in known and term.size <= room and not (large and frozenset(term.axes) in covered):
            picked.append(term)
            known.add(term.key)
            room -= term.size
            if large:
                covered.add(frozenset(term.axes))
    return picked


def _design(terms: Sequence[Term], cells: np.ndarray, design: np.ndarray | None = None, after: int = 1) -> np.ndarray:
    """(function, row), with the constant first. A given `design` keeps its first `after` functions."""
    row, size = after, after + sum(term.size for term in terms)
    design = np.empty((size, cells.shape[1]), np.float32) if design is None else design[:size]
    design[0] = 1
    for term in terms:
        term.design(cells, design[row : row + term.size])
        row += term.size
    return design


def _variances(terms: Sequence[Term]) -> np.ndarray:
    return np.r_[INTERCEPT_VARIANCE, np.repeat([term.variance for term in terms], [term.size for term in terms])]


def _relevance(grid: Grid, terms: Sequence[Term], design: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    relevance, row, some = np.zeros(len(grid.axes)), 1, design[:, :: 1 + design.shape[1] // 1000]
    for term in terms:
        span = slice(row, row := row + term.size)
        relevance[list(term.axes)] += np.var(coefficients[span] @ some[span]) / (len(term.axes) if term.summed else 1)
    return relevance
