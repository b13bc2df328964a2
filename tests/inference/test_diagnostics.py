import pytest
from scipy import stats

import neyman as ny
from neyman.inference import diagnostics
from neyman.stats.roc import Scored, mean_margin


def failed(report):
    return {verdict.check for verdict in report.verdicts if not verdict.passed}


def test_a_sound_model_passes_every_check(shift_model, rng):
    assert not failed(ny.evaluate(shift_model, rng.normal(0, 1, 5000), rng.normal(1, 1, 5000)))


def test_overtraining_fires_on_5_percent_of_weighted_null_repeats(rng):
    def scored(shift):
        return Scored(rng.normal(shift, 1, 500), rng.lognormal(0, 0.8, 500) * rng.choice([1, -1], 500, p=[0.9, 0.1]))

    fired = sum(
        not diagnostics.overtraining([mean_margin(*scored(s)) for s in (-0.5, 0.5)], scored(-0.5), scored(0.5)).passed
        for _ in range(1000)
    )
    assert stats.binomtest(fired, 1000, 0.05).pvalue > 0.001


def test_overtraining_fires_on_a_memorising_tree(rng):
    def samples():
        return rng.normal(0, 1, (1000, 3)), rng.normal(0.6, 1, (1000, 3))

    assert "overtraining" in failed(ny.evaluate(ny.fit(*samples(), learner=ny.Tree(min_leaf=1, pruning=0)), *samples()))


def test_rows_of_other_laws_fail_calibration_normalisation_and_closure(shift_model, rng):
    assert {"calibration", "mean of r under H0", "closure"} <= failed(
        ny.evaluate(shift_model, rng.normal(0.6, 1, 5000), rng.normal(1, 1, 5000))
    )


def test_closure_names_what_a_linear_model_misses(rng):
    def samples():
        return ({"a": rng.normal(k, 1, 4000), "b": rng.normal(0, 1 + k / 2, 4000)} for k in (0, 1))

    report = ny.evaluate(ny.fit(*samples(), learner="fisher"), *samples())
    (verdict,) = (own for own in report.verdicts if own.check == "closure")
    assert not verdict.passed and "differ in 'b' " in verdict.text and next(iter(report.ranking)) == "a"


@pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
@pytest.mark.parametrize("gap, checks", [(20, {"overlap", "columns"}), (0, {"columns"})], ids=["a leak", "no signal"])
def test_overlap_and_the_ranking_fire(gap, checks, rng):
    def samples():
        return rng.normal(size=(1000, 2)), rng.normal([gap, 0], 1, (1000, 2))

    assert checks <= failed(ny.evaluate(ny.fit(*samples()), *samples()))
