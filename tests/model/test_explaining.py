"""Each column's share of a log-ratio."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neyman as ny
from neyman.model.shapley import Shapley

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


def sample(rng, shift, rows=3000):
    kinds = rng.choice(["e", "μ"], rows, p=[0.5 + 0.3 * shift, 0.5 - 0.3 * shift])
    gappy = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))
    return {"kind": kinds, "x": rng.normal(shift, 1, rows), "idle": gappy, "event": np.arange(rows) + rows * shift}


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    return ny.fit(sample(rng, 0), sample(rng, 1), effort="quick")


def test_independent_columns_get_their_own_log_ratios(model, rng):
    rows = sample(rng, 0, 200)
    kind, x, idle = model.explain(rows).T
    assert np.median(np.abs(x - (rows["x"] - 0.5))) < 0.1 and np.abs(idle).max() < 0.1
    np.testing.assert_allclose(kind, np.log(np.where(rows["kind"] == "e", 0.8, 0.2) / 0.5), atol=0.15)


@given(st.sampled_from(["e", "μ", "new", ""]), st.floats(allow_infinity=False), st.floats(-9, 9))
def test_the_shares_sum_to_the_log_ratio(model, kind, x, idle):
    row = {"kind": [kind], "x": [x], "idle": [idle]}
    assert model.explain(row).sum() == pytest.approx(model.log_ratio(row)[0], abs=1e-4)


def test_a_rows_shares_do_not_depend_on_the_other_rows(model, rng):
    rows = pd.DataFrame(sample(rng, 1, 30))
    np.testing.assert_allclose(model.explain(rows)[7], model.explain(rows[7:8])[0], atol=1e-5)
    assert model.explain(rows[:0]).shape == (0, 3)


def test_pairs_of_columns_get_the_shapley_value_of_all_orders(rng):
    def score(x, _):
        return x[:, 0] * x[:, 1] + np.sin(x[:, 2]) * x[:, 0] + x[:, 3] ** 2

    (row,), (start,), slow = *rng.normal(size=(2, 1, 4)), np.zeros(4)
    for order in map(list, permutations(range(4))):
        slow[order] += (
            np.diff(score(np.array([np.where(np.isin(range(4), order[:k]), row, start) for k in range(5)]), None)) / 24
        )
    no_text = np.empty((1, 0), object)
    shares = Shapley(score, (start[None], no_text), (start[None], no_text), np.arange(4)).shares((row[None], no_text))[
        0
    ]
    np.testing.assert_allclose(shares, slow + score(start[None], None) / 4)


def test_a_background_of_one_row_credits_no_idle_column(model, rng):
    rows = pd.DataFrame(sample(rng, 1, 30))
    assert np.abs(model.explain(rows, rows[:1])[:, 2]).max() < 0.1


def test_an_event_number_has_no_share(rng):
    folded = ny.fit(sample(rng, 0, 500), sample(rng, 1, 500), learner="fisher", event="event", folds=2)
    shares = folded.explain(rows := sample(rng, 0, 20))
    np.testing.assert_allclose(shares.sum(axis=1), folded.log_ratio(rows), atol=1e-5)
    assert not shares[:, -1].any()


def test_the_typical_values_are_no_rows_values(rng):
    h0, h1 = rng.normal(size=(2, 60, 3)).astype(np.float32)
    typical = list(ny.fit(h0, h1, learner="fisher").summary["typical"].values())
    assert np.shape(typical) == (3, 16) and not np.isin(typical, [h0, h1]).any()


def test_a_model_of_an_earlier_format_needs_a_background():
    path = Path(__file__).parents[1] / "formats/1_model.onnx"
    old, rows = ny.load(path), json.loads(path.with_suffix(".json").read_text("utf-8"))["rows"]
    with pytest.raises(ny.NeymanError, match="background"):
        old.explain(rows)
    np.testing.assert_allclose(old.explain(rows, rows).sum(axis=1), old.log_ratio(rows), atol=1e-4)


def test_the_command_writes_the_shares(model, cli, rng):
    model.save("m.onnx")
    pd.DataFrame(sample(rng, 0, 20)).to_csv("rows.csv", index=False)
    cli("score", "m.onnx", "rows.csv", "--explain", "-o", "out.csv")
    written = pd.read_csv("out.csv")
    np.testing.assert_allclose(written[["share_kind", "share_x", "share_idle"]], model.explain("rows.csv"), atol=1e-5)
