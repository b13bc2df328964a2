"""Newton's method, against a general-purpose minimiser."""

import numpy as np
import pytest
from scipy import optimize, special

from neyman.numerics.newton import newton


class Logistic:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def scores(self, coefficients):
        return self.x @ coefficients

    def loss(self, scores):
        return np.sum(np.logaddexp(0, scores) - self.y * scores)

    def normal_equations(self, scores):
        chance = special.expit(scores)
        curvature = chance * (1 - chance)
        return self.x.T * curvature @ self.x, self.x.T @ (self.y - chance + curvature * scores)


@pytest.mark.parametrize("lowest", [None, np.array([-np.inf, 0.1, 0.1])])
@pytest.mark.parametrize("start", [0.2, 6.0])
def test_it_finds_the_least_of_a_penalised_likelihood_from_near_or_far(lowest, start, rng):
    x, root, mean = rng.normal(size=(200, 3)), rng.normal(size=(3, 3)), np.array([0.3, 0, -0.2])
    problem, precision = Logistic(x, rng.logistic(size=200) < x @ [1, -1, 0.5]), root @ root.T

    def objective(beta):
        return problem.loss(x @ beta) + (beta - mean) @ precision @ (beta - mean) / 2

    bounds = None if lowest is None else optimize.Bounds(lowest)
    exact = optimize.minimize(objective, np.ones(3), method="L-BFGS-B", bounds=bounds, tol=1e-14)
    found = newton(problem, precision, np.full(3, start), 50, mean=mean, lowest=lowest, least_gain=1e-12)
    np.testing.assert_allclose(found.coefficients, exact.x, atol=1e-5)
    np.testing.assert_allclose(found.scores, x @ exact.x, atol=1e-4)
    np.testing.assert_allclose(
        found.factor @ found.factor.T, problem.normal_equations(x @ exact.x)[0] + precision, 1e-4
    )
    assert found.value == pytest.approx(exact.fun)
    assert lowest is None or found.coefficients[1] == pytest.approx(0.1)
