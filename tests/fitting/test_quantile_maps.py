import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from neyman.fitting.decorrelation.basis import Shape, fit_basis
from neyman.fitting.decorrelation.quantiles import dependence, fit_quantile_map
from neyman.fitting.decorrelation.scales import standardised
from neyman.fitting.decorrelation.smoother import Smoother
from neyman.learners.task import Task


def smoother_on(protected):
    """The other class is a narrow peak at 1."""
    x = np.r_[protected, np.linspace(0.98, 1.02, 50)].astype(np.float32)[:, None]
    own = np.arange(len(x)) < len(protected)
    task = Task.of(x, ~own, np.ones(len(x)), 0, sources=("mass",))
    return Smoother.of(*fit_basis(task, np.array([0]), own), x[own])


def fitted(values, smoother):
    values = values.astype(np.float32)[:, None]
    return fit_quantile_map(values, np.ones(len(values)), smoother, [standardised(values)]), values


def test_the_smoothers_gain_is_the_exact_evidence_of_a_line(rng):
    design = np.c_[np.ones(60), rng.normal(size=60)]
    y, line = design @ [0.3, 1.0] + rng.normal(size=60), design[:, 1]
    smoother = Smoother(design, np.arange(60), design, [Shape(np.array([[0.0], [1.0]]), 2.0)])
    covariances = [np.eye(60) + 100 + size * np.outer(line, line) for size in (0, *np.logspace(-1, 1, 5))]
    evidence = [stats.multivariate_normal(cov=own).logpdf(y) for own in covariances]
    assert smoother.refit(np.zeros(2), y, np.ones(60)).gain == pytest.approx(max(evidence) - evidence[0] - 2)


def test_a_dependence_is_seldom_found_where_there_is_none(rng):
    smoother = smoother_on(rng.normal(size=1000))
    found = sum(dependence(rng.exponential(size=(1000, 1)), np.ones(1000), smoother) > 0 for _ in range(20))
    assert found <= stats.binom.isf(0.001, 20, 0.15)


@pytest.mark.parametrize("law", ["position and width", "shape", "step at the peak"])
def test_the_map_gives_the_exact_quantiles(law, rng):
    mass, levels = rng.normal(size=20_000), rng.uniform(size=20_000)
    near, smoother = np.abs(mass - 1) < 0.02, smoother_on(mass)
    values = {
        "position and width": np.sin(2 * mass) + np.exp(mass / 3) * stats.gumbel_r.ppf(levels),
        "shape": stats.gamma(np.exp(1 + mass)).ppf(levels),
        "step at the peak": special.ndtri(levels) + near,
    }[law]
    quantile_map, values = fitted(values, smoother)
    errors = special.ndtr(quantile_map(values, smoother.design)[:, 0]) - levels
    assert np.abs(errors).mean() < 0.012 and abs(errors[near].mean()) < 0.07  # unmended, the step leaves 0.26


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_the_map_keeps_the_order_at_each_protected_value(seed):
    rng = np.random.default_rng(seed)
    smoother = smoother_on(mass := rng.normal(size=1500))
    quantile_map, _ = fitted(rng.normal(size=1500) + 4 * (rng.random(1500) < special.expit(2 * mass)), smoother)
    grid = np.linspace(-8, 12, 60, dtype=np.float32)[:, None]
    for row in smoother.design[[mass.argmin(), 0, mass.argmax()]]:
        assert np.diff(quantile_map(grid, np.tile(row, (60, 1)))[:, 0]).min() >= 0
