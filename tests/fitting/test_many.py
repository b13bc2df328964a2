"""Many hypotheses, against exact answers."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

import neyman as ny
from neyman.data.describing.choices import Choices
from neyman.io.described import Inputs, read_described
from neyman.learners.linear.score_sums import Pool
from neyman.learners.task import Task

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
MEANS = {"higgs": (1, 0), "zz": (0, 0), "top": (0, 1)}
DIRECT = {
    "stack": ny.Stack("quick"),
    "fisher": "fisher",
    "quadratic": "quadratic",
    "mixture": ny.GaussianMixture(1),
    "network": ny.Network(8),
    "tree": "tree",
    "forest": ny.Forest(25, min_leaf=40),
    "adaboost": ny.AdaBoost(20),
    "boosting": ny.Boosting(leaves=4, learning_rate=0.2),
}
ADAPTED = {"kernel": ny.Kernel(landmarks=20), "wrapped": LogisticRegression()}


def drawn(rng, sizes=(1500, 3000, 800)):
    return {name: rng.normal(mean, 1, (size, 2)) for (name, mean), size in zip(MEANS.items(), sizes)}


def exact(x):
    logs = np.transpose([stats.multivariate_normal(mean).logpdf(x) for mean in MEANS.values()])
    return special.log_softmax(logs, axis=1) + np.log(3)


@pytest.fixture(scope="module")
def model():
    return ny.fit_many(drawn(np.random.default_rng(1), (8000, 8000, 8000)), learner="fisher")


@pytest.mark.parametrize("name", DIRECT | ADAPTED)
def test_each_learner_finds_the_densities_whatever_the_sizes(name, rng, tmp_path):
    fitted, x = ny.fit_many(drawn(rng), learner=(DIRECT | ADAPTED)[name]), rng.normal(0.3, 1, (1000, 2))
    miss = fitted.log_densities(x) - exact(x)
    assert np.abs(np.median(miss, axis=0)).max() < 0.12
    assert np.median(np.abs(miss)) < (0.2 if name in ("tree", "forest", "adaboost") else 0.1)
    fitted.save(tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    np.testing.assert_array_equal(ny.load(tmp_path / "m.onnx").log_densities(x), fitted.log_densities(x))


@pytest.mark.long
def test_the_default_learns_sectors_that_no_normal_law_can(rng):
    x = rng.normal(size=(6000, 2))
    labels = (np.arctan2(*x.T) * 4.5 / np.pi % 3).astype(int)
    fitted = ny.fit_many({k: x[:4000][labels[:4000] == k] for k in range(3)})
    assert np.mean(fitted.posterior(x[4000:]).argmax(axis=1) == labels[4000:]) > 0.96


def test_equal_laws_give_equal_densities(rng):
    fitted = ny.fit_many({name: rng.normal(size=(250, 3)) for name in "abc"})
    assert np.abs(fitted.log_densities(rng.normal(size=(200, 3)))).max() < 0.1


def test_ratios_agree_with_each_other_and_with_posteriors(model, rng):
    x = rng.normal(size=(50, 2))
    direct = model.log_ratio(x, "higgs", "top")
    np.testing.assert_allclose(direct, model.log_ratio(x, "higgs", "zz") + model.log_ratio(x, "ZZ", "top"), atol=1e-12)
    np.testing.assert_allclose(direct, x[:, 0] - x[:, 1], atol=0.15)
    posterior = model.posterior(x, prior={"top": 30, "zz": 60, "higgs": 10})
    np.testing.assert_allclose(posterior, special.softmax(exact(x) + np.log([0.1, 0.6, 0.3]), axis=1), atol=0.02)
    np.testing.assert_array_equal(posterior, model.posterior(x, pd.Series({"top": 30, "zz": 60, "higgs": 10})))
    assert not model.posterior([[1e9, 0]], prior=[0, 1, 1])[0, 0]


def test_onnx_runtime_alone_gives_the_same(model, rng, tmp_path):
    model.save(tmp_path / "m.onnx")
    session, x = onnxruntime.InferenceSession(tmp_path / "m.onnx"), rng.normal(size=(9, 2))
    record = json.loads(session.get_modelmeta().custom_metadata_map["neyman"])
    assert (record["kind"], record["summary"]["hypotheses"]) == ("many", list(MEANS))
    np.testing.assert_array_equal(session.run(["log_densities"], {"x": x})[0], model.log_densities(x))


def test_two_hypotheses_give_the_ratio_of_fit(rng):
    h0, h1, x = rng.normal([[0], [1], [0.5]], 1, (3, 500))
    many = ny.fit_many({"b": h0, "s": h1}, learner="fisher").log_ratio(x, "s", "b")
    np.testing.assert_allclose(many, ny.fit(h0, h1, learner="fisher").log_ratio(x), atol=1e-5)


def test_negative_weights_take_a_background_away(rng):
    samples, x = drawn(rng, (3000, 3000, 3000)), rng.normal(0.3, 1, (500, 2))
    samples["top"] = np.r_[samples["top"], rng.normal(size=(3000, 2))]
    signed = {"top": np.r_[np.ones(4500), -np.ones(1500)] * 7}
    fitted = ny.fit_many(samples, signed, learner="fisher", effort="quick")
    assert np.median(np.abs(fitted.log_ratio(x, "top", "zz") - (x[:, 1] - 0.5))) < 0.1


@pytest.mark.parametrize("given", ["column", "arrays"])
def test_subjects_are_not_learned_by_heart(given, rng):
    subjects = {name: np.repeat(40 * k + np.arange(40), 10) for k, name in enumerate("abc")}
    centres = rng.normal(size=(120, 4))
    samples = {
        name: pd.DataFrame(centres[own] + rng.normal(0, 0.05, (400, 4))).add_prefix("v")
        for name, own in subjects.items()
    }
    if given == "column":
        samples = {name: own.assign(who=subjects[name]) for name, own in samples.items()}
    fitted = ny.fit_many(samples, learner=ny.Forest(25), group="who" if given == "column" else subjects)
    assert fitted.summary["held_out_of_many"]["accuracy"] < 0.5
    assert [own["units"] for own in fitted.summary["samples"]] == [40, 40, 40]


def test_rows_that_samples_share_are_one_unit_though_another_lies_between(rng):
    shared, other = rng.normal(size=(2, 300, 3))
    ids = read_described(Inputs([shared, other, shared], [None] * 3, "abc"), Choices()).units.ids
    assert np.array_equal(ids[:300], ids[600:]) and len(set(ids)) == 600


def test_small_changes_of_the_weights_on_the_same_rows_are_learned(rng):
    x, other = rng.normal(size=(2, 1000, 2))
    weights = {"up": np.exp(0.02 * x[:, 0]), "down": np.exp(-0.02 * x[:, 0])}
    fitted = ny.fit_many({"nominal": x, "other": other + 1, "up": x, "down": x}, weights, effort="quick")
    np.testing.assert_allclose(fitted.log_ratio([[-1, 0], [1, 0]], "up", "down"), [-0.04, 0.04], atol=0.005)


def test_a_holdout_keeps_shared_rows_together_in_any_order(cli, rng):
    rows = pd.DataFrame(rng.normal(size=(600, 2)), columns=["u", "v"])
    for name, own in {"a": rows, "b": rows[rows["u"] > -1], "c": rows[::-1]}.items():
        own.to_csv(f"{name}.csv", index=False)
    files = ["a=a.csv", "b=b.csv", "c=c.csv", "--holdout", 3]
    cli("fit", *files, "--learner", "fisher", "-o", "m.onnx")
    assert not cli.json("evaluate", "m.onnx", *files)["notes"]


def test_a_column_that_separates_one_class_is_named(rng):
    samples = {name: {"x": rng.normal(size=99), "z": rng.normal(far, 1, 99)} for name, far in zip("abc", (0, 0, 99))}
    with pytest.warns(ny.NeymanWarning, match="'z' alone separates a class"):
        ny.fit_many(samples, learner="fisher")


def test_a_column_that_gives_the_class_away_is_no_feature_but_one_that_varies_in_some_class_is(rng):
    def sample(tag, spread):
        return {"x": rng.normal(size=200), "tag": np.full(200, tag), "jets": tag + spread * rng.poisson(2, 200)}

    fitted = ny.fit_many({"a": sample(1, 0), "b": sample(2, 0), "c": sample(3, 1)}, learner="fisher")
    assert fitted.columns == ["x", "jets"]


def test_the_evaluation_has_the_exact_figures(model, rng, tmp_path):
    samples = drawn(rng, (4000, 9000, 6000))
    report = ny.evaluate(model, dict(reversed(samples.items())))
    for (first, second), (auc, error) in report.pairs.items():
        distance = np.linalg.norm(np.subtract(MEANS[first], MEANS[second]))
        assert abs(auc - stats.norm.cdf(distance / 2**0.5)) < 3.5 * error < 0.02
        assert np.trapezoid(*report.roc(first, second)[::-1]) == pytest.approx(auc)
    assert report.confusion[1, 1] == pytest.approx(stats.norm.cdf(0.5) ** 2, abs=0.02)
    np.testing.assert_allclose(report.confusion.sum(axis=1), 1)
    assert report.accuracy == pytest.approx(np.trace(report.confusion) / 3) and not report.notes


def test_the_commands_take_a_label_of_several_values_or_named_files(cli, rng):
    frames = {name: pd.DataFrame(rows, columns=["u", "v"]) for name, rows in drawn(rng).items()}
    pd.concat(own.assign(process=name.title()) for name, own in frames.items()).to_csv("all.csv", index=False)
    for name, own in frames.items():
        own.to_csv(f"{name}.csv", index=False)
    named, fast = [f"{name}={name}.csv" for name in MEANS], ("--learner", "fisher", "--holdout", 3)
    cli("fit", "all.csv", "--label", "process", "-o", "labelled.onnx", *fast)
    cli("fit", *named, "-o", "named.onnx", *fast)
    assert ny.load("labelled.onnx").hypotheses == sorted(MEANS)
    by_label = cli.json("evaluate", "named.onnx", "all.csv", "--label", "process", "--holdout", 3)
    by_name = cli.json("evaluate", "labelled.onnx", *named, "--holdout", 3)
    assert by_label["hypotheses"] == list(MEANS) and by_label["accuracy"] == pytest.approx(
        by_name["accuracy"], abs=0.04
    )
    cli("score", "named.onnx", "zz.csv", "--prior", "1,6,3", "-o", "scores.csv")
    written = pd.read_csv("scores.csv")[[f"posterior_{name}" for name in MEANS]]
    np.testing.assert_allclose(written, ny.load("named.onnx").posterior(frames["zz"], [1, 6, 3]), atol=1e-6)
    assert "two" in cli.error("test", "named.onnx", "zz.csv", "top.csv")


@pytest.mark.long
def test_the_page_has_the_matrix_and_each_hypothesis_curves(model, rng, tmp_path):
    ny.evaluate(model, drawn(rng)).save(tmp_path / "many.html")
    page = (tmp_path / "many.html").read_text()
    assert "Confusion matrix" in page and all(f"ROC curves of {name}" in page for name in MEANS)


def test_paths_with_an_equals_sign_stay_paths(cli, rng):
    for year in (1, 2):
        Path(f"year={year}").mkdir()
        np.save(f"year={year}/x.npy", rng.normal(year, 1, 200))
    cli("fit", "year=1/x.npy", "year=2/x.npy", "--learner", "fisher", "-o", "m.onnx")
    assert isinstance(ny.load("m.onnx"), ny.Model)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda model, s: model.log_ratio(s["zz"], "higgs", "w"), "no hypothesis 'w'"),
        (lambda model, s: model.posterior(s["zz"], [0.5, 0.5]), "needs 3 numbers"),
        (lambda model, s: ny.evaluate(model, {"zz": s["zz"]}), "No sample is given for 'higgs', 'top'"),
        (lambda model, s: ny.fit_many({"zz": s["zz"]}), "from 2 to 100"),
        (lambda model, s: ny.fit_many(s, {"w": "x0"}), "weights names 'w'"),
        (lambda model, s: ny.fit_many(s | {"rare": s["zz"][:2] + 1}), "rare has 2"),
        (lambda model, s: ny.fit_many(s, learner=ny.Decorrelated("x0")), "two hypotheses"),
    ],
)
def test_mistakes_are_named(call, cause, model, rng):
    with pytest.raises(ny.NeymanError, match=cause):
        call(model, drawn(rng))


def test_the_pools_equations_are_the_slope_and_curvature_of_its_loss(rng):
    task = Task.of(np.zeros((90, 0)), np.arange(90) % 4, rng.uniform(1, 3, 90), 0)
    pool, weights, step = Pool(task, rng.normal(size=(3, 90, 4))), np.array([0.5, 0.2, 0.4]), 1e-3 * np.eye(3)
    hessian, response = pool.normal_equations(pool.scores(weights))

    def slopes(at):
        return np.array([pool.loss(pool.scores(at + own)) - pool.loss(pool.scores(at - own)) for own in step]) / 2e-3

    np.testing.assert_allclose(hessian @ weights - response, slopes(weights), rtol=1e-4)
    np.testing.assert_allclose(
        hessian, [(slopes(weights + own) - slopes(weights - own)) / 2e-3 for own in step], atol=1e-2
    )


@pytest.mark.parametrize("apart", [0, 1])
def test_hundreds_of_categories_are_told_apart(apart, rng):
    """All are equally common, so only their classes can show them. With no difference, nothing may be claimed."""
    chances = np.exp(2.0 * apart * (np.arange(300) % 3 == np.arange(3)[:, None]))
    chances /= chances.sum(axis=1, keepdims=True)
    towns = np.array([f"town {chr(97 + k // 26)}{chr(97 + k % 26)}" for k in range(300)], object)
    samples = {
        name: {"town": rng.choice(towns, 3000, p=own), "x": rng.normal(size=3000)} for name, own in zip("abc", chances)
    }
    model = ny.fit_many(samples, effort="quick")
    found = model.log_ratio({"town": towns, "x": np.zeros(300)}, "a", "b")
    assert np.mean((found - np.log(chances[0] / chances[1])) ** 2) < (0.4 if apart else 0.01)
    assert model.summary["held_out_of_many"]["accuracy"] == pytest.approx(chances[0, ::3].sum(), abs=0.04)


def test_thousands_of_idle_columns_show_no_difference(rng):
    model = ny.fit_many({name: rng.normal(size=(70, 1500)) for name in "abc"}, effort="quick")
    assert model.summary["held_out_of_many"]["cross_entropy"] > np.log(3) - 0.03
    assert model.log_ratio(rng.normal(size=(300, 1500)), "a", "b").std() < 0.2


def test_the_few_columns_that_differ_are_found_among_thousands(rng):
    means = np.zeros((3, 1500))
    means[[0, 1, 2], [300, 900, 1400]] = 3
    model = ny.fit_many({name: rng.normal(own, 1, (100, 1500)) for name, own in zip("abc", means)}, effort="quick")
    assert ny.evaluate(model, {name: rng.normal(own, 1, (200, 1500)) for name, own in zip("abc", means)}).accuracy > 0.9


def test_a_category_that_two_neighbours_do_not_share_stays(rng):
    towns = np.array([f"{chr(97 + k // 26)}{chr(97 + k % 26)}ton" for k in range(120)], object)
    samples = {
        name: {"town": rng.choice(towns[k % 2 :: 2], 300), "x": rng.normal(size=300)} for k, name in enumerate("abcd")
    }
    assert "town" in ny.fit_many(samples, effort="quick").columns


def test_rare_texts_of_noise_do_not_flatter_the_printed_figures(rng):
    def draw(rows):
        return {
            name: {f"q{j}": np.array([f"v{i}" for i in rng.integers(60, size=rows)], object) for j in range(20)}
            | {"x": rng.normal(k, 1, rows)}
            for k, name in enumerate("abcd")
        }

    best = 0.54  # from x alone
    assert ny.fit_many(draw(70), effort="quick").summary["held_out_of_many"]["accuracy"] < best + 0.09


def test_the_printed_figures_hold_with_many_rare_values(rng):
    """Each code belongs to one class, and has about four rows: just too few to be stored."""

    def draw(rows):
        codes = {name: [f"{name}{k}" for k in rng.integers(500, size=rows)] for name in "abc"}
        return {name: {"code": np.array(own, object), "x": rng.normal(size=rows)} for name, own in codes.items()}

    model = ny.fit_many(draw(2000), include=["code"], group=False, effort="quick")
    printed, true = model.summary["held_out_of_many"]["accuracy"], ny.evaluate(model, draw(4000), group=False).accuracy
    assert printed == pytest.approx(true, abs=0.04)
