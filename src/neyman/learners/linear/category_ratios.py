"""Each category's own log-ratio, shrunk by empirical Bayes, as the number that stands for it.

The categories' log-ratios are taken to come from one law, which is fitted on a grid (Kiefer and Wolfowitz, 1956).
So where some categories vanish and the rest stay as they were, both kinds are recognised.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from neyman.data.spellings import codes_by_spelling
from neyman.learners.task import FOLDS, Task

_HALF_GRID = np.r_[np.geomspace(1e-4, 0.15, 16), np.arange(0.3, 7, 0.15)]
_GRID = np.r_[-_HALF_GRID[::-1], 0, _HALF_GRID]
_EM_STEPS = 60  # stopping early keeps the law smooth
_LEAST_GAIN = 3.0  # in log-likelihood, over all categories being alike
_CATEGORIES_FOR_THE_LAW = 5000  # about 40 for each point of the grid
_REACH = 8  # of the largest number, in a feature that is clipped at 10


def with_category_ratios(task: Task, texts: np.ndarray) -> tuple[Task, dict[int, np.ndarray]]:
    """In training, a row's number comes from the other folds. A new row gets its category's mean of those.

    Also some features as all rows would give them, with no category too rare. They would flatter a held-out figure, but
    weights need them: a category's one source row must not be taken to stand for a category that the source lacks.
    """
    assert task.encoder is not None
    categories, informed = list(task.encoder.categories), {}
    for k, (known, last) in enumerate(zip(categories, task.encoder.number_features())):
        if known.numbers is None:
            continue
        codes = known.coded(texts)[:, 0].astype(int) % (known.count + 1)
        every = _with_rare_ones(codes, known.count, texts[:, known.column])
        sizes = np.bincount(codes, minlength=known.count + 1)
        first, numbers = last + 1 - known.numbers.shape[1], []
        for feature, contrast in zip(range(first, last + 1), _contrasts(task)):
            ratios = category_ratios(contrast, every, every.max() + 1)
            # Beside an indicator, a number that differs from fold to fold would give away the fold's labels.
            ratios[:, : len(known.names)] = 0
            ratios /= max(ratios[-1, every].std(), np.abs(ratios).max() / _REACH, 1e-6)
            task.x[:, feature] = seen = ratios[task.fold, every] * (codes < known.count)
            # The learner knows what to make of the numbers that it saw, and not of sharper ones.
            numbers.append(np.bincount(codes, seen, len(sizes)) / np.maximum(sizes, 1))
            informed[feature] = np.clip(ratios[-1, every], seen.min(), seen.max())
        categories[k] = known.with_numbers(np.transpose(numbers))
        if known.marks_rare:
            informed[first - 1] = np.zeros(len(codes))
    return replace(task, encoder=replace(task.encoder, categories=categories)), informed


def _contrasts(task: Task) -> Iterator[Task]:
    """Of many classes, each against the rest, from the largest down."""
    if task.classes == 2:
        return iter([task])
    return map(task.against_the_rest, np.argsort(-np.bincount(task.labels), kind="stable").tolist())


def _with_rare_ones(codes: np.ndarray, count: int, texts: np.ndarray) -> np.ndarray:
    """Codes that go on from `count` for the values that are not stored."""
    every, rare = codes.copy(), codes == count
    every[rare] += codes_by_spelling(texts[rare])
    return every


def category_ratios(task: Task, codes: np.ndarray, count: int) -> np.ndarray:
    """(fold, category), without each fold in turn and last from all rows."""
    cell = (task.fold.astype(int) * 2 + task.y) * count + codes
    sums = np.bincount(cell, task.weights, FOLDS * 2 * count).reshape(FOLDS, 2, count) / _dispersion(task, codes)
    parts = np.maximum(np.concatenate([sums.sum(axis=0) - sums, sums.sum(axis=0)[None]]), 0)
    chance = special.expit(_GRID + task.offset)

    def likelihoods(sides: np.ndarray) -> np.ndarray:
        logs = sides.T @ np.log([1 - chance, chance])
        return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))

    start = np.gradient(_GRID) * np.exp(-np.abs(_GRID)) + 0.02 * (np.abs(_GRID) < 0.1)
    some, law = likelihoods(parts[-1][:, :: 1 + count // _CATEGORIES_FOR_THE_LAW]), start / start.sum()
    for _ in range(_EM_STEPS):
        law = law * ((1 / (some @ law)) @ some) + start / start.sum()  # with one more category, drawn from the start
        law /= law.sum()
    if np.log(some @ law / some[:, len(_HALF_GRID)]).sum() < _LEAST_GAIN:
        # Else a balanced design would show through: what one fold has, the others lack.
        return np.zeros((len(parts), count))
    expected = np.array([(own := likelihoods(sides)) @ (law * chance) / (own @ law) for sides in parts])
    return special.logit(expected) - task.offset


def _dispersion(task: Task, codes: np.ndarray) -> float:
    """The variance of the categories' sums, over that of counts of the same size: a quasi-binomial's."""
    share = float(special.expit(task.offset))
    squares = task.units.squares_by_cell(task.weights * (task.y - share), codes)
    return max(squares / (task.weights.sum() * share * (1 - share)), 1e-6)
