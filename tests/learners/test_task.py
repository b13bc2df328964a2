"""The contract that learners are given, and cross-fitting on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neyman.learners.cross_fitting import NO_FOLD, cross_fit
from neyman.learners.densities.gaussians import fit_gaussians
from neyman.learners.task import FOLDS, Task
from neyman.stats.units import Units


def task_of(sizes, **facts):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return Task.of(np.arange(len(labels), dtype=np.float32)[:, None], labels, np.ones(len(labels)), 0, **facts)


@given(st.lists(st.integers(5, 3000), min_size=2, max_size=5), st.integers(100, 5000), st.integers(50, 2000))
def test_rows_drawn_from_a_draw_keep_their_bound_and_a_small_class_stays_whole(sizes, first, most):
    some = task_of(sizes).subsample(first)
    had, drawn = np.bincount(some.labels), np.bincount(some.labels[some.sample_rows(most)])
    assert had.sum() <= first and min(most, had.sum()) - FOLDS * len(sizes) <= drawn.sum() <= most
    assert all(kept == size or kept >= drawn.max() - FOLDS for kept, size in zip(drawn, had))


def test_a_draw_takes_twins_together():
    pairs = np.tile(np.arange(3000), 2)
    task = task_of([3000, 3000], units=Units(pairs, pairs=pairs, twins=True)).subsample(2000).subsample(501)
    assert set(np.bincount(task.units.ids)) == {0, 2}


@pytest.mark.parametrize("grouped", [False, True])
def test_every_fold_has_its_share_of_each_of_many_classes(grouped):
    task = task_of([100, 2000, 400, 50], units=Units(np.arange(2550) // 5) if grouped else Units())
    counts = np.bincount(task.labels * FOLDS + task.fold).reshape(4, FOLDS)
    assert (counts == [[20], [400], [80], [10]]).all()
    np.testing.assert_allclose(np.bincount(task.labels, task.balanced_weights), 2550 / 4)
    with pytest.raises(ValueError, match="has 4"):
        task.derivatives(np.zeros(2550))


def test_each_pair_of_three_classes_gives_its_exact_ratio(rng):
    means, labels = np.array([0, 1, -0.5]), rng.choice(3, 60_000, p=[0.6, 0.3, 0.1])
    task = Task.of(rng.normal(means[labels], 1).astype(np.float32)[:, None], labels, 1.0 + 9 * labels, 0)
    x = np.linspace(-1, 1, 5, dtype=np.float32)
    for h0, h1 in ((0, 1), (2, 0), (1, 2)):
        pair, exact = task.pair(h0, h1), ((x - means[h0]) ** 2 - (x - means[h1]) ** 2) / 2
        np.testing.assert_allclose(fit_gaussians(pair, np.arange(1)).forward(x[:, None]), exact, atol=0.06)
        np.testing.assert_array_equal(pair.fold, task.fold[np.isin(labels, (h0, h1))])


def test_cross_fitting_scores_each_row_blind_and_gives_the_jackknifes_variance():
    task = task_of([30, 20])
    crossed = cross_fit(
        task, lambda k: task.without_fold(k).x.mean(), lambda mean, x: 0 * x[:, 0] + mean, and_whole=True
    )
    fold_means = np.array([task.x[task.fold == k].mean() for k in range(FOLDS)])
    np.testing.assert_allclose(crossed.held_out, [task.x[task.fold != own].mean() for own in task.fold], 1e-6)
    np.testing.assert_allclose(crossed.variance, fold_means.var(ddof=1) / FOLDS, 1e-4)
    assert crossed.parts[NO_FOLD] == 24.5
