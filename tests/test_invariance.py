"""No procedure's answer depends on how the same samples are held, laid out or measured."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
QUICK = {"effort": "quick"}
FEW = settings(max_examples=2, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])


def samples(seed, rows_in_a_group):
    """H0, H1 and new rows of each; with columns that are continuous, skewed, rounded and counted."""
    rng = np.random.default_rng(seed)

    def sample(shift, units):
        x = np.repeat(rng.normal(shift, 1, (units, 4)), rows_in_a_group, axis=0)
        a, b, c, d = rng.normal(x, 0.3).T
        return pd.DataFrame({"x0": a, "x1": np.exp(b), "x2": c.round(1), "x3": np.abs(2 * d).round()})

    return sample(0, 450), sample(0.3, 450), sample(0, 150), sample(0.3, 40)


def _evaluated(h0, h1, new0, new1):
    report = ny.evaluate(ny.fit(h0, h1, learner="fisher"), new0, new1)
    return report.auc, report.auc_error, report.kl_h1_h0


def _tested(h0, h1, new0, new1):
    test = ny.fit_test(h0, h1, alpha=0.1, **QUICK)
    return test.threshold, test.power


def _summary(result):
    return result.pvalue, np.median(result.null), *result.log_ratio


PROCEDURES = {
    "fit": lambda h0, h1, new0, _: ny.fit(h0, h1).log_ratio(new0),
    "Decorrelated": lambda h0, h1, new0, _: ny.fit(h0, h1, learner=ny.Decorrelated("x0"), **QUICK).log_ratio(new0),
    "evaluate": _evaluated,
    "compare": lambda h0, h1, *_: [row["auc"] for row in ny.compare(h0, h1, learners=["fisher", "boosting"]).rows],
    "fit_test": _tested,
    "reweight": lambda h0, h1, *_: np.log(ny.reweight(h0, h1, **QUICK).weights),
    "glrt": lambda h0, _, new0, __: _summary(ny.glrt(h0, new0, permutations=99)),
    "CalibratedGlrt": lambda h0, _, __, new1: _summary(
        ny.CalibratedGlrt(h0, len(ny.read(new1) if isinstance(new1, str) else new1), permutations=99).test(new1)
    ),
}


def _saved(suffix):
    def save(frame):
        path = f"{len(frame)}_{frame.x0[0]:.9f}.{suffix}"
        getattr(frame, f"to_{suffix}")(path, index=False)
        return path

    return save


EXACT = {
    "array": pd.DataFrame.to_numpy,
    "Polars": pl.from_pandas,
    "Arrow": pa.Table.from_pandas,
    "CSV": _saved("csv"),
    "Parquet": _saved("parquet"),
    "order of columns": lambda frame: frame[["x2", "x0", "x3", "x1"]],
    "float32": lambda frame: frame.astype(np.float32),
    "a constant column": lambda frame: frame.assign(one=1.5)[["one", *frame]],
}


@pytest.mark.parametrize("name", PROCEDURES)
@FEW
@given(seed=st.integers(0, 1000), rows_in_a_group=st.sampled_from([1, 3]))
@pytest.mark.long
def test_the_form_of_a_sample_changes_nothing(name, cli, seed, rows_in_a_group):
    frames = samples(seed, rows_in_a_group)
    expected = PROCEDURES[name](*frames)
    for change, form in EXACT.items():
        np.testing.assert_allclose(PROCEDURES[name](*map(form, frames)), expected, atol=2e-3, err_msg=change)


@pytest.mark.parametrize("name", PROCEDURES)
@FEW
@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.lists(st.integers(-9, 9), min_size=4, max_size=4))
def test_units_change_nothing(name, seed, rows_in_a_group, powers):
    """Another unit rounds each value anew, which may move a row across the edge of a tree's bin."""
    frames = samples(seed, rows_in_a_group)
    expected, found = (PROCEDURES[name](*own) for own in (frames, [one * 10.0 ** np.array(powers) for one in frames]))
    assert np.sqrt(np.mean(np.subtract(found, expected) ** 2)) < 0.01


@FEW
@given(seed=st.integers(0, 1000), rows_in_a_group=st.sampled_from([1, 3]))
@pytest.mark.long
def test_the_commands_give_pythons_numbers(cli, seed, rows_in_a_group):
    h0, h1, new0, new1 = frames = samples(seed, rows_in_a_group)
    files, quick = [_saved("csv")(frame) for frame in frames], ("--effort", "quick")
    for options, learner in (((), None), (("--protect", "x0"), ny.Decorrelated("x0"))):
        cli("fit", *files[:2], *quick, *options, "-o", "m.onnx")
        model = ny.fit(h0, h1, learner=learner, **QUICK)
        cli("score", "m.onnx", files[2], "-o", "s.parquet")
        np.testing.assert_allclose(ny.read("s.parquet")["log_ratio"], model.log_ratio(new0), atol=1e-5)
    assert cli.json("evaluate", "m.onnx", *files[2:])["auc_error"] == ny.evaluate(model, new0, new1).auc_error
    assert cli.json("test", *files[:2], "--alpha", 0.1, *quick)["threshold"] == pytest.approx(_tested(*frames)[0])
    assert cli.json("glrt", files[0], files[2])["statistic"] == ny.glrt(h0, new0).statistic
    calibrated = ny.CalibratedGlrt(h0, len(new1)).test(new1)
    assert cli.json("glrt", files[0], files[3], "--calibrate-once")["statistic"] == calibrated.statistic
    cli("reweight", *files[:2], *quick, "-o", "w.parquet")
    np.testing.assert_allclose(ny.read("w.parquet")["new_weight"], ny.reweight(h0, h1, **QUICK).weights)


@pytest.mark.long
def test_the_command_ranks_learners_as_python_does(cli):
    h0, h1 = (own[:300] for own in samples(0, 3)[:2])
    ranked = cli.json("fit", *map(_saved("csv"), (h0, h1)), "--compare", "--effort", "quick")["ranking"]
    assert [row["auc"] for row in ranked] == [row["auc"] for row in ny.compare(h0, h1, **QUICK).rows]


@pytest.fixture(scope="module")
def answers():
    rng = np.random.default_rng(0)
    h0, h1, new, _ = (own.assign(kind=rng.integers(150, size=len(own)).astype(str) + "k") for own in samples(0, 3))
    new.loc[::7, "x1"], new.loc[::5, "kind"] = np.nan, "unseen"
    result, test = ny.reweight(h0, h1, **QUICK), ny.fit_test(h0, h1, alpha=0.1, **QUICK)
    flat = ny.fit(h0, h1, learner=ny.Decorrelated("x0"), **QUICK)
    model = result.model
    return new, [
        model.log_ratio,
        model.log_ratio_error,
        flat.log_ratio,
        test.pvalue,
        lambda x: ny.apply_weights(model, x),
    ]


@given(rows=st.lists(st.integers(0, 449), min_size=1, max_size=40))
def test_the_other_rows_of_a_batch_change_nothing(answers, rows):
    new, functions = answers
    for answer in functions:
        np.testing.assert_allclose(answer(new.iloc[rows]), answer(new)[rows], atol=1e-4)


def test_earlier_samples_do_not_change_a_calibrated_test():
    h0, _, other, sample = samples(0, 1)
    used, fresh = (ny.CalibratedGlrt(h0, 40, permutations=99) for _ in range(2))
    used.test(other[:40] * 100)
    assert used.test(sample).statistic == fresh.test(sample).statistic
