import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from neyman.stats.bumps import tight_cuts, worst_bump
from neyman.stats.units import ROWS, Units

PEAK = (400 + 4 * stats.norm.ppf(np.linspace(0.001, 0.999, 500)), np.ones(500))


def test_case_66_a_bump_that_only_a_tight_cut_makes_is_found(rng):
    """Under the peak 4% of the rows pass the cut at 1%, while the median is where it is elsewhere."""
    mass, scores = 100 + rng.exponential(100, 100_000), rng.normal(size=100_000)
    scores[np.abs(mass - 400) < 8] *= stats.norm.isf(0.01) / stats.norm.isf(0.04)
    bump = worst_bump(mass, np.ones(len(mass)), scores, PEAK)
    assert bump.is_fault and bump.mean < 0.02 and bump.window[0] < 400 < bump.window[1] < 410
    inside = (mass >= bump.window[0]) & (mass <= bump.window[1])
    assert bump.efficiency == pytest.approx(np.mean(scores[inside] > bump.cut))
    assert bump.error == pytest.approx(np.sqrt(bump.efficiency / inside.sum()), rel=0.02)


@pytest.mark.parametrize("kind", ["plain", "lognormal", "signed", "repeated"])
def test_a_flat_score_is_rarely_faulted(kind, rng):
    faults, rows, units = 0, 3000, Units(np.arange(3000) // 5) if kind == "repeated" else ROWS
    for _ in range(20):
        mass, scores = 300 + rng.exponential(100, rows), rng.normal(size=rows)
        if kind == "repeated":
            mass, scores = mass[units.ids], scores[units.ids]
        weights = {"lognormal": rng.lognormal(0, 1, rows), "signed": rng.choice([-1.0, 1, 1, 1], rows)}
        faults += worst_bump(mass, weights.get(kind, np.ones(rows)), scores, PEAK, units).is_fault
    assert faults <= stats.binom.isf(0.001, 20, 0.02)


def test_a_significant_tilt_of_a_few_percent_is_no_fault(rng):
    side = rng.random(200_000) < 0.5
    passed = rng.random(200_000) < np.where(side, 0.42, 0.38)
    bump = worst_bump(side * 1.0, np.ones(200_000), passed * 1.0, (np.ones(3), np.ones(3)))
    assert bump.pvalue < 1e-6 and not bump.is_fault


@pytest.mark.parametrize("values", [np.array(["b", *"cdefghijk"], object), np.r_[np.nan, 1:10]])
def test_a_text_and_missing_values_have_windows(values, rng):
    kind = rng.integers(10, size=3000)
    bump = worst_bump(values[kind], np.ones(3000), rng.normal(size=3000) + 2 * (kind == 0), (values[:2], np.ones(2)))
    assert bump.is_fault and (bump.window == "b" or np.isnan(bump.window[0]))


def test_the_cuts_go_as_far_as_the_rows_can_show():
    assert list(tight_cuts(np.arange(20_000.0), np.ones(20_000)).values()) == pytest.approx([0.5, 0.1, 0.01, 0.001])
    assert list(tight_cuts(np.repeat([0.0, 1], [30, 70]), np.ones(100)).values()) == [0.7]
    assert worst_bump(np.arange(100.0), np.ones(100), np.zeros(100), PEAK) is None


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(1e-6, 1e6))
def test_neither_the_order_of_the_rows_nor_the_unit_of_weight_matters(seed, unit):
    rng = np.random.default_rng(seed)
    (mass, scores), weights, order = rng.normal(400, 9, (2, 500)), rng.normal(1, 1, 500), rng.permutation(500)
    first = worst_bump(mass, weights, scores, PEAK)
    assert worst_bump(mass[order], unit * weights[order], scores[order], PEAK).z == pytest.approx(first.z)
