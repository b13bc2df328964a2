"""The additive model's and the kernel's evidence, against a Gaussian marginal likelihood that is written out."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from neyman.learners.additive import evidence as additive
from neyman.learners.additive.terms import Term
from neyman.learners.kernel.nystroem import evidence
from neyman.learners.linear.logistic import INTERCEPT_VARIANCE
from neyman.learners.task import Task
from neyman.numerics.gaussian_kernel import NUGGET, Landmarks


def marginal(design, variances, target):
    """log p(target), where target = design · coefficients + unit noise."""
    return stats.multivariate_normal(cov=np.eye(len(target)) + design * variances @ design.T).logpdf(target)


def test_each_update_sees_the_exact_evidence_given_the_updates_before_it(rng, monkeypatch):
    sizes, starts = [1, 3, 2, 4], [0.0, 0.5, 0.0, 0.1]
    terms = [
        Term(f"t{k}", (k,), (np.ones((size, 1)),), k % 2, variance=v) for k, (size, v) in enumerate(zip(sizes, starts))
    ]
    design = np.c_[np.ones(40), rng.normal(size=(40, 10)) + rng.normal(size=(40, 1))]
    target = design @ np.r_[0.5, 2, 0.4, -0.4, 0.4, 1, -1, np.zeros(4)] + rng.normal(size=40)
    matching, visits = additive._matching_variance, []

    def exact(own, variance):
        variances = [variance if term is own else term.variance for term in terms]
        return marginal(design, np.r_[INTERCEPT_VARIANCE, np.repeat(variances, sizes)], target)

    def checked(prior, precision, score, negligible):
        (own,) = (term for term in terms if term.size == len(score))
        slow = [exact(own, variance) - exact(own, 0) for variance in additive.VARIANCES[::5]]
        np.testing.assert_allclose(additive.log_evidence(precision, score)[::5], slow, atol=1e-6)
        visits.append(own)
        return matching(prior, precision, score, negligible)

    monkeypatch.setattr(additive, "_matching_variance", checked)
    additive.update_variances(terms, design.T @ design, design.T @ target, sweeps=2)
    assert len(visits) == 8 and terms[0].variance > 0.5 and terms[2].variance > 0.1 and terms[3].variance == 0


def test_the_kernels_evidence_and_its_gradient(rng):
    x, scores = rng.normal(size=(50, 3)).astype(np.float32), rng.normal(0, 0.5, 50)
    task = Task.of(x, rng.logistic(size=50) < 2 * x[:, 0] * x[:, 1], rng.uniform(0.5, 2, 50), 0)
    kernel = Landmarks(np.arange(3), np.array([0.9, 0.6, 0.3]), rng.normal(size=(7, 3)), 1.7)
    slope, curvature = task.derivatives(scores)
    target, root = (slope + curvature * scores) / np.sqrt(curvature), np.sqrt(curvature)

    def slow(logs):
        def similarity(rows):
            return np.exp(
                [[-np.sum(np.exp(2 * logs[:3]) * (row - c) ** 2) / 2 for c in kernel.centres] for row in rows]
            )

        prior = np.exp(logs[3]) * np.linalg.inv(similarity(kernel.centres) + NUGGET * np.eye(7))
        design = root[:, None] * similarity(x) @ np.linalg.cholesky(prior)
        return marginal(design, np.zeros(7), target) - marginal(design, np.ones(7), target)

    logs = np.log(np.r_[kernel.scales, kernel.variance])
    value, gradient, _ = evidence(kernel, x, task, scores)
    assert value == pytest.approx(slow(logs), abs=1e-4)
    np.testing.assert_allclose(gradient, optimize.approx_fprime(logs, slow, 1e-6), atol=1e-3)
    assert evidence(replace(kernel, variance=1e-9), x, task, scores)[0] == pytest.approx(0, abs=1e-5)
