"""The contract that every learner keeps, and what is particular to each."""

import numpy as np
import onnx
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import neyman as ny
from neyman.fitting.catalog import as_learner
from neyman.fitting.estimators import LEARNERS
from neyman.learners.kernel.nystroem import tuned_landmarks
from neyman.learners.task import Task

EVERY = {name: as_learner(name) for name in LEARNERS} | {
    "forest": ny.Forest(50),
    "bagging": ny.Bagging(50),
    "adaboost": ny.AdaBoost(30),
    "convolutional": ny.Convolutional((4,), dense=16, shape=(1, 2)),
    "wrapped": ny.Sklearn(LogisticRegression()),
    "kernel, mean square": ny.Kernel("mean_square", 50),
    "kernel, exponential": ny.Kernel("exponential", 50),
    "kernel, hinge": ny.Kernel("hinge", 50),
}


def shifted(rng, shift, rows):
    return rng.normal(size=(rows, 2)) + np.array([shift, 0])


@pytest.mark.parametrize("name", EVERY)
def test_the_contract(name, rng, tmp_path):
    """H1 is N(1, 1) in the first column, but only through weights that are uneven, signed and scaled."""
    tilted, background = shifted(rng, 0.5, 3000), shifted(rng, 0, 2000)
    tilt = np.exp(tilted[:, 0] / 2)
    h1, weights1 = np.r_[tilted, background], 1e3 * np.r_[tilt / tilt.mean(), np.repeat([0.5, -0.5], 1000)]
    effort = "normal" if name in ("stack", "boosting") else "quick"  # for the rest, it is only the signs' own fit
    model = ny.fit(shifted(rng, 0, 6000), h1, weights1=weights1, learner=EVERY[name], effort=effort)
    x = shifted(rng, 0.5, 2000)
    miss = model.log_ratio(x) - (x[:, 0] - 0.5)
    assert abs(np.median(miss)) < 0.12
    assert np.median(np.abs(miss)) < (0.5 if name in ("forest", "bagging") else 0.25)
    assert np.mean(model.ratio(shifted(rng, 0, 5000))) == pytest.approx(1, abs=0.12)
    assert 0.01 < np.median(model.log_ratio_error(x)) < 1
    assert np.isfinite(model.log_ratio([[1e300, -20], [np.nan, 0]])).all()

    model.save(tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    np.testing.assert_array_equal(ny.load(tmp_path / "m.onnx").log_ratio(x), model.log_ratio(x))


EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": "A weight is an importance, not a count of repeated rows.",
    "check_methods_subset_invariance": "It asks for 1e-7, and the graph computes in float32.",
    "check_methods_sample_order_invariance": "It asks for 1e-9, and the graph computes in float32.",
}
QUICK = {"forest": ny.Forest(10), "bagging": ny.Bagging(10), "adaboost": ny.AdaBoost(5), "network": ny.Network(8)}


@pytest.mark.filterwarnings("ignore::neyman.NeymanWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", [*(name for name in LEARNERS if name != "convolutional"), "wrapped"])
@pytest.mark.long
def test_scikit_learns_own_checks(name):
    """The convolutional network is left out, since the checks' tables are not images."""
    check_estimator((EVERY | QUICK)[name], expected_failed_checks=EXEMPT)


def test_in_a_pipeline_and_a_grid_search(rng):
    x, y = np.r_[shifted(rng, 0, 300), shifted(rng, 2, 300)], np.repeat(["b", "s"], 300)
    search = GridSearchCV(make_pipeline(StandardScaler(), ny.Neighbours()), {"neighbours__k": [1, 40]}, cv=3).fit(x, y)
    assert search.best_params_ == {"neighbours__k": 40} and search.predict([[3, 0]]) == ["s"]


def test_fishers_coefficients_are_in_the_columns_units(rng):
    covariance, shift = np.array([[4e4, 60], [60, 1]]), np.array([100, -0.5])
    model = ny.fit(*(rng.multivariate_normal(k * shift, covariance, 50_000) for k in (0, 1)), learner=ny.Fisher())
    shown = [row["coefficient"] for row in model.summary["tables"]["Coefficients"]]
    np.testing.assert_allclose(shown, np.linalg.solve(covariance, shift), rtol=0.04)


def test_a_pruned_tree_reads_as_the_true_rule(rng):
    h0, h1 = ({"pt": rng.uniform(0, 100, 4000), "noise": rng.normal(size=4000)} for _ in range(2))
    h1["pt"][:2000] = rng.uniform(70, 100, 2000)
    low, high = ny.fit(h0, h1, learner=ny.Tree()).summary["tables"]["Rules"]
    assert low["rule"].startswith("pt ≤ ") and float(high["rule"].removeprefix("pt > ")) == pytest.approx(70, abs=1)
    assert (low["score"], high["score"]) == pytest.approx(np.log([0.5, 0.65 / 0.3]), abs=0.1)


def test_a_mixture_finds_its_components(rng):
    h1 = rng.normal(size=(4000, 2)) + rng.choice([-3, 3], (4000, 1))
    sizes = ny.fit(rng.normal(0, 3, (4000, 2)), h1, learner="mixture").summary["tables"]["Mixtures"]
    assert [side["components"] for side in sizes] == [1, 2]


def test_a_landmark_is_never_a_row(rng):
    x = rng.standard_cauchy((300, 2)).clip(-10, 10).astype(np.float32)
    kernel = tuned_landmarks(Task.of(x, np.arange(300) < 150, np.ones(300), 0), np.arange(2), np.ones(2), 300)
    assert np.abs(kernel.centres[:, None] - x).max(axis=2).min() > 1e-5


@pytest.mark.long
def test_a_convolution_sees_a_stroke_anywhere(rng):
    def images(upright, count):
        drawn = rng.normal(size=(count, 10, 10))
        for image, (row, column) in zip(drawn, rng.integers(0, 6, (count, 2))):
            image[row : row + (5 if upright else 1), column : column + (1 if upright else 5)] += 3
        return drawn

    assert (
        ny.evaluate(ny.fit(images(False, 1000), images(True, 1000)), images(False, 300), images(True, 300)).auc > 0.98
    )


@pytest.mark.parametrize("name", ["svm", "xgboost", "lightgbm"])
def test_other_libraries_classifiers_save_and_agree(name, rng, tmp_path):
    classifier = {
        "svm": SVC,
        "xgboost": lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=30, max_depth=2),
        "lightgbm": lambda: pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=30, num_leaves=4, verbose=-1),
    }[name]()
    ny.fit(shifted(rng, 0, 1500), shifted(rng, 1, 1500), learner=classifier).save(tmp_path / "m.onnx")
    x = shifted(rng, 0.5, 500)
    assert np.median(np.abs(ny.load(tmp_path / "m.onnx").log_ratio(x) - (x[:, 0] - 0.5))) < 0.25


def test_a_classifier_whose_scale_changes_from_fit_to_fit_is_calibrated(rng):
    class Unsteady(LogisticRegression):
        def fit(self, x, y):
            super().fit(x, y)
            self.coef_, self.intercept_ = self.coef_ * (len(y) / 4000) ** 10, self.intercept_ + len(y) / 400
            return self

    x = shifted(rng, 0.5, 500)
    model = ny.fit(shifted(rng, 0, 2000), shifted(rng, 1, 2000), learner=Unsteady())
    assert np.mean((model.log_ratio(x) - (x[:, 0] - 0.5)) ** 2) < 0.02
    assert abs(ny.fit(np.ones(100), np.ones(100), learner=SGDClassifier(), group=False).log_ratio([1])) < 0.1


@pytest.mark.filterwarnings("ignore")
def test_a_classifier_that_fails_is_left_out_of_a_ranking():
    ranking = ny.compare(np.zeros(100), np.ones(100), learners=["tree", LinearDiscriminantAnalysis()], group=False)
    assert [row["learner"] for row in ranking.rows] == ["tree"] and "could not be fitted" in repr(ranking)


def test_an_option_that_would_do_nothing_is_refused(shift_model, rng):
    h0, h1 = rng.normal(size=(2, 500))
    with pytest.raises(ny.NeymanError, match="`learners`"):
        ny.compare(h0, h1, learner="fisher")
    with pytest.raises(ny.NeymanError, match="missing is for learning"):
        ny.fit_test(h0, h1, model=shift_model, missing=-999)


def test_a_classifier_with_no_onnx_form_scores_but_refuses_to_save(rng, tmp_path):
    class Unknown(NearestCentroid):
        pass

    model = ny.fit(shifted(rng, 0, 900), shifted(rng, 1, 900), learner=Unknown())
    assert model.log_ratio([[1.5, 0]]) == pytest.approx(1, abs=0.3) and "cannot be saved" in repr(model)
    with pytest.raises(ny.NeymanError, match="cannot be saved: Unknown has no ONNX form"):
        model.save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_line_ranks_the_learners(cli, rng):
    np.save("h0.npy", rng.normal(0, 1, (600, 2)))
    np.save("h1.npy", rng.normal(0, 2, (600, 2)))
    ranked = [row["learner"] for row in cli.json("fit", "h0.npy", "h1.npy", "--compare")["ranking"]]
    assert len(ranked) == len(LEARNERS) - 1 and ranked[-1] == "fisher"  # the means are equal
    assert "Sklearn" in cli("fit", "h0.npy", "h1.npy", "--learner", "sklearn.svm.SVC", "--set", "C=2", "-o", "m.onnx")
    assert "not a scikit-learn classifier" in cli.error(
        "fit", "h0.npy", "h1.npy", "--learner", "os.getcwd", "-o", "m.onnx"
    )
