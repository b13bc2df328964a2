"""The quick formulas that judge the order of rows, beside slow and obvious ones."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import fft

from neyman.data.describing import adjacent, keys, order, pieces


def squares_left(series, cuts):
    return sum(part.var(axis=1).sum() * part.shape[1] for part in np.split(series, sorted(cuts), axis=1))


def test_each_step_is_the_cut_that_leaves_least(rng):
    series, cuts = rng.normal(size=(3, 600)) + np.repeat([0, 2, -1, 1], [100, 200, 130, 170]), [50]
    for cut, gain in zip(*pieces.step_cuts(series, np.array(cuts), 3), strict=True):
        left = {own: squares_left(series, [*cuts, own]) for own in range(1, 600) if own not in cuts}
        assert cut == min(left, key=left.get) and gain == pytest.approx(squares_left(series, cuts) - left[cut])
        cuts.append(cut)
    assert len(cuts) == 4


def test_lines_are_those_of_least_squares(rng):
    series, cuts = rng.normal(size=(2, 90)).cumsum(axis=1), np.array([20, 55])
    for own, rest in zip(series, pieces.without_lines(series, cuts)):
        spans = [np.arange(start, end) for start, end in pairwise([0, *cuts, 90])]
        lines = [np.polyval(np.polyfit(rows, own[rows], 1), rows) for rows in spans]
        np.testing.assert_allclose(rest, own - np.concatenate(lines), atol=1e-8)


def test_a_curve_gains_what_its_cosines_do(rng):
    series = rng.normal(size=(2, 200)) + np.sin(np.arange(200) / 20)
    squares = fft.dct(series, norm="ortho") ** 2
    gains = [np.sum(squares[:, 1 : count + 1] - 2) for count in range(101)]
    assert pieces.gain_of_a_curve(series) == pytest.approx(max(gains))


def test_jumps_are_split_where_two_heaps_are_tightest(rng):
    jumps = rng.permutation(np.r_[rng.lognormal(-3, 0.4, 180), rng.lognormal(0, 0.4, 20)])
    logs = np.log(jumps + 0.3 * np.median(jumps))
    best = min(np.sort(logs)[:-1], key=lambda top: squares_left(np.sort(logs)[None], [np.sum(logs <= top)]))
    np.testing.assert_array_equal(adjacent._by_size(jumps), np.flatnonzero(logs > best) + 1)


def test_the_variance_between_subjects_is_unbiased_and_its_z_is_standard(rng):
    def estimate(between):
        rows = rng.normal(0, between**0.5, (200, 1)) + rng.normal(size=(200, 4))
        return keys._between(rows.mean(axis=1), np.full(200, 4), 4 * rows.var(axis=1).sum())

    np.testing.assert_allclose(np.mean([estimate(0.5)[:2] for _ in range(400)], axis=0), 0.5, atol=0.02)
    z = [estimate(0)[2] for _ in range(1000)]
    assert abs(np.mean(z)) < 0.15 and np.std(z) == pytest.approx(1, abs=0.1)


def test_the_critical_z_keeps_its_level(rng):
    passed = rng.normal(size=(5000, 50)).max(axis=1) > order.critical_z(50, 0.1)
    assert 0.002 < passed.mean() < 0.1
