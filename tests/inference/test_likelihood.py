"""The statistical model of an analysis, against pyhf and against exact answers."""

import numpy as np
import pyhf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import neyman as ny
from neyman.inference.analysis.likelihood import Likelihood
from neyman.inference.analysis.profile import Profile


def template(name, yields, relative_error=0.0, **effects):
    kind = "signal" if name == "signal" else "background"
    modifiers = [{"name": f"staterror_{kind}", "type": "staterror", "data": [relative_error * own for own in yields]}]
    modifiers += [{"name": "mu", "type": "normfactor", "data": None}] * (name == "signal")
    for systematic, (high, low, *shape) in effects.items():
        modifiers.append({"name": systematic, "type": "normsys", "data": {"hi": high, "lo": low}})
        modifiers += [
            {"name": systematic, "type": "histosys", "data": dict(zip(("hi_data", "lo_data"), shape))}
        ] * bool(shape)
    return {"name": name, "data": yields, "modifiers": modifiers}


def measured(templates, counts, toys=0):
    likelihood = Likelihood.of(templates)
    return ny.Measurement(templates, Profile(likelihood, likelihood.outcome(np.array(counts, float))), toys, seed=0)


MODEL = [
    template("zz", [90.0, 40.0, 9.0], 0.08, lumi=(1.1, 0.93), scale=(1.02, 0.99, [84, 44, 11], [95, 36, 8])),
    template("top", [20.0, 10.0, -1.0], 0.2, lumi=(1.2, 0.7)),
    template("signal", [1.0, 6.0, 12.0], 0.05, scale=(1.0, 1.0, [0.8, 5, 13.5], [2, 7, 10])),
]


@given(st.floats(0, 3), st.floats(-2.5, 2.5), st.floats(-2.5, 2.5), st.integers(0, 30))
def test_the_likelihood_is_that_of_pyhf_and_its_gradient_is_right(mu, lumi, scale, count):
    result, parameters = measured(MODEL, [120, 50, count]), np.array([mu, lumi, scale])
    likelihood, outcome = result.profile.likelihood, result.profile.outcome
    point, model = likelihood.at(parameters, outcome), pyhf.Model({"channels": [{"name": "c", "samples": MODEL}]})
    shifts = 1 + likelihood.tables.errors[:2] * point.means[5:].reshape(2, 3)
    named = {
        "mu": [mu],
        "lumi": [lumi],
        "scale": [scale],
        "staterror_background": shifts[0],
        "staterror_signal": shifts[1],
    }
    expected = model.expected_actualdata(np.concatenate([named[name] for name in model.config.par_order]))
    np.testing.assert_allclose(point.means[:3], expected, rtol=1e-9)
    np.testing.assert_allclose(point.by_process.sum(axis=0), expected, rtol=1e-9)
    slopes = optimize.approx_fprime(parameters, lambda own: likelihood.at(own, outcome).value, 1e-7)
    np.testing.assert_allclose(point.gradient, slopes, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("counts", [[120, 61, 25], [100, 42, 4]], ids=["an excess", "a deficit"])
def test_pyhf_gives_the_same_results_for_the_workspace(counts):
    result = measured(MODEL, counts)
    workspace = pyhf.Workspace(result.workspace())
    data = workspace.data(model := workspace.model())
    bounds, poi = model.config.suggested_bounds(), model.config.poi_index
    bounds[poi] = result.lowest, bounds[poi][1]
    assert pyhf.infer.mle.fit(data, model, par_bounds=bounds)[poi] == pytest.approx(result.value, rel=0.01)
    assert (result.value < 0) == (counts[2] < 8)
    assert stats.norm.isf(pyhf.infer.hypotest(0, data, model, test_stat="q0")) == pytest.approx(result.z, abs=0.01)
    assert pyhf.infer.hypotest(result.limit(), data, model) == pytest.approx(0.05, rel=0.01)
    for k, limit in enumerate(result.expected_limits()):
        assert pyhf.infer.hypotest(limit, data, model, return_expected_set=True)[1][k] == pytest.approx(0.05, rel=0.02)


def test_many_events_give_the_normal_answers():
    """With a rate of ±1% on 10,000, the variance is twice Poisson's."""
    result = measured([template("b", [1e4], rate=(1.01, 1 / 1.01)), template("signal", [500.0])], [10_500])
    assert result.value == pytest.approx(1, abs=1e-3) and result.error == pytest.approx(20_500**0.5 / 500, rel=0.01)
    assert result.impacts["rate"] == pytest.approx((-0.2, 0.2), abs=0.002)
    assert result.pulls["rate"] == pytest.approx((0, 1), abs=0.01)


@pytest.mark.parametrize("size", [1e6, 1e9])
def test_errors_are_right_for_very_many_events(size):
    result = measured([template("b", [size], rate=(1.05, 1 / 1.05)), template("signal", [size / 5])], [1.2 * size])
    assert result.pulls["rate"] == pytest.approx((0, 1), abs=0.01) and len(result.verdicts) == 1
    assert result.impacts["rate"] == pytest.approx((-0.25, 5 - 5 / 1.05), abs=0.005)


@pytest.mark.parametrize("count", [0, 3, 7, 14])
def test_toys_give_the_exact_answers_for_a_count(count):
    result = measured([template("b", [3.0]), template("signal", [1.0])], [count], toys=4000)
    limit = optimize.brentq(lambda s: stats.poisson.cdf(count, 3 + s) / stats.poisson.cdf(count, 3) - 0.05, 0, 50)
    assert result.uses_toys and result.limit() == pytest.approx(limit, rel=0.06)
    if count > 3:  # the second is 4.5σ
        assert result.z == pytest.approx(stats.norm.isf(stats.poisson.sf(count - 1, 3)), abs=0.06)
    n = np.arange(80)
    for mu in (0.5, 2, 6, 10):  # in the order of Feldman and Cousins
        chances = stats.poisson.pmf(n, 3 + mu)
        ratios = chances / stats.poisson.pmf(n, np.maximum(n, 3))
        assert result.test(mu) == pytest.approx(chances[ratios <= ratios[count]].sum(), abs=0.025)


@pytest.mark.long
def test_toys_reach_a_far_significance_through_a_nuisance():
    """Their asymptotic law is right for many events."""
    model = [template("b", [400.0], rate=(1.1, 1 / 1.1)), template("signal", [100.0])]
    plain, by_toys = measured(model, [650]), measured(model, [650], toys=2000)
    assert plain.z > 4.5 and by_toys.z == pytest.approx(plain.z, abs=0.1)
    assert by_toys.interval() == pytest.approx(plain.interval(), rel=0.04)


@pytest.mark.long
@pytest.mark.parametrize("mu", [0, 0.4, 2])
def test_intervals_cover_near_the_bound_too(mu, rng):
    likelihood = Likelihood.of(MODEL)
    nominal, pvalues = likelihood.outcome(likelihood.background), []
    for _ in range(600):
        parameters = np.r_[mu, rng.normal(size=2)]
        point = likelihood.at(parameters, nominal)
        rates = point.by_process / (1 + likelihood.tables.errors[:2] * point.means[5:].reshape(2, 3))[[0, 0, 1]]
        rates *= (1 + likelihood.tables.errors[:2] * rng.normal(size=(2, 3)))[[0, 0, 1]]
        pvalues.append(measured(MODEL, rng.poisson(rates.sum(axis=0).clip(0))).test(mu))
    for level in (0.68, 0.95):
        low, high = stats.binom.interval(0.999, len(pvalues), level)
        assert low <= np.sum(np.array(pvalues) >= 1 - level) <= high


def test_a_poor_fit_is_told_so():
    assert all(own.passed for own in measured(MODEL, [110, 56, 20]).verdicts)
    assert not any(own.passed for own in measured(MODEL, [300, 20, 20]).verdicts)
    few = [template("b", [3.0, 2.0, 0.5]), template("signal", [0.0, 0.0, 1.0])]
    assert measured(few, [0, 11, 1]).goodness_of_fit < 0.01 < measured(few, [2, 3, 1]).goodness_of_fit
