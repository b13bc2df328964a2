import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm

import neyman as ny
from neyman.inference.best_cut import find_best_cut
from neyman.stats.significance import asimov_significance, asimov_slopes

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


def plain_z(s, b):
    return np.sqrt(2 * ((s + b) * np.log(1 + s / b) - s))


@given(st.floats(0.1, 1e3), st.floats(0.1, 1e3), st.floats(0.1, 10))
def test_the_significance_is_that_of_a_count_and_its_control_region(s, b, tau):
    """Li and Ma's (1983) formula, where the background is known from τ·b events."""
    on, off = s + b, tau * b
    exact = 2 * (on * np.log((1 + tau) * on / (on + off)) + off * np.log((1 + tau) * off / (tau * (on + off))))
    assert asimov_significance(s, b, b / tau) == pytest.approx(exact**0.5, rel=1e-4)
    assert asimov_significance(s, b) == pytest.approx(plain_z(s, b), rel=1e-4)
    slopes = [(plain_z(s * (1 + h), b * (1 + k)) - plain_z(s, b)) / 0.01 for h, k in ((0.01, 0), (0, 0.01))]
    assert np.array(asimov_slopes(s, b)) * (s, b) == pytest.approx(slopes, rel=0.02)


def best_of(background, signal, group=False):
    """The rows are their own scores."""
    described = ny.describe(background, signal, group=group)
    return find_best_cut(described, described.features()["x"])


@pytest.mark.long
@pytest.mark.parametrize("kind", ["equal", "signed", "grouped"])
def test_the_yields_at_the_chosen_cut_are_unbiased_and_their_errors_cover(kind):
    rng, misses, sizes, shortfalls = np.random.default_rng(1), [], [], []

    def process(mean, rows, expected):
        weights = rng.lognormal(0, 0.5, rows) * rng.choice([1, -1], rows, p=[0.85, 0.15]) if kind == "signed" else None
        repeats = 4 if kind == "grouped" else 1
        x, event = np.repeat(rng.normal(mean, 1, rows), repeats), np.arange(rows).repeat(repeats) + 10**6 * (mean + 1)
        return ny.Process({"x": x, "event": event}, weights, expected)

    def exact(cut):
        return 20 * norm.sf(cut - 2), 300 * norm.sf(cut) + 700 * norm.sf(cut + 1)

    repeats = 60
    for _ in range(repeats):
        background = {"near": process(0, 6000, 300), "far": process(-1, 6000, 700)}
        best = best_of(background, process(2, 1000, 20), "event" if kind == "grouped" else False)
        s, b = exact(best.cut)
        assert best.background == pytest.approx(best.processes["near"][0] + best.processes["far"][0])
        found, errors = (
            [getattr(best, k + end) for k in ("signal", "background", "significance")] for end in ("", "_error")
        )
        misses.append(np.array(found) - (s, b, plain_z(s, b)))
        sizes.append(errors)
        shortfalls.append(plain_z(s, b) / plain_z(*exact(np.linspace(0, 4))).max())
    low, high = binom.interval(0.999, repeats, 0.683)
    assert all(low <= count <= high for count in (np.abs(misses) < sizes).sum(axis=0))
    assert (np.abs(np.mean(misses, axis=0)) < 3.3 * np.std(misses, axis=0) / repeats**0.5).all()
    assert np.median(shortfalls) > 0.95


def test_a_tail_with_no_background_rows_does_not_win(rng):
    background = ny.Process({"x": rng.normal(size=400)}, expected=1e4)
    best = best_of(background, ny.Process({"x": rng.normal(3, 1, 4000)}, expected=10))
    assert best.cut < 2 and best.background == pytest.approx(1e4 * norm.sf(best.cut), abs=4 * best.background_error)
    assert best_of(ny.Process({"x": rng.normal(size=15)}), ny.Process({"x": rng.normal(size=99)})) is None


def test_rows_that_repeat_an_event_do_not_allow_a_tighter_cut():
    sides = (np.linspace(-1, 1, 200), 0), (np.linspace(1, 3, 200), 200)
    rows = ({"x": x.repeat(20), "event": first + np.arange(200).repeat(20)} for x, first in sides)
    best = best_of(*(ny.Process(own, expected=100) for own in rows), "event")
    assert best.cut == pytest.approx(0.8, abs=0.1)  # which leaves ten of the 100 events that choose


def test_no_cut_is_quoted_without_yields_or_from_training_rows(rng):
    old, new = ([ny.Process(rng.normal(k, 1, 600), expected=50) for k in (0, 1)] for _ in "12")
    model = ny.fit(*old, learner="fisher")
    assert "expected Z" in repr(ny.evaluate(model, *new))
    assert (seen := ny.evaluate(model, *old)).best_cut is None and "none, as these rows trained" in repr(seen)
    assert "are not the yields of processes" in repr(ny.evaluate(model, *(own.rows for own in new)))


def test_the_event_number_is_no_feature_and_the_folds_keep_the_yields(cli, rng):
    for name, shift, first in (("b", 0, 0), ("s", 1, 10**6)):
        rows = {"x": rng.normal(shift, 1, 2000), "number": first + rng.permutation(2000), "w": 0.01}
        pd.DataFrame(rows).to_csv(f"{name}.csv", index=False)
    cli("fit", "b.csv", "s.csv", "--weight", "w", "--event", "number", "--learner", "fisher", "-o", "m.onnx")
    for facts in (cli.json("evaluate", "m.onnx", "b.csv", "s.csv"), ny.evaluate("m.onnx", "b.csv", "s.csv").to_dict()):
        assert [own["passed"] for own in facts["verdicts"] if own["check"] == "closure"] == [True]
        best = facts["best_cut"]
        assert list(facts["ranking"]) == ["x"]
        assert best["signal"] == pytest.approx(20 * norm.sf(best["cut"] - 0.5), abs=4 * best["signal_error"])


@pytest.mark.long
def test_the_higgs_significance_under_a_holdout_is_that_of_all_rows(cli, data):
    files = [data / "cms_h4l" / f"{name}*.root" for name in ("ZZ", "SMHiggs")]
    cli("fit", *files, "--weight", "Weight", "--holdout", 3, "--effort", "quick", "-o", "m.onnx")
    best = cli.json("evaluate", "m.onnx", *files, "--holdout", 3)["best_cut"]
    assert best["significance"] == pytest.approx(2.11, abs=2 * best["significance_error"])
    assert best["significance_error"] < 0.15
