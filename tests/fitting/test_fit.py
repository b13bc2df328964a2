import numpy as np
import pandas as pd
import polars as pl
import pytest

import neyman as ny

GRID = np.linspace(-1, 2, 13)
SMALL = ny.Network((20,))


def test_a_shift_gives_its_line_and_swapping_negates_it(shift_model, rng):
    swapped = ny.fit(rng.normal(1, 1, 10_000), rng.normal(0, 1, 10_000))
    np.testing.assert_allclose(shift_model.log_ratio(GRID), GRID - 0.5, atol=0.12)
    np.testing.assert_allclose(swapped.log_ratio(GRID), 0.5 - GRID, atol=0.12)


def test_ratio_and_posterior_follow_from_the_log_ratio(shift_model):
    r = np.exp(shift_model.log_ratio(GRID))
    np.testing.assert_allclose(shift_model.ratio(GRID), r)
    np.testing.assert_allclose(shift_model.posterior(GRID, prior=0.1), 0.1 * r / (0.1 * r + 0.9))


def test_class_sizes_and_weight_totals_leave_no_offset(rng):
    model = ny.fit(rng.normal(0, 1, 30_000), rng.normal(1, 1, 2000), weights1=np.full(2000, 1e-9))
    np.testing.assert_allclose(model.log_ratio(GRID), GRID - 0.5, atol=0.2)


def test_scores_stay_finite_far_out_and_for_separable_rows(shift_model, rng):
    far = [-1e300, -20, 20, 1e300, np.nan]
    assert np.isfinite(shift_model.log_ratio(far)).all()
    separable = ny.fit(rng.uniform(0, 1, 100), rng.uniform(2, 3, 100))
    assert np.isfinite(separable.log_ratio(far)).all()
    low, high = separable.log_ratio([0.5, 2.5])
    assert low < -2 < 2 < high


@pytest.mark.parametrize("origin, unit", [(1e9, 1.0), (0.0, 1e-40), (0.0, 1e200)])
def test_units_do_not_matter(origin, unit, rng):
    model = ny.fit(origin + unit * rng.normal(0, 1, 5000), origin + unit * rng.normal(1, 1, 5000), learner=SMALL)
    np.testing.assert_allclose(model.log_ratio(origin + unit * GRID), GRID - 0.5, atol=0.25)


def test_a_rows_score_does_not_depend_on_its_company(shift_model, rng):
    x = rng.normal(size=10_000)
    np.testing.assert_allclose(
        shift_model.log_ratio(x)[-3:], [shift_model.log_ratio([v])[0] for v in x[-3:]], atol=1e-5
    )


def odd_frame(rng, shift, rows=2000):
    return pd.DataFrame({"jet pt[0]": rng.normal(shift, 1, rows), "Δφ": rng.normal(size=rows), "<b>": rng.random(rows)})


def test_columns_are_matched_by_name(rng, tmp_path):
    model, new = (
        ny.fit(odd_frame(rng, 0), pl.DataFrame(odd_frame(rng, 1).to_dict("list")), learner=SMALL),
        odd_frame(rng, 0),
    )
    expected = model.log_ratio(new)
    shuffled = new[["<b>", "Δφ", "jet pt[0]"]].assign(extra="text")
    np.testing.assert_array_equal(model.log_ratio(shuffled), expected)
    np.testing.assert_array_equal(model.log_ratio(new.rename(columns=str.upper)), expected)
    np.testing.assert_array_equal(model.log_ratio(new.to_numpy()), expected)
    with pytest.raises(ny.NeymanError, match="lacks the column 'Δφ'"):
        model.log_ratio(new.drop(columns="Δφ"))
    ny.evaluate(model, new, odd_frame(rng, 1)).save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page and "<b>" not in page and "Δφ" in page


def test_constant_duplicated_and_text_columns(rng):
    def sample(shift, red):
        x = rng.normal(shift, 1, 8000)
        colour = rng.choice(["red", "blue"], 8000, p=[red, 1 - red])
        return {"x": x, "again": x, "constant": np.full(8000, 3.0), "colour": colour}

    model = ny.fit(sample(0, 0.2), sample(1, 0.6))
    new = {"x": [0.5] * 3, "again": [0.5] * 3, "constant": [3, 9, 3], "colour": ["red", "BLUE", "green"]}
    with pytest.warns(ny.NeymanWarning, match="did not see.*: 'green'"):
        red, blue, unseen = model.log_ratio(new)
    assert (red, blue) == pytest.approx((np.log(3), np.log(0.5)), abs=0.15)
    assert np.isfinite(unseen)


@pytest.mark.filterwarnings("ignore:Column .* has values")
def test_what_never_varied_in_training_does_not_count_later(rng):
    h0, h1 = ({"x": rng.normal(k, 1, 500), "gap": np.full(500, np.nan), "tag": ["a"] * 500} for k in (0, 1))
    model = ny.fit(h0, h1, columns=["x", "gap", "tag"])
    usual, new = model.log_ratio({"x": [1, 1], "gap": [np.nan, 7], "tag": ["a", "b"]})
    assert new == pytest.approx(usual, abs=0.3)


def test_bookkeeping_columns_are_not_features_unless_asked_for(rng):
    def sample(shift, kind):
        times = pd.date_range("2020-01-01", periods=500, freq="s")
        return pd.DataFrame({"x": rng.normal(shift, 1, 500), "evtWeight": rng.random(500), "at": times, "kind": kind})

    with pytest.warns(ny.NeymanWarning, match="not a feature"):
        assert ny.fit(sample(0, "b"), sample(1, "s"), learner=SMALL).columns == ["x"]
    assert ny.fit(sample(0, "b"), sample(1, "s"), learner=SMALL, columns=["evtweight", "x"]).columns == [
        "evtWeight",
        "x",
    ]


GOOD = np.arange(40.0).reshape(20, 2)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ((GOOD[:0], GOOD), "H0 sample is empty"),
        ((GOOD, []), "H1 sample is empty"),
        ((GOOD, GOOD[:, :1]), "H0 has 2 columns, but H1 has 1"),
        (({"a": GOOD[:, 0]}, {"b": GOOD[:, 0]}), "H1 lacks the column 'a'"),
        ((GOOD, GOOD[:2]), "H1 has 2 "),
        ((GOOD, GOOD, np.ones(3)), "20 rows, but its weights"),
        ((GOOD, GOOD, np.zeros(20)), "total must be positive"),
        ((GOOD, GOOD, "w"), "no column 'w'"),
        (([[1, 2], [3]], GOOD), "differ in length"),
        ((None, GOOD), "must be an array"),
        (("absent.csv", GOOD), "No file matches"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        ny.fit(*arguments)


def test_scoring_with_the_wrong_number_of_columns_is_refused(shift_model):
    with pytest.raises(ny.NeymanError, match="2 columns, but 1 are needed"):
        shift_model.log_ratio(GOOD)


@pytest.mark.parametrize(
    "labels, signal, h1",
    [(["s", "b"], None, "s"), (["Signal ", "zz"], None, "signal"), ([10, 9], None, "10"), (["g", "h"], "G", "g")],
)
def test_which_label_is_h1(labels, signal, h1):
    assert ny.split_by_label({"x": [1, 2], "y": labels}, "y", signal=signal)[1].label == h1


@pytest.mark.parametrize("labels, cause", [("aaa", "only one class"), ("abc", "3 values"), (["a", "", "b"], "row 1")])
def test_labels_must_make_two_classes(labels, cause):
    with pytest.raises(ny.NeymanError, match=cause):
        ny.split_by_label({"x": [1, 2, 3], "y": list(labels)}, "y")


def test_a_class_that_holding_out_has_emptied_is_named(rng):
    with pytest.raises(ny.NeymanError, match="H1 has 0 sample rows"):
        ny.fit_test(rng.normal(size=(400, 2)), np.zeros((1, 2)), alpha=0.2, learner="fisher")
