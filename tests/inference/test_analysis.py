import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import neyman as ny
from benchmarks import strength
from benchmarks.problems.experiments import Experiment
from benchmarks.problems.known_ratios import normal
from neyman.data.describing.choices import Choices
from neyman.inference.analysis.building import Learned, sides_of
from neyman.inference.analysis.simulated_rows import Simulation

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
# The shift looks much like the signal. Only the second column, which says nothing of the signal, tells them apart.
SHIFTED = Experiment(
    lambda shift=0: {"signal": (150, normal([1, 0])), "background": (3000, normal([0.06 * shift, 0.06 * shift]))},
    ("shift",),
)


def events(rng, mean, rows=2000):
    return pd.DataFrame({"m": rng.normal(mean, 1, rows), "x": rng.normal(size=rows)})


def built(processes, **systematics):
    return ny.fit_analysis(processes, "s", systematics, learner="fisher")


def modifiers(analysis, process, kind):
    (template,) = (own for own in analysis.templates if own["name"] == process)
    return {own["name"]: own["data"] for own in template["modifiers"] if own["type"] == kind}


@pytest.fixture
def processes(rng):
    return {"b": ny.Process(events(rng, 0, 6000), expected=500), "s": ny.Process(events(rng, 2), expected=40)}


def test_the_error_is_near_the_exact_likelihoods(rng):
    processes, systematics = strength.simulated(SHIFTED, 100_000, rng)
    analysis = ny.fit_analysis(processes, "signal", systematics, learner="fisher")
    assert 0.98 < analysis.expected_error / SHIFTED.least_error() < 1.06
    assert modifiers(analysis, "background", "histosys") and not modifiers(analysis, "signal", "histosys")
    result = analysis.measure(SHIFTED.observe(2, rng, shift=1))
    assert result.value == pytest.approx(2, abs=3 * result.error) and not result.uses_toys
    assert result.pulls["shift"][0] == pytest.approx(1, abs=3 * result.pulls["shift"][1])


@pytest.mark.long
def test_intervals_cover_where_the_simulation_is_small_and_signed(rng):
    found = []
    for k in range(150):
        processes, systematics = strength.simulated(SHIFTED, 3000, rng, signed=True)
        simulation = Simulation.read(sides_of(processes, "signal"), systematics, Choices(group=False, counts=False), k)
        learned = Learned.of(simulation, learner="fisher") if k % 50 == 0 else learned  # noqa: F821
        found.append(strength.covered(learned.filled(simulation), SHIFTED, rng, toys=0))
    low, high = stats.binom.interval(0.999, len(found), strength.LEVELS)
    assert ((low <= np.sum(found, axis=0)) & (np.sum(found, axis=0) <= high)).all()


def test_no_row_that_learned_fills_a_bin(rng):
    """A forest knows its own rows by heart, and would find a signal in noise."""
    processes = {name: ny.Process(events(rng, 0), expected=own) for name, own in (("b", 100), ("s", 100))}
    analysis = ny.fit_analysis(processes, "s", {"rate": ny.Variation({"b": 2})}, learner=ny.Forest())
    assert analysis.expected_z < 1.6  # the rate alone allows 1


def test_the_three_kinds_of_variation_agree(rng, processes):
    rows = processes["b"].rows.assign(w=3.0, sf=lambda own: 1.2 * np.exp(0.1 * own.m - 0.005))
    moved = [ny.Process(own, expected=600) for own in (events(rng, 0.1, 6000), rows.assign(m=rows.m + 0.1)[::-1])]
    changes = {"rate": 1.2, "text": "w * sf", "array": 3 * rows.sf.to_numpy(), "other": moved[0], "same": moved[1]}
    processes = {"b": ny.Process(rows, "w", 500), "s": ny.Process(processes["s"].rows.assign(sf=1.0), expected=40)}
    analysis = built(processes, **{name: ny.Variation({"b": own}) for name, own in changes.items()})
    assert analysis.model.columns == ["m", "x"] and analysis.systematics == list(changes)
    for rate in modifiers(analysis, "b", "normsys").values():
        assert (rate["hi"], rate["lo"]) == pytest.approx((1.2, 1 / 1.2), rel=0.01)
    shapes, bins = modifiers(analysis, "b", "histosys"), analysis.bins_of(new := events(rng, 0, 50_000))
    means = np.bincount(bins, new.m) / np.bincount(bins)
    assert "rate" not in shapes and shapes["text"] == shapes["array"]
    for name, noise in (("text", 0.015), ("same", 0.02), ("other", 0.06)):
        assert (shapes[name]["hi_data"] - analysis.yields["b"]) @ means / 500 == pytest.approx(0.1, abs=noise)


def test_the_same_events_in_another_order_add_no_noise(rng, processes):
    rows = processes["b"].rows
    same, other = (
        built(processes, v=ny.Variation({"b": ny.Process(own, expected=500)})).expected_error
        for own in (rows.sample(frac=1, random_state=0), events(rng, 0, 6000))
    )
    assert same == pytest.approx(built(processes).expected_error, rel=1e-4) and other > 1.01 * same


def test_a_far_pull_follows_the_parabola(rng, processes):
    def changed(pull):
        return f"1 + 0.1 * {pull} * x + 0.02 * {pull**2} * (m * m - 1)"

    analysis = built(
        processes := processes | {"b": ny.Process(events(rng, 0, 30_000), expected=5000)},
        v=ny.Variation({"b": changed(1)}, {"b": changed(-1)}),
    )
    rows = processes["b"].rows
    yields = (1 + 0.2 * rows.x + 0.08 * (rows.m**2 - 1)) / 6
    result = analysis.measure(processes | {"b": ny.Process(rows, yields.to_numpy())})
    assert result.value == pytest.approx(1, abs=0.5 * result.error) and result.pulls["v"][0] == pytest.approx(
        2, abs=0.2
    )


def test_no_events_and_few_events(rng):
    signal = ny.Process(events(rng, 5), expected=2)
    analysis = built({"b": ny.Process(events(rng, 0), expected=2), "s": signal})
    result = analysis.measure(events(rng, 0, 0), toys=1000)
    assert (result.value, result.z) == (0, 0) and result.limit() == pytest.approx(-np.log(0.05) / 2, rel=0.1)
    assert analysis.measure(events(rng, 5, 2)).uses_toys


def test_negative_and_tiny_processes_leave_every_bin_positive(rng, processes):
    interference = ny.Process(events(rng, 2.5, 1000), np.full(1000, -0.005))
    processes |= {"interference": interference, "tiny": ny.Process(events(rng, 0, 3), expected=6)}
    analysis = built(processes, all=ny.Variation(1.1))
    assert (sum(own for name, own in analysis.yields.items() if name != "s") > 0).all()
    assert analysis.yields["interference"].sum() == pytest.approx(-5) and analysis.yields[
        "tiny"
    ].sum() == pytest.approx(6)
    assert analysis.measure(processes, toys=0).value == pytest.approx(1, abs=0.1)


def test_copies_count_once_unless_they_look_redrawn(rng, processes):
    analysis, data = built(processes), events(rng, 0, 500)
    doubled, redrawn = pd.concat([data, data[:250]]), events(rng, 0, 2000).sample(500, replace=True, random_state=0)
    assert [analysis.measure(doubled, copies=own).counts.sum() for own in (None, True)] == [500, 750]
    assert analysis.measure(redrawn).counts.sum() == 500 > analysis.measure(redrawn, copies=False).counts.sum()
    with pytest.warns(ny.NeymanWarning, match="does not describe the data"):
        analysis.measure(data + 1)
    for wrong, cause in ((1000 * data[:4], "Check its units"), (data.assign(m=np.nan), "lack 'm'")):
        with pytest.raises(ny.NeymanError, match=cause):
            analysis.measure(wrong)


def test_signals_are_positive_only_together(rng, processes):
    processes["i"] = ny.Process(events(rng, 2), np.full(2000, -0.01))
    analysis = ny.fit_analysis(processes, ["s", "i"], learner="fisher")
    assert (analysis.yields["s"] + analysis.yields["i"]).sum() == pytest.approx(20, rel=0.03)


def test_a_signal_far_from_all_background_gets_a_bin_of_its_own(rng):
    analysis = built(
        {"b": ny.Process(events(rng, 0, 5000), expected=1000), "s": ny.Process(events(rng, 10), expected=5)}
    )
    assert analysis.yields["s"][-1] > 4.5 and analysis.yields["b"][-1] < 1


@pytest.mark.parametrize("size", [1e5, 1e9])
def test_more_events_than_the_simulation_has_leave_its_own_error(size, rng):
    processes = {
        "b": ny.Process(events(rng, 0, 6000), expected=size),
        "s": ny.Process(events(rng, 3), expected=size / 100),
    }
    analysis = built(processes, lumi=ny.Variation(1.02))
    assert (
        analysis.expected_error == pytest.approx(analysis.expected().error, rel=0.1) and analysis.expected_error < 0.2
    )


def test_what_templates_describe_poorly_is_told(rng, processes):
    processes["heavy"] = ny.Process(events(rng, 2, 10), expected=100)
    far = ny.Variation({"s": ny.Process(events(rng, 4), expected=40)})
    notes = " ".join(built(processes, far=far, idle=ny.Variation(1)).model.summary["notes"])
    assert "'far' moves" in notes and "'idle' changes no yield" in notes and "'heavy' has only 10" in notes


@pytest.mark.parametrize(
    "variation, cause",
    [
        (lambda rows: ny.Variation({"top": 1.1}), "no process 'top'"),
        (lambda rows: ny.Variation({"b": 1.1, "s": 1.1}, {"b": 0.9}), "down lacks the process 's'"),
        (lambda rows: ny.Variation({"b": ny.Process(rows)}), "goes from 500 to 6000"),
        (lambda rows: ny.Variation({"b": ny.Process(rows[["x"]], expected=500)}), "lacks the column 'm'"),
        (lambda rows: ny.Variation({"b": rows}), "has a ny.Process"),
        (lambda rows: ny.Variation({"b": -1.1}), "factor on a yield"),
        (lambda rows: ny.Variation("absent"), "systematic 'v'.*absent"),
    ],
)
def test_a_bad_variation_is_named(variation, cause, processes):
    with pytest.raises(ny.NeymanError, match=cause):
        built(processes, v=variation(processes["b"].rows))


TOML = """
weights = "w"
define = { mass = "m" }
cut = "mass > -1"
[b]
files = "b.csv"
[s]
files = "s.csv"
signal = true
[systematics.lumi]
up.rate = 1.02
[systematics.scale]
up.define.mass = "m + 0.1"
down.define.mass = "m - 0.1"
[systematics.model]
up.b.weights = "w * (1 + 0.05 * x)"
"""


def test_the_command_builds_saves_and_measures(cli, rng):
    for name, rows in (("b", events(rng, 0, 6000).assign(w=0.1)), ("s", events(rng, 1).assign(w=0.03))):
        rows.to_csv(f"{name}.csv", index=False)
    (data := pd.concat([events(rng, 0, 600), events(rng, 1, 60)])).to_csv("data.csv", index=False)
    Path("p.toml").write_text(TOML)
    expected = cli.json("analysis", "p.toml", "--learner", "fisher", "-o", "a.onnx")
    result = cli.json("analysis", "a.onnx", "data.csv", "--workspace", "w.json", "--report", "r.html")
    assert result["error"] == pytest.approx(expected["expected_error"], rel=0.2) and sum(result["counts"]) == sum(
        data.m > -1
    )
    analysis = ny.fit_analysis("p.toml", learner="fisher")
    assert analysis.model.columns == ["x", "mass"]
    assert analysis.measure(data).value == pytest.approx(result["value"], rel=1e-3)
    gained = stats.norm.cdf(1.1) / stats.norm.cdf(1)  # the rows that the scale moves across the cut
    assert modifiers(analysis, "b", "normsys")["scale"]["hi"] == pytest.approx(gained, abs=0.008)
    assert json.loads(Path("w.json").read_text())["observations"][0]["data"] == result["counts"]
    assert Path("r.html").read_text().count("<img") == 3
    assert "Only the data passed" in cli.error("analysis", "a.onnx", "data.csv", "--cut", "x > 0")
    assert "neyman analysis" in cli.error("test", "a.onnx", "data.csv")
    Path("p.toml").write_text(TOML.replace("up.b.weights", "up.top.weights"))
    assert "[systematics.model]" in cli.error("analysis", "p.toml")


@pytest.mark.long
def test_the_higgs_boson_is_seen(data):
    folder, files = data / "cms_h4l", {"higgs": "SMHiggs*.root", "zz": "ZZ*.root"}
    processes = {name: ny.Process(folder / own, "Weight") for name, own in files.items()}
    analysis = ny.fit_analysis(processes, "higgs", effort="quick")
    result = analysis.measure(folder / "Run*.root")
    assert result.counts.sum() == 90 and result.uses_toys and result.z > 2.5
    assert result.interval(0.95)[0] < 1 < result.interval(0.95)[1]
