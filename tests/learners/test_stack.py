import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import neyman as ny
from benchmarks.problems.known_ratios import CHASM, NULL, PROBLEMS
from neyman.learners.linear.logistic import Regression
from neyman.learners.task import Task


def misses(problem, rows0, rows1, rng, **options):
    model = ny.fit(problem.sample(0, rows0, rng)[0], problem.sample(1, rows1, rng)[0], **options)
    x, truth = map(np.concatenate, zip(*(problem.sample(h, 3000, rng) for h in (0, 1))))
    return model.log_ratio(x) - truth, model, x


@pytest.mark.parametrize(
    "name, most",
    [("gauss10", 0.02), ("bump", 0.01), ("tails6", 0.04), ("sparse30", 0.12), ("ring2", 0.03), ("cuts5", 0.03)],
)
@pytest.mark.long
def test_the_error_on_known_ratios(name, most, rng):
    assert np.mean(misses(PROBLEMS[name], 5000, 5000, rng)[0] ** 2) < most


@pytest.mark.parametrize("effort", ["quick", "normal", pytest.param("best", marks=pytest.mark.long)])
def test_each_effort_shows_its_members(effort, rng):
    miss, model, _ = misses(PROBLEMS["cuts5"], 2000, 2000, rng, effort=effort)
    members = model.summary["tables"]["Members"]
    assert np.mean(miss**2) < 0.08
    assert sum(row["weight"] for row in members) == pytest.approx(1, abs=0.15)
    assert all(row["auc"] > 0.6 for row in members if row["weight"])


@pytest.mark.long
def test_equal_laws_give_a_flat_ratio(rng):
    assert np.mean([misses(NULL, 1000, 1000, rng)[0] ** 2 for _ in range(10)]) < 0.002


def test_samples_that_barely_overlap(rng):
    assert np.mean(misses(CHASM, 5000, 5000, rng)[0] ** 2) < 1


@pytest.mark.parametrize("rows0, rows1", [(50_000, 100), (100, 50_000)])
@pytest.mark.long
def test_very_unequal_sizes(rows0, rows1, rng):
    """The bound is what 20 parameters would cost if the small class alone had to fix them."""
    assert np.mean([misses(PROBLEMS["gauss10"], rows0, rows1, rng, effort="quick")[0] ** 2 for _ in range(10)]) < 0.2


def test_wild_outliers_do_not_spoil_the_bulk(rng):
    h0, h1, x = rng.normal(0, 1, (5000, 2)), rng.normal(1, 1, (5000, 2)), rng.normal(0.5, 1, (500, 2))
    h0[:10, 0], h1[:10, 1] = 1e12, -1e30
    assert np.mean((ny.fit(h0, h1).log_ratio(x) - (x.sum(axis=1) - 1)) ** 2) < 0.02


def test_copied_rows_are_not_taken_for_more_data(rng):
    h0, h1 = (np.tile(rng.normal(size=(500, 4)), (10, 1)) for _ in range(2))
    assert np.mean(ny.fit(h0, h1).log_ratio(rng.normal(size=(2000, 4))) ** 2) < 0.02


def test_cauchy_tails(rng):
    x = np.linspace(-10, 10, 41)
    model = ny.fit(rng.standard_cauchy(10_000), 1 + rng.standard_cauchy(10_000))
    np.testing.assert_allclose(model.log_ratio(x), stats.cauchy.logpdf(x, 1) - stats.cauchy.logpdf(x), atol=0.25)


@pytest.mark.parametrize("mark, declared", [(np.nan, None), (-999, -999), (-999, None)])
@pytest.mark.long
def test_missingness_is_a_feature(mark, declared, rng):
    h0, h1 = (np.where(rng.random(8000) < gap, mark, rng.normal(shift, 1, 8000)) for shift, gap in ((0, 0.1), (1, 0.4)))
    truth = [np.log(4), np.log(0.6 / 0.9) - 0.5, np.log(0.6 / 0.9) + 1]
    np.testing.assert_allclose(ny.fit(h0, h1, missing=declared).log_ratio([mark, 0, 1.5]), truth, atol=0.15)


def test_an_infinity_or_a_nan_weight_is_refused_with_its_place():
    rows = {"a": np.arange(9.0), "w": np.ones(9)}
    with pytest.raises(ny.NeymanError, match=r"infinity in row 4 .*column 'a'"):
        ny.fit(rows, rows | {"a": np.where(np.arange(9) == 4, np.inf, 1)})
    with pytest.raises(ny.NeymanError, match=r"weight nan in row 2 .*column 'w'"):
        ny.fit(rows | {"w": np.where(np.arange(9) == 2, np.nan, 1)}, rows, "w", "w")


def test_many_categories(rng):
    chances = rng.dirichlet(np.full(40, 8), 2)
    names = np.array([f"kind {k}" for k in range(40)])
    model = ny.fit(*({"kind": rng.choice(names, 20_000, p=p)} for p in chances), effort="quick")
    assert np.mean((model.log_ratio({"kind": names}) - np.log(chances[1] / chances[0])) ** 2) < 0.01


def test_a_column_that_alone_separates_is_named(rng):
    with pytest.warns(ny.NeymanWarning, match="'leak' alone separates"):
        ny.fit(*({"x": rng.normal(size=200), "leak": k + rng.random(200)} for k in (0, 2)))


@pytest.mark.long
def test_the_error_covers_the_truth_and_shrinks(rng):
    def one_fit(name, rows):
        miss, model, x = misses(PROBLEMS[name], rows, rows, rng, effort="quick")
        return np.mean(np.abs(miss) < 2 * model.log_ratio_error(x)), np.median(model.log_ratio_error(x))

    few, many = (
        np.mean([one_fit(n, rows) for n in ("gauss10", "bump", "cuts5") * 3], axis=0) for rows in (1000, 16_000)
    )
    assert min(few[0], many[0]) > 0.85 and many[1] < few[1] / 2.5


def test_leave_one_out_scores_match_refits(rng):
    x = rng.normal(size=(120, 4)).astype(np.float32)
    task, variances = Task.of(x, rng.logistic(size=120) < x[:, 0], np.ones(120), 0), np.ones(4)

    def solved(weights):
        regression = Regression(Task(x, task.labels, weights, task.position, 0), lambda rows: x[rows].T)
        regression.task.__dict__["offset"] = task.offset
        coefficients = np.zeros(4)
        for _ in range(5):
            coefficients, scores, factor, _ = regression.solve(variances, coefficients, 3)
        return regression, scores, factor

    regression, scores, factor = solved(task.weights)
    exact = [solved(task.weights * (np.arange(120) != row))[1][row] for row in range(15)]
    assert np.abs(regression.left_out(scores, factor)[0][:15] - exact).max() < 0.15 * np.abs(scores[:15] - exact).max()


cells = st.one_of(st.floats(-3, 3), st.sampled_from([0.0, 1.0, np.nan, 1e300, -1e-300]))


@pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
@given(st.data(), st.integers(1, 4), st.integers(3, 120), st.integers(3, 120))
def test_any_table_gives_finite_scores(data, columns, rows0, rows1):
    h0, h1 = (data.draw(arrays(float, (rows, columns), elements=cells)) for rows in (rows0, rows1))
    model = ny.fit(h0, h1)
    assert np.isfinite(model.log_ratio(np.r_[h0, h1])).all() and (model.log_ratio_error(h0) > 0).all()


def test_a_fine_chequered_pattern_is_learned(rng):
    x = rng.random((3500, 2))
    y = (np.floor(8 * x).sum(axis=1) % 2).astype(bool)
    model = ny.fit(x[:2500][~y[:2500]], x[:2500][y[:2500]])
    assert np.mean((model.log_ratio(x[2500:]) > 0) == y[2500:]) > 0.85


def test_a_parity_of_three_columns_is_learned_from_few_rows(rng):
    x = 1.0 * (rng.random((1600, 12)) < 0.5)
    log_ratio = 1.5 * (x[:, [2, 7, 11]].sum(axis=1) % 2) - 0.75
    y = rng.logistic(size=len(x)) < log_ratio
    assert np.mean((ny.fit(x[~y], x[y]).log_ratio(x) - log_ratio) ** 2) < 0.04
