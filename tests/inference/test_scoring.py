"""The GLRT's one-step scores, each beside a slow and obvious twin."""

from dataclasses import replace
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pytest
from scipy import integrate, special, stats

import neyman as ny
from benchmarks import glrt_views
from neyman.inference.twosample.permuting import Stratum
from neyman.inference.twosample.scoring import Combination, Sums, group_evidence, summed, view_evidence
from neyman.inference.twosample.views import make_views, smooth
from neyman.inference.twosample.views.coordinates import CODE_STEP, Basis
from neyman.inference.twosample.views.view import View, groups_of

COLUMNS = View("the columns", lambda rows: rows.x, groups_of(1, [1, 0], [1, 1], [3, 1]), log_priors=np.log([1, 2, 3]))


def of_rows(x, labels):
    return Stratum(x, labels, np.ones(len(x), int))


def combined(views, evidence):
    combination = Combination.of(views, evidence)
    return combination(evidence), views[combination.parts(evidence)[:, 0].argmax()]


def variance_of_sums(sums, size, units):
    return (sums.squares / units - (sums.total / units) ** 2) * size * (1 - size / units)


@pytest.fixture
def x(rng):
    return rng.normal(size=(60, 2)).astype(np.float32)


@pytest.mark.parametrize("sizes, bundled", [([1] * 60, True), ([3] * 20, True), ([1, 2, 3, 4] * 6, False)])
def test_the_sums_are_those_of_a_loop_over_labellings(sizes, bundled, rng, monkeypatch):
    monkeypatch.setattr("neyman.inference.twosample.scoring.ROWS_AT_ONCE", 8)
    monkeypatch.setattr("neyman.inference.twosample.scoring._RUNS_AT_ONCE", 16)
    codes = rng.integers(5, size=60)
    x = np.c_[rng.normal(size=(60, 3)), codes * CODE_STEP].astype(np.float32)
    basis, labels = Basis(x, [5]), rng.random((7, len(sizes))) < 0.4
    views = make_views(x, basis, rng)
    for view, sums in zip(views, summed(views, basis, Stratum(x, labels[0], np.array(sizes), bundled), labels)):
        features = view.features(basis(x)).T if view.coded is None else np.eye(5)[codes]
        runs = [own if bundled else [own.mean(axis=0)] for own in np.split(features, np.cumsum(sizes)[:-1])]
        chosen = [sum(unit for run, label in zip(runs, own) if label for unit in run) for own in labels]
        for fast, plain in (
            (sums.chosen, chosen),
            (sums.total, sum(unit for run in runs for unit in run)),
            (sums.squares, sum(unit**2 for run in runs for unit in run)),
        ):
            np.testing.assert_allclose(fast, plain, rtol=1e-3, atol=1e-3, err_msg=view.name)


def test_the_variance_is_that_over_every_labelling(x):
    labels = np.array([np.isin(range(10), chosen) for chosen in combinations(range(10), 4)])
    (sums,) = summed([COLUMNS], Basis(x), of_rows(x[:10], labels[0]), labels)
    np.testing.assert_allclose(variance_of_sums(sums, 4, 10), sums.chosen.var(axis=0) * 9 / 10, rtol=1e-4)


def test_the_variance_of_pairs_is_that_over_every_swap(x):
    labels = np.array([np.ravel(own) for own in product([(True, False), (False, True)], repeat=6)])
    (sums,) = summed([COLUMNS], Basis(x), Stratum(x[:24], labels[0], np.full(12, 2), False, paired=True), labels)
    np.testing.assert_allclose(variance_of_sums(sums, 6, 12), sums.chosen.var(axis=0), rtol=1e-4)


def test_a_groups_evidence_is_a_ratio_of_gaussian_marginal_likelihoods(x, rng):
    labels = np.array([rng.permutation(60) < 25 for _ in range(5)])
    (sums,) = summed([COLUMNS], Basis(x), of_rows(x, labels[0]), labels)
    plain = np.empty((5, 3))
    for (k, own), (j, added) in product(enumerate(labels), enumerate(COLUMNS.groups.toarray())):
        share = own.mean()
        score = sum((label - share) * row for label, row in zip(own, x))
        information = share * (1 - share) * np.sum((x - x.mean(axis=0)) ** 2, axis=0)
        alternative, null = (stats.multivariate_normal(cov=np.diag(information * (1 + v))) for v in (added, 0))
        plain[k, j] = alternative.logpdf(score) - null.logpdf(score) + np.log(j + 1)
    np.testing.assert_allclose(group_evidence(COLUMNS, sums, 25, 60), plain, atol=1e-4)
    np.testing.assert_allclose(view_evidence(COLUMNS, sums, 25, 60), special.logsumexp(plain, axis=1), atol=1e-4)


def test_one_step_is_close_to_the_logistic_likelihood_integrated_over_the_prior(rng):
    labels = np.arange(4000) < 2000
    x = rng.normal(0.15 * labels, 1).astype(np.float32)[:, None]
    view, feature = replace(COLUMNS, groups=groups_of(1, [1]), log_priors=0.0), (x[:, 0] - x.mean()) / x.std()
    prior = stats.norm(0, np.sqrt(view.groups[0, 0] / 1000))

    def weighted_ratio(slope):
        return prior.pdf(slope) * np.prod(2 * special.expit(np.where(labels, slope, -slope) * feature))

    (sums,) = summed([view], Basis(x), of_rows(x, labels), labels[None])
    exact = np.log(integrate.quad(weighted_ratio, -0.3, 0.4)[0])
    assert exact > 1 and group_evidence(view, sums, 2000, 4000)[0, 0] == pytest.approx(exact, abs=0.02)


def test_the_evidence_of_a_count_is_a_binomial_likelihood_ratio():
    view, inside = View("count", np.asarray, groups_of(1, [1]), counts=True), np.arange(13.0)
    added, sums = view.groups[0, 0], Sums(inside[:, None], np.array([12.0]), np.array([12.0]))
    gain = stats.binom.logpmf(inside, 12, inside / 12) - stats.binom.logpmf(inside, 12, 50 / 200)
    plain = added / (1 + added) * gain / (1 - 12 / 200) - np.log(1 + added) / 2
    np.testing.assert_allclose(group_evidence(view, sums, 50, 200)[:, 0], plain, atol=1e-4)


def test_the_combination_is_a_weighted_mean_of_reciprocal_pvalues_and_treats_labellings_alike(rng):
    views = [replace(COLUMNS, name=str(share), share=share) for share in (1, 2, 5)]
    evidence = rng.exponential([[1], [0.5], [3]], (3, 20_000))  # with these tails, the straight lines are exact
    evidence[1, 0] = 4
    pvalues = np.array([[np.mean(own >= value) for value in own[1:300]] for own in evidence])
    statistics, leader = combined(views, evidence)
    usual = pvalues.min(axis=0) > 0.005
    plain = np.log(np.average(1 / pvalues, axis=0, weights=[1, 2, 5]))
    np.testing.assert_allclose(statistics[1:300][usual], plain[usual], atol=0.15)
    assert leader.name == "2"
    order = rng.permutation(20_000)
    np.testing.assert_allclose(combined(views, evidence[:, order])[0], statistics[order])


def test_third_moments_are_products_of_hermite_polynomials(rng):
    x = rng.normal(size=(50, 3)).astype(np.float32)
    rows, (view,) = Basis(x)(x), smooth.third_moments(3)
    z = np.clip(np.vstack([rows.white[:1], rows.normal]), -2.5, 2.5)
    plain = [
        np.prod([special.eval_hermitenorm(triple.count(k), z[k]) for k in range(4)], axis=0)
        for triple in combinations_with_replacement(range(4), 3)
    ]
    np.testing.assert_allclose(view.features(rows), plain, atol=1e-4)


def test_a_covariance_that_changes_in_each_cluster_leads_its_view(rng):
    side, labels = rng.choice([-1, 1], 1200), np.arange(1200) < 600
    x = rng.normal(size=(1200, 4)) + np.outer(side, [8, 0, 0, 0])
    x[:, 3] = np.where(labels, 0.6 * side * x[:, 1] + 0.8 * x[:, 3], x[:, 3])
    basis = Basis(x := x.astype(np.float32))
    (view,) = (own for own in make_views(x, basis, rng) if own.name == "a cluster's mean or covariance")
    (sums,) = summed([view], basis, of_rows(x, labels), labels[None])
    rows = basis(x)
    features = view.features(rows)[view.groups[[group_evidence(view, sums, 600, 1200).argmax()]].indices]
    assert len(features) == 2 and np.corrcoef(features.sum(axis=0), rows.normal[1] * rows.normal[3])[0, 1] > 0.95


def test_the_study_of_the_views_takes_apart_the_real_statistic(rng):
    reference, sample = rng.normal(size=(2, 80, 3))
    result = ny.glrt(reference, sample, 3, permutations=glrt_views.PERMUTATIONS, group=False)
    statistics = combined(*glrt_views.views_and_evidence(reference, sample, 3))[0]
    np.testing.assert_allclose(statistics, np.r_[result.statistic, result.null], rtol=1e-4)
