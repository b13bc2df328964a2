import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neyman as ny
from neyman.losses import as_loss

ARCTAN = ny.Loss.design(omega=np.arctan, rho=lambda z: -1.0)
NAMED = ["cross_entropy", "mean_square", "power(0.5)", "power(-1)", "power(-2)", "exponential", "exponential(0)"]
RATIO_LOSSES = [*map(as_loss, [*NAMED, "exponential(1)"]), ARCTAN]
GRID = np.linspace(-1, 2, 31)


@pytest.mark.parametrize("loss", RATIO_LOSSES, ids=repr)
@given(log_r=st.floats(-3, 3))
def test_pointwise_risk_is_least_at_the_log_ratio(loss, log_r):
    s = np.linspace(-6, 6, 2401)
    for version in (loss, loss.tempered()):
        phi, psi = version.values(s)
        assert s[np.argmin(phi + np.exp(log_r) * psi)] == pytest.approx(log_r, abs=0.03)


@pytest.mark.parametrize(
    "loss", [*RATIO_LOSSES, ny.Loss.hinge(), ny.Loss.linear(), ny.Loss.power(0.5).with_authors_output()], ids=repr
)
def test_slopes_are_the_derivatives_of_the_values(loss):
    s, step = np.array([-1.7, -0.4, 0.3, 0.8, 1.6]), 0.025
    numeric = (np.array(loss.values(s + step)) - loss.values(s - step)) / (2 * step)
    np.testing.assert_allclose(loss.slopes(s), numeric, rtol=0.01, atol=1e-9)


def test_the_formulas_of_the_table():
    s = np.array([-1.0, 0.0, 0.7])
    r = np.exp(s)
    exact = {
        "mean_square": (r**2 / 2, -r),
        "power(-1)": (r, -np.log(r)),
        "power(-2)": (np.log(r), 1 / r),
        "exponential": (2 * np.exp(s / 2), 2 * np.exp(-s / 2)),
        "cross_entropy": (-np.log(1 - r / (1 + r)), -np.log(r / (1 + r))),
    }
    for name, pair in exact.items():
        np.testing.assert_allclose(np.diff(as_loss(name).values(s)), np.diff(pair))


def test_designing_cross_entropy_gives_cross_entropy():
    designed, s = ny.Loss.design(lambda r: r / (1 + r), lambda z: -1 / z), np.linspace(-5, 5, 11)
    np.testing.assert_allclose(designed.slopes(s), 2 * np.array(ny.Loss.cross_entropy().slopes(s)), rtol=1e-3)


@pytest.mark.parametrize("omega", [lambda r: -r, math.sin, lambda r: 1.0, lambda r: (r - 1) ** 2, lambda r: min(r, 1)])
def test_an_omega_that_does_not_increase_is_refused(omega):
    with pytest.raises(ny.NeymanError, match="omega must be strictly increasing"):
        ny.Loss.design(omega, lambda z: -1)


@pytest.mark.parametrize("rho", [lambda z: 1, lambda z: 0, lambda z: z - 50])
def test_a_rho_that_is_not_negative_is_refused(rho):
    with pytest.raises(ny.NeymanError, match="rho must be negative"):
        ny.Loss.design(lambda r: r, rho)


def test_functions_that_saturate_in_floating_point_are_accepted():
    phi, psi = ny.Loss.design(math.tanh, lambda z: -math.exp(-z)).slopes(np.array([-14.0, 0.0, 14.0]))
    np.testing.assert_allclose(np.log(-phi / psi), [-14, 0, 14], atol=1e-6)


@pytest.mark.parametrize("loss", RATIO_LOSSES, ids=repr)
@pytest.mark.long
def test_a_fit_converges_to_the_true_log_ratio(loss, rng):
    def error(rows):
        model = ny.fit(rng.normal(0, 1, rows), rng.normal(1, 1, rows), learner=ny.Network((20,), loss=loss))
        return np.sqrt(np.mean((model.log_ratio(GRID) - (GRID - 0.5)) ** 2))

    many = error(100_000)
    assert many < 0.06
    assert many < np.mean([error(200) for _ in range(3)]) / 2


@pytest.mark.parametrize("loss", ["hinge", "linear"])
def test_a_fit_converges_to_the_sign(loss, rng):
    model = ny.fit(rng.normal(0, 1, 50_000), rng.normal(1, 1, 50_000), learner=ny.Network((20,), loss=loss))
    x = GRID[np.abs(GRID - 0.5) > 0.15]
    for output in (model.raw_score(x), model.log_ratio(x)):
        np.testing.assert_array_equal(np.sign(output), np.sign(x - 0.5))
    assert "calibrated" in repr(model)
