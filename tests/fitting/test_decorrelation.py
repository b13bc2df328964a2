import numpy as np
import pytest

import neyman as ny
from benchmarks.problems import resonances
from neyman.report.sculpting_plot import worst_cut
from neyman.stats.sculpting import sculpting


def events(rng, signal, rows=12_000):
    """`hint` gives the mass away, `tag` gives `kind` away, and `shape` separates by itself."""
    mass = rng.normal(1, 0.5, rows) if signal else rng.normal(size=rows)
    kind = rng.random(rows) < (0.8 if signal else 0.4)
    noise = rng.normal(size=(3, rows))
    return {
        "mass": mass,
        "kind": np.where(kind, "b", "q"),
        "hint": mass + 0.5 * noise[0],
        "tag": kind + 0.5 * noise[1],
        "shape": noise[2] + signal,
    }


def checked(rng, learner, protected):
    model = ny.fit(
        events(rng, 0), events(rng, 1), learner=learner, effort="quick" if learner.method == "quantile" else "normal"
    )
    return ny.evaluate(model, events(rng, 0, 30_000), events(rng, 1), protected=protected)


def test_the_divergence_of_known_cuts():
    values, weights = np.repeat([0.0, 1.0], 500), np.ones(1000)
    assert sculpting(values, weights, np.arange(1000) % 2 == 0)[0] == pytest.approx(0)
    assert sculpting(values, weights, values > 0)[0] == pytest.approx(1.5 - 0.75 * np.log2(3))


@pytest.mark.parametrize("method", ["quantile", pytest.param("adversarial", marks=pytest.mark.long)])
def test_a_continuous_and_a_discrete_column_are_not_sculpted(method, rng, tmp_path):
    report = checked(rng, ny.Decorrelated(["mass", "kind"], method=method), ())
    assert max(divergence for divergence, _ in report.sculpting.values()) < 0.006 and len(report.sculpting) == 2
    assert report.auc > 0.72  # `shape` alone gives 0.76
    report.model.save(tmp_path / "m.onnx")
    new = events(rng, 0, 10)
    np.testing.assert_array_equal(ny.load(tmp_path / "m.onnx").log_ratio(new), report.model.log_ratio(new))


def test_a_plain_model_sculpts_and_is_told_so(rng):
    model = ny.fit(events(rng, 0), events(rng, 1), effort="quick", exclude=["mass", "kind"])
    report = ny.evaluate(model, events(rng, 0), events(rng, 1), protected="mass")
    assert report.sculpting["mass"][0] > 0.06 and not report.verdicts[-1].passed


def test_a_looser_flatness_buys_rejection(rng):
    tight, loose = (checked(rng, ny.Decorrelated("mass", flatness=flatness), ()) for flatness in (0.004, 0.05))
    assert tight.sculpting["mass"][0] < 0.008 < loose.sculpting["mass"][0] < 0.06 and loose.auc > tight.auc + 0.02


@pytest.mark.parametrize("method, on", [("quantile", "h1"), ("adversarial", "both")])
@pytest.mark.long
def test_the_other_class_and_both(method, on, rng):
    model = ny.fit(events(rng, 0), events(rng, 1), learner=ny.Decorrelated("mass", method=method, on=on))
    for new in (events(rng, 1), events(rng, 0))[: 1 + (on == "both")]:
        assert abs(np.corrcoef(model.raw_score(new), new["mass"])[0, 1]) < 0.1


@pytest.mark.parametrize(
    "learner, cause",
    [(ny.Decorrelated("pt"), "'pt' is not among"), (ny.Decorrelated("mass", on="both"), "adversarial")],
)
def test_a_bad_request_is_named(learner, cause, rng):
    with pytest.raises(ny.NeymanError, match=cause):
        ny.fit(events(rng, 0, 300), events(rng, 1, 300), learner=learner)


def test_the_report_draws_the_worst_cut_for_numbers_and_texts(rng):
    model = ny.fit(events(rng, 0, 500), events(rng, 1, 500), learner="fisher", exclude=["mass", "kind"])
    signal = {name: column for name, column in events(rng, 1, 500).items() if name != "kind"}
    report = ny.evaluate(model, events(rng, 0, 2000), signal, protected=["mass", "kind"])
    for name, bump in report.bumps.items():
        drawn = worst_cut(name, report.values_in(0, name), report.h0, bump).containers[-1].lines[0]
        assert bump.is_fault and drawn.get_ydata() == pytest.approx([bump.efficiency])


def resonance(problem, rng, signal, rows, width=0.01):
    return resonances.events(resonances.DEVELOPMENT[problem], signal, rows, width, rng)


def under_the_peak(model, problem, rng, efficiencies):
    """The background's efficiency within 8 of the peak, over its mean, for cuts that keep these shares."""
    cuts = np.quantile(model.log_ratio(resonance(problem, rng, 0, 200_000)), 1 - np.array(efficiencies))
    mass = rng.uniform(392, 408, 200_000)
    scores = model.log_ratio({"mass": mass, **resonances.DEVELOPMENT[problem](mass, 0, rng)})
    return np.mean(scores[:, None] > cuts, axis=0) / efficiencies


def treatment(model):
    table = model.summary["tables"]["Columns that depend on the protected ones"]
    return {row["column"]: row["treatment"] for row in table}


def test_case_66_tight_cuts_make_no_bump_under_a_narrow_peak(rng):
    h0, h1 = resonance("sharp hint", rng, 0, 50_000), resonance("sharp hint", rng, 1, 5000)
    model = ny.fit(h0, h1, learner=ny.Decorrelated("mass"), effort="quick")
    ratios = under_the_peak(model, "sharp hint", rng, [0.5, 0.1, 0.01, 0.001])
    assert ratios[:3] == pytest.approx(1, abs=0.1) and ratios[3] == pytest.approx(1, abs=0.3)  # 3σ, for 200 rows
    assert treatment(model) == {"hint": "freed"}
    assert model.summary["held_out"]["auc"] > 0.76  # which `b` alone gives


def test_a_correlation_that_turns_with_the_mass_makes_no_bump(rng, tmp_path):
    def rows(signal, mass):
        noise, share = rng.normal(size=(2, len(mass))), np.cos(mass / 250) * 0.9
        return {"mass": mass, "a": noise[0] + signal, "b": share * noise[0] + np.sqrt(1 - share**2) * noise[1] + signal}

    h0, h1 = rows(0, 100 + rng.exponential(100, 30_000)), rows(1, rng.normal(400, 4, 3000))
    model = ny.fit(h0, h1, learner=ny.Decorrelated("mass", learner="fisher"))
    assert set(treatment(model).values()) == {"freed, with its correlations"}
    model.save(tmp_path / "m.onnx")
    everywhere, under = (
        ny.load(tmp_path / "m.onnx").log_ratio(rows(0, mass))
        for mass in (100 + rng.exponential(100, 200_000), np.full(200_000, 400.0))
    )
    assert np.mean(under > np.quantile(everywhere, 0.99)) == pytest.approx(0.01, rel=0.2)


def test_gaps_that_fade_with_the_mass_make_no_bump(rng):
    def rows(signal, mass):
        absent = rng.random(len(mass)) < (0.1 if signal else 1 / (1 + np.exp((mass - 220) / 50)))
        a, b = rng.normal(signal, 1, (2, len(mass)))
        return {"mass": mass, "a": a, "b": np.where(absent, np.nan, b)}

    h0, h1 = rows(0, 100 + rng.exponential(100, 30_000)), rows(1, rng.normal(300, 6, 3000))
    model = ny.fit(h0, h1, learner=ny.Decorrelated("mass", learner="fisher"))
    cut = np.quantile(model.log_ratio(rows(0, 100 + rng.exponential(100, 200_000))), 0.99)
    assert np.mean(model.log_ratio(rows(0, np.full(200_000, 300.0))) > cut) == pytest.approx(0.01, rel=0.12)


@pytest.mark.long
def test_a_feature_that_gives_the_mass_with_another_is_left_out(rng):
    h0, h1 = resonance("momentum", rng, 0, 20_000), resonance("momentum", rng, 1, 4000)
    model = ny.fit(h0, h1, learner=ny.Decorrelated("mass"), effort="quick")
    assert treatment(model)["energy"] == "left out"
    assert under_the_peak(model, "momentum", rng, [0.5, 0.1, 0.01]) == pytest.approx(1, abs=0.1)


@pytest.mark.long
def test_signed_weights_are_flat_for_their_net_density(rng):
    """Rows that cancel each other would make `b` rise with the mass, if their signs were ignored."""
    parts = [resonance("linear", rng, 0, rows) for rows in (20_000, 3000, 3000)]
    for part in parts[1:]:
        part["b"] += part["mass"] / 150
    h0 = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    weights = np.repeat([1, -1], [23_000, 3000])
    model = ny.fit(h0, resonance("linear", rng, 1, 4000), weights, learner=ny.Decorrelated("mass"), effort="quick")
    assert under_the_peak(model, "linear", rng, [0.5, 0.1]) == pytest.approx(1, abs=0.2)


@pytest.mark.long
def test_a_peak_of_no_width_and_a_copy_of_the_mass_give_nothing_away(rng):
    def rows(signal):
        columns = resonance("linear", rng, signal, 4000, width=0)
        return columns | {"root": np.sqrt(columns["mass"]) + 1e-6 * rng.normal(size=4000)}

    model = ny.fit(rows(0), rows(1), learner=ny.Decorrelated("mass", learner="fisher"))
    assert treatment(model)["root"] == "left out"
    # At a fixed mass the classes lie √1.25 standard deviations apart.
    assert ny.evaluate(model, rows(0), rows(1)).auc == pytest.approx(0.785, abs=0.04)
    with pytest.raises(ny.NeymanError, match="follows from the protected"):
        ny.fit(rows(0), rows(1), learner=ny.Decorrelated("mass"), exclude=["a", "b", "c"])
