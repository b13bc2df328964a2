"""What a column is: its role, its type, its categories; and weights that are counts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


@pytest.mark.long
@pytest.mark.filterwarnings("error::neyman.NeymanWarning")
def test_a_common_row_is_part_of_the_law(rng):
    def h0(rows):
        return rng.normal(5, 1, (rows, 3)) * (rng.random((rows, 1)) > 0.6)

    first, second, x = h0(3000), rng.normal(5.8, 1, (3000, 3)), rng.normal(5.4, 1, (3000, 3))
    model = ny.fit(first, second)
    assert np.mean((model.log_ratio(x) - (0.8 * (x - 5.4).sum(axis=1) - np.log(0.4))) ** 2) < 0.03
    assert model.log_ratio(np.zeros((1, 3))) < -4
    weights, zero = ny.reweight(first, second).weights, ~first.any(axis=1)
    assert weights[zero].sum() < 0.01 * weights.sum()
    assert ny.glrt(first, rng.normal(5, 1, (100, 3)), permutations=99).pvalue == 0.01


CELLS = pd.DataFrame({"sex": ["f", "m"] * 3, "age": np.repeat(["young", "middle", "old"], 2)})
COUNTS = np.array([900, 1100, 2500, 2000, 2100, 1400])


def survey(rng, shares, rows=3000):
    return CELLS.iloc[rng.choice(6, rows, p=np.divide(shares, np.sum(shares)))]


@pytest.mark.parametrize("scale", [1, pytest.param(10_000, marks=pytest.mark.long)])
def test_a_survey_is_reweighted_to_a_table_of_counts(scale, rng):
    people = survey(rng, [3, 3, 2, 1, 1, 1])
    result = ny.reweight(people, CELLS.assign(n=scale * COUNTS), None, "n")
    np.testing.assert_allclose(np.bincount(people.index, result.weights) / 3000, COUNTS / 10_000, atol=0.01)
    assert all(verdict.passed for verdict in result.verdicts)


def test_a_table_of_counts_serves_every_procedure(rng):
    table, people = CELLS.assign(n=COUNTS), survey(rng, np.ones(6))
    model = ny.fit(table, people, "n")
    np.testing.assert_allclose(model.log_ratio(CELLS), np.log(10_000 / 6 / COUNTS), atol=0.15)
    assert ny.evaluate(model, table, survey(rng, np.ones(6))).auc_error < 0.01
    assert ny.glrt(table, people, reference_weights="n", permutations=99).pvalue == 0.01
    assert ny.glrt(table, survey(rng, COUNTS), reference_weights="n", permutations=99).pvalue > 0.01
    assert ny.CalibratedGlrt(table, 500, reference_weights="n").test(people[:500]).rejects
    assert ny.fit_test(table, people, alpha=0.15, weights0="n").power > 0.1


def test_a_table_of_shares_is_refused_by_naming_the_option(rng):
    with pytest.raises(ny.NeymanError, match="counts=True"):
        ny.reweight(survey(rng, np.ones(6)), CELLS, None, COUNTS / COUNTS.sum())


@pytest.mark.long
def test_a_float_type_is_no_difference(rng):
    def pair(rows=2000):
        return rng.normal(5, 1, rows).round(1), rng.normal(5, 1, rows).round(1).astype(np.float32)

    h0, h1 = pair()
    for learner in (None, "forest", "boosting"):
        assert ny.evaluate(ny.fit(h0, h1, learner=learner), *pair()).auc < 0.53
    assert ny.reweight(h0, h1).effective_size > 1950
    assert np.median([ny.glrt(*pair(), permutations=99).pvalue for _ in range(5)]) > 0.05
    assert np.median([ny.CalibratedGlrt(h0, 200).test(pair(200)[1]).pvalue for _ in range(5)]) > 0.05


def shops(rng, rows, rare="shop"):
    """350 common categories, and 250 rarer ones with a quarter of the rows; `rare` names those, or drops them."""
    is_rare = (rng.random(rows) < 0.25) & bool(rare)
    names = [f"{rare} {rng.integers(350, 600)}" if own else f"shop {rng.integers(350)}" for own in is_rare]
    return pd.DataFrame({"shop": names, "x": rng.normal(size=rows)}), is_rare


@pytest.mark.long
@pytest.mark.parametrize("rare", [None, "store"], ids=["vanished", "replaced"])
def test_rare_categories_count(rare, rng):
    (before, is_rare), after = shops(rng, 20_000), shops(rng, 20_000, rare)[0]
    assert ny.glrt(before, after[:2000], permutations=199).pvalue == 1 / 200
    assert ny.CalibratedGlrt(before, 2000, permutations=199).test(after[:2000]).pvalue == 1 / 200
    result = ny.reweight(before, after)
    assert result.weights[is_rare].mean() < 0.1
    new, is_rare = shops(rng, 5000)
    for model in (result.model, ny.fit(before, after, learner="boosting"), ny.fit(before, after, learner="network")):
        assert np.median(model.log_ratio(new)[is_rare]) < -2


@pytest.mark.long
def test_many_categories_alone_are_no_difference(rng):
    before, after = shops(rng, 5000)[0], shops(rng, 5000)[0]
    assert np.std(ny.fit(before, after).log_ratio(after)) < 0.05
    assert ny.glrt(before, after, permutations=99).pvalue > 0.01


@pytest.mark.long
@pytest.mark.parametrize("width", [63, 64])
def test_flags_are_no_pixels(width, rng):
    def flags(chance, rows=2000):
        return rng.random((rows, width)) < np.r_[[chance] * 3, [0.3] * (width - 3)]

    model, x = ny.fit(flags(0.3), flags(0.55)), flags(0.4)
    exact = np.where(x[:, :3], np.log(0.55 / 0.3), np.log(0.45 / 0.7)).sum(axis=1)
    assert np.mean((model.log_ratio(x) - exact) ** 2) < 0.03


@pytest.mark.parametrize(
    "usual, changed",
    [
        (0, lambda rng: rng.poisson(50, 100)),
        ("ok", lambda rng: rng.choice(["ok", "fail"], 100)),
        (1.0, lambda _: np.nan),
    ],
    ids=["count", "status", "gap"],
)
def test_a_column_that_was_constant_is_watched(usual, changed, rng):
    def rows(count, errors):
        return pd.DataFrame({"load": rng.normal(size=count), "errors": errors})

    reference = rows(2000, usual)
    calibrated = ny.CalibratedGlrt(reference, 100, permutations=99)
    assert calibrated.test(rows(100, usual)).pvalue > 0.01
    for _ in range(3):
        assert calibrated.test(sample := rows(100, changed(rng))).pvalue == 0.01
    assert ny.glrt(reference, sample, permutations=99).pvalue == 0.01


@pytest.mark.parametrize("name", ["duration", "time"])
def test_a_duration_is_a_feature(name, rng):
    def calls(mean):
        return pd.DataFrame({name: pd.to_timedelta(rng.exponential(mean, 500), "s"), "x": rng.normal(size=500)})

    assert ny.evaluate(ny.fit(calls(1), calls(10)), calls(1), calls(10)).auc > 0.87
    assert ny.glrt(calls(1), calls(10), permutations=99).columns == [name]
    assert ny.reweight(calls(2), calls(1)).effective_size < 450


PROCEDURES = {
    "fit": lambda a, b, w, **more: ny.fit(a, b, w, w, "fisher", **more).columns,
    "describe": lambda a, b, w, **more: ny.describe(a, b, w, w, **more).schema.columns,
    "fit_test": lambda a, b, w, **more: ny.fit_test(a, b, 0.2, weights0=w, learner="fisher", **more).model.columns,
    "reweight": lambda a, b, w, **more: ny.reweight(a, b, w, w, learner="fisher", **more).model.columns,
    "glrt": lambda a, b, w, **more: ny.glrt(a, b, reference_weights=w, **more).comparison.described.schema.columns,
}


@pytest.mark.parametrize("features", PROCEDURES.values(), ids=PROCEDURES)
def test_no_measurement_is_dropped_by_its_name(features, rng):
    def people(name):
        return pd.DataFrame({"x": rng.normal(size=300), name: rng.normal(70, 9, 300), "w": rng.uniform(1, 2, 300)})

    assert features(people("W"), people("W"), "w") == ["x", "W"]
    with pytest.raises(ny.NeymanError, match=r"'weight' may hold.*--weight.*--include.*--exclude"):
        features(people("weight"), people("weight"), None)
    assert features(people("weight"), people("weight"), "w", include="weight") == ["x", "weight"]


@pytest.mark.parametrize("features", PROCEDURES.values(), ids=PROCEDURES)
def test_other_weights_are_no_features_unless_asked_for(features, rng):
    def events():
        others = {name: rng.normal(1, 0.4, 300) for name in ("puWeight", "Generator_weight", "nsig_sw")}
        return pd.DataFrame({"pt": rng.exponential(size=300), "w": rng.uniform(1, 2, 300), **others})

    assert features(events(), events(), "w") == ["pt"]
    assert features(events(), events(), "w", include=["nsig_sw"]) == ["pt", "nsig_sw"]


def test_rare_texts_are_not_stored_and_stored_ones_are_named(rng, tmp_path):
    def mail(first):
        addresses = [f"person{k}@example.org" for k in first + rng.permutation(1000) // 4]
        return pd.DataFrame({"mail": addresses, "plan": rng.choice(["free", "paid"], 1000), "x": rng.normal(size=1000)})

    for options in ({}, {"include": "mail"}):
        h0, h1 = mail(0), mail(250)
        for model in (
            ny.fit(h0, h1, **options),
            ny.reweight(h0, h1, **options).model,
            ny.fit_test(h0, h1, 0.2, **options),
        ):
            model.save(path := Path(tmp_path, "m.onnx"))
            assert b"example.org" not in path.read_bytes().lower() and b"paid" in path.read_bytes()
            assert "stores values of  'plan'\n" in repr(model) + "\n"


def test_a_name_alone_drops_nothing(rng):
    def rows():
        scored, died = rng.poisson(30, 300), rng.integers(2, size=300)
        return {
            "time": rng.choice(["lunch", "dinner"], 300),
            "run": scored,
            "event": died,
            "age": rng.choice(["<38", ">38"], 300),
        }

    assert ny.describe(rows(), rows()).schema.columns == ["time", "run", "event", "age"]


def test_yes_and_no_are_the_same_in_a_text_file_and_in_a_frame(rng, tmp_path):
    first, second = (pd.DataFrame({"x": rng.normal(size=400), "wed": rng.choice(["yes", "no"], 400)}) for _ in range(2))
    first.to_csv(path := tmp_path / "first.csv", index=False)
    assert ny.glrt(path, second, permutations=99).pvalue > 0.01
    model = ny.fit(path, second[second.wed == "yes"], learner="fisher")
    np.testing.assert_allclose(model.log_ratio(first), model.log_ratio(path))


def test_the_tested_samples_own_weights_are_never_ignored(rng):
    table = CELLS.assign(n=COUNTS)
    assert ny.glrt(table, table, reference_weights="n", permutations=99).pvalue > 0.5
    assert ny.glrt(table, CELLS.assign(n=COUNTS[::-1]), reference_weights="n", permutations=99).pvalue == 0.01
    tilted = ({"x": x, "w": np.exp(x)} for x in rng.normal(size=(2, 500)))
    with pytest.raises(ny.NeymanError, match="weights in 'w' too"):
        ny.glrt(*tilted, reference_weights="w")


@pytest.mark.parametrize("effort", ["quick", "normal"])
def test_a_value_never_seen_is_typical(effort, rng):
    kinds, shares = [f"kind {k}" for k in "abcdefghijklmnopqrst"], rng.lognormal(size=20)
    model = ny.fit(*({"kind": rng.choice(kinds, 5000, p=p)} for p in (None, shares / shares.sum())), effort=effort)
    assert np.abs(model.log_ratio({"kind": ["another", ""]})).max() < 0.5


def test_run_numbers_and_scale_factors_are_no_features_in_any_order(rng):
    def events(first):
        numbers = {name: first + rng.integers(20, size=500) for name in ("run", "runNumber", "luminosityBlock")}
        return {
            "x": rng.normal(size=500),
            "w": rng.random(500),
            "scaleFactor_PILEUP": rng.normal(1, 0.1, 500),
            **numbers,
        }

    assert ny.describe(events(297_000), events(297_010), "w", "w").schema.columns == ["x"]


def test_a_table_of_counts_takes_no_holdout(cli):
    CELLS.assign(n=COUNTS).to_csv("cells.csv", index=False)
    assert "whole cells" in cli.error("fit", "cells.csv", "cells.csv", "--weight", "n", "--holdout", 3, "-o", "m.onnx")
