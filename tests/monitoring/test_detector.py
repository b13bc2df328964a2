import copy
import json
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import neyman as ny
from benchmarks.problems.known_changes import CHANGES, SEVERAL_MODES
from neyman.monitoring.baseline.windows import Windows
from neyman.monitoring.rule.run_lengths import simulate
from neyman.monitoring.rule.statistic import Statistic
from neyman.monitoring.watching import Watch

CUSUM = Statistic.of_increments(["exact"], np.zeros(1))


def autoregressive(rng, rows, memory=0.9):
    return signal.lfilter([1], [1, -memory], rng.normal(size=rows + 100))[100:]


@pytest.fixture(scope="module")
def detectors():
    rng = np.random.default_rng(3)
    before = autoregressive(rng, 2500, 0.5)
    return {"known": ny.fit_detector(before, autoregressive(rng, 2500, 0.5) + 3), "unknown": ny.fit_detector(before)}


@pytest.fixture(params=["known", "unknown"])
def detector(request, detectors):
    detectors[request.param].reset()
    return detectors[request.param]


def eventful(rng):
    stream = autoregressive(rng, 3000, 0.5)
    for start in (130, 900, 2000):
        stream[start : start + 150] += 4
    stream[[50, 135, 700]] = np.nan
    return stream


@given(st.lists(st.floats(-5, 5), min_size=1, max_size=40))
def test_the_step_is_the_cusum_recursion(increments):
    path, state = CUSUM.path(np.array(increments)[:, None], CUSUM.tallies())[0], 0
    for value, increment in zip(path, increments):
        state = max(state, 0) + increment
        assert value == pytest.approx(state, abs=1e-5, rel=1e-4)


@pytest.mark.long
@pytest.mark.parametrize(
    "mean, steps, lengths", [(0, 400, (335.368, 930.887)), (0.5, 100, (26.679, 38.010)), (2, 30, (3.343, 4.009))]
)
def test_run_lengths_and_thresholds_match_the_reference(mean, steps, lengths):
    runs = simulate(CUSUM, lambda _, steps, rng: (rng.normal(mean - 0.5, 1, (steps, 1)), 0), steps, 150_000, 0)
    assert (runs.mean_length(4), runs.mean_length(5)) == pytest.approx(lengths, rel=0.01)
    if mean == 0:
        assert [runs.threshold(period) for period in (500, 1000, 5000)] == pytest.approx(
            [4.389, 5.071, 6.669], rel=0.01
        )


@pytest.mark.long
@pytest.mark.parametrize("known", [True, False])
def test_the_period_holds_on_strongly_dependent_rows(known, rng):
    periods = []
    for seed in range(8):
        after = autoregressive(rng, 2000, 0.6) * 1.5 if known else None
        fitted = ny.fit_detector(autoregressive(rng, 2000), after, false_alarm_period=200, seed=seed)
        periods.append(40_000 / len(fitted.scan(autoregressive(rng, 40_000))))
    assert stats.binom.sf(np.sum(np.array(periods) < 140) - 1, 8, 0.05) > 0.01
    assert np.median(periods) < 400


@pytest.mark.long
@pytest.mark.parametrize("name, optimum", [("shift1", 10.3), ("markov_sqrt", 10.0), ("ar2_tone", 27.1)])
def test_the_order_is_found_and_the_delay_is_near_the_optimum(name, optimum, rng):
    process = CHANGES[name]
    fitted, delays = ny.fit_detector(*(process.paths(1, 2500, change, rng)[0][0] for change in (2500, 0))), []
    for stream in process.paths(300, 300, 5, rng)[0]:
        fitted.reset()
        delays.append(fitted.scan(stream)[0].index - 4)
    assert fitted.order == process.order
    assert np.mean(delays) < 1.3 * optimum
    assert fitted.summary["expected_delay"]["after"] == pytest.approx(np.mean(delays), rel=0.25)


def test_whole_in_chunks_row_by_row_or_resumed(detector, rng, tmp_path):
    def comparable(alarms):
        return [replace(alarm, statistic=round(alarm.statistic, 2)) for alarm in alarms if alarm]

    stream = eventful(rng)
    whole = comparable(detector.scan(stream))
    assert {130, 900, 2000} <= {alarm.onset for alarm in whole}
    for feed in (
        lambda: [a for part in np.split(stream, [1, 2, 500, 901]) for a in detector.scan(part)],
        lambda: map(detector.update, stream),
    ):
        detector.reset()
        assert comparable(feed()) == whole
    for row in (1, 137, 1500):
        detector.reset()
        early = detector.scan(stream[:row])
        detector.save(tmp_path / "d.onnx")
        assert comparable(early + ny.load(tmp_path / "d.onnx").scan(stream[row:])) == whole


def test_gaps_and_wild_values_leave_the_statistic_finite(detector, rng):
    stream = autoregressive(rng, 900, 0.5)
    stream[:3], stream[100:300], stream[310], stream[320] = np.nan, np.nan, np.inf, -1e308
    stream[800:] += 5
    alarms, path = detector.trace(stream)
    assert np.isfinite(path).all() and 800 <= alarms[-1].index < 810


def test_a_lasting_fault_raises_one_alarm_and_the_next_fault_another(detector, rng):
    stream = autoregressive(rng, 6400, 0.5) + np.repeat([0, 4, 0, 4], [50, 6000, 150, 200])
    rows = [alarm.index for alarm in detector.scan(stream)]
    assert sum(50 <= row < 6050 for row in rows) == 1 and sum(row >= 6200 for row in rows) == 1


def test_a_false_alarm_does_not_hide_a_fault_soon_after(detector, rng):
    kicks = 0.8 * rng.normal(size=300)
    pushed = kicks + 3 * (np.arange(300) >= 100)
    blip = detector.scan(signal.lfilter([1], [1, -0.5], pushed))[0].index
    pushed[blip + 1 : blip + 40] = kicks[blip + 1 : blip + 40]
    detector.reset()
    first, second = detector.scan(signal.lfilter([1], [1, -0.5], pushed))
    assert first.index == blip and blip + 40 <= second.index < blip + 60


@pytest.mark.parametrize("step", [10, -10])
def test_the_onset_of_a_large_step(step, rng):
    fitted = ny.fit_detector(rng.normal(size=2000))
    for _ in range(20):
        fitted.reset()
        assert fitted.scan(rng.normal(size=130) + step * (np.arange(130) >= 103))[-1].onset == 103


def test_the_changed_column_and_the_time_are_named(rng):
    def frame(rows):
        return (
            pd.DataFrame(rng.normal(size=(rows, 20)))
            .add_prefix("c")
            .assign(at=pd.date_range("2024", periods=rows, freq="s"))
        )

    stream = frame(200)
    stream.loc[103:, "c7"] += 2.5
    fitted = ny.fit_detector(frame(2000))
    alarm = fitted.scan(stream)[-1]
    assert alarm.columns[0] == "c7" and alarm.timestamp == stream["at"][alarm.index]
    fitted.reset()
    assert list(filter(None, (fitted.update(row) for _, row in stream.iterrows())))[-1].index == alarm.index


CHANGED = {
    "spread": lambda x, rng: x * 0.4,
    "correlation": lambda x, rng: x @ np.linalg.cholesky([[1, 0.8], [0.8, 1]]).T,
    "dynamics": lambda x, rng: signal.lfilter([0.7], [1, 0.7], x, axis=0),
    "shape": lambda x, rng: 0.95 * np.sign(x) + 0.3 * rng.normal(size=x.shape),
}


@pytest.mark.parametrize("kind", CHANGED)
def test_each_kind_of_change_is_found_and_named(kind, rng):
    fitted, first = ny.fit_detector(rng.normal(size=(3000, 2))), []
    for _ in range(15):
        fitted.reset()
        first.append(fitted.scan(CHANGED[kind](rng.normal(size=(400, 2)), rng))[0])
    assert np.median([alarm.index for alarm in first]) < 50
    assert sum(alarm.fault == kind for alarm in first) >= 9


@pytest.mark.long
def test_the_likeliest_of_several_faults_is_named(rng):
    shifts = {"leak": [2, 0], "clog": [0, -2]}
    fitted = ny.fit_detector(
        rng.normal(size=(1500, 2)), {name: rng.normal(shift, 1, (600, 2)) for name, shift in shifts.items()}
    )
    for name, shift in shifts.items():
        fitted.reset()
        assert fitted.scan(rng.normal(shift, 1, (50, 2)))[0].fault == name


def test_no_window_spans_two_recordings(rng):
    assert Windows.of([np.arange(3.0)[:, None], np.arange(10.0, 13)[:, None]], 1).flat.tolist() == [
        [1, 0],
        [2, 1],
        [11, 10],
        [12, 11],
    ]
    assert ny.fit_detector([autoregressive(rng, 300) for _ in range(5)]).order == 1


def test_drift_and_a_short_recording_are_noted(rng):
    with pytest.warns(ny.NeymanWarning) as caught:
        fitted = ny.fit_detector(rng.normal(size=600) + np.linspace(0, 4, 600))
    assert "drifts" in str(caught[0].message) and "too short" in repr(fitted)
    assert 0 < fitted.false_alarm_chance(100) < 0.1


@pytest.mark.parametrize(
    "rows, options, needed", [(5, {"order": 10}, "152"), (300, {"false_alarm_period": 1e6}, "10,000")]
)
def test_too_few_rows_gives_the_number_needed(rows, options, needed, rng):
    with pytest.raises(ny.NeymanError, match=f"needs at least {needed} rows"):
        ny.fit_detector(rng.normal(size=rows), **options)


@pytest.fixture
def watched(cli, rng):
    """The alarms of stream.csv."""
    for name, values in (("normal", autoregressive(rng, 2000, 0.5)), ("stream", eventful(rng))):
        pd.DataFrame({"time": pd.date_range("2024", periods=len(values), freq="s"), "flow": values}).to_csv(
            f"{name}.csv", index=False
        )
    cli("watch", "--before", "normal.csv", "--period", 2000, "-o", "d.onnx")
    return cli("watch", "d.onnx", "stream.csv", "--plot", "statistic.png").splitlines()


def test_watch_prints_the_alarms_of_scan(watched, cli):
    assert [json.loads(line)["index"] for line in watched] == [a.index for a in ny.load("d.onnx").scan("stream.csv")]
    assert json.loads(watched[0])["timestamp"].startswith("2024-01-01 00:") and Path("statistic.png").stat().st_size
    Path("other.csv").write_text("A title\n\n" + Path("stream.csv").read_text().replace(",", ";").replace(".", ","))
    assert cli("watch", "d.onnx", "other.csv").splitlines() == watched
    Path("wrong.csv").write_text("a,b\n1,2\n")
    assert "column 'flow'" in cli.error("watch", "d.onnx", "wrong.csv")


def test_a_killed_watch_resumes_with_no_alarm_lost(watched, cli):
    lines = Path("stream.csv").read_bytes().splitlines(keepends=True)
    lines[51] = b"garbled\xff\n"  # this row's value was missing anyway
    Path("stream.csv").write_bytes(b"".join(lines))
    watched = cli("watch", "d.onnx", "stream.csv").splitlines()
    command = [sys.executable, "-m", "neyman", "watch", "d.onnx", "--checkpoint", "state.onnx"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"".join(lines[:140]))
        process.stdin.flush()
        first = process.stdout.readline().decode().strip()  # it arrives while the pipe is still open
        while not Path("state.onnx").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
        assert b"Line 52 of standard input has 1 fields" in process.stderr.read()
    assert [first, *cli("watch", "d.onnx", "stream.csv", "--checkpoint", "state.onnx").splitlines()] == watched


def indices(printed):
    return [json.loads(line)["index"] for line in printed.splitlines()]


def day(rng, number, rows=600):
    """With a fault from row 300 to row 320."""
    flow = autoregressive(rng, rows, 0.5) + 30 * (np.arange(rows) % 600 // 20 == 15)
    times = pd.date_range("2024", periods=rows, freq="s") + pd.Timedelta(seconds=600 * number)
    return pd.DataFrame({"time": times, "flow": flow}).to_csv(index=False)


@pytest.fixture
def saved(cli, rng):
    normal = pd.DataFrame(
        {"time": pd.date_range("2023", periods=3000, freq="s"), "flow": autoregressive(rng, 3000, 0.5)}
    )
    normal.to_csv("normal.csv", index=False)
    assert "one in 86,400 rows (1 day)" in cli("watch", "--before", "normal.csv", "--period", "1d", "-o", "d.onnx")
    return ["watch", "d.onnx", "--checkpoint", "state.onnx"]


def test_a_checkpoint_knows_its_files(saved, cli, rng):
    first, grown = day(rng, 0), day(rng, 1, 1200)
    Path("day1.csv").write_text(first)
    Path("day2.csv").write_text(
        grown[: grown.index("2024-01-01 00:20:00") + 20] + "900"
    )  # its last line is half written
    assert indices(cli(*saved, "day1.csv")) == [300] and indices(cli(*saved, "day2.csv")) == [900]
    Path("renamed.csv").write_text(grown)
    assert indices(cli(*saved, "renamed.csv")) == [1500]
    assert not cli(*saved, "day1.csv") and not cli(*saved, "renamed.csv")


def test_following_a_file_that_grows_and_is_rotated(saved, rng):
    first = day(rng, 0)
    Path("log.csv").write_text(first[:2005])
    command = [sys.executable, "-m", "neyman", *saved, "log.csv", "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with Path("log.csv").open("a") as log:
                log.write(first[2005:])
            assert indices(process.stdout.readline()) == [300]
            Path("log.csv").rename("log.1.csv")
            Path("log.csv").write_text(day(rng, 1))
            assert indices(process.stdout.readline()) == [900]
            Path("log.csv").write_text(day(rng, 2, 310))  # cut short and written anew
            assert indices(process.stdout.readline()) == [1500]
        finally:
            process.kill()


def test_the_state_is_saved_though_no_further_row_comes(saved, rng, monkeypatch):
    detector, path = ny.load("d.onnx"), Path("state.onnx")
    written, may_end, save = threading.Event(), threading.Event(), detector.save
    monkeypatch.setattr(detector, "save", lambda path: (save(path), written.set()))
    monkeypatch.setattr("neyman.monitoring.watching._SECONDS_BETWEEN_CHECKPOINTS", 0.3)
    Path("day.csv").write_text(day(rng, 0, 100))
    pieces = list(ny.Files("day.csv").pieces())

    def stalling(*_):
        yield from pieces * 2  # the second may end within a line, and is held back
        may_end.wait()

    monkeypatch.setattr(ny.Files, "pieces", stalling)
    watch = threading.Thread(target=list, args=[Watch(detector, path, False).events(ny.Files("day.csv"), follow=False)])
    watch.start()
    try:
        assert written.wait(60) and ny.load(path).rows_seen == 100
    finally:
        may_end.set()
        watch.join()


def test_events_a_report_and_accepting_from_the_command_line(saved, cli, rng):
    Path("day.csv").write_text(day(rng, 0))
    alarm, cleared = map(json.loads, cli("watch", "d.onnx", "day.csv", "--events", "--report", "r.html").splitlines())
    assert (alarm["onset_timestamp"], alarm["direction"], cleared["event"]) == ("2024-01-01 00:05:00", "up", "cleared")
    assert Path("r.html").read_text(encoding="utf-8").count("<img") == 2
    assert "needs the --checkpoint" in cli.error(*saved, "day.csv", "--accept")
    for name, shift in (("a", 30), ("b", 30), ("c", 0)):
        pd.DataFrame({"flow": shift + autoregressive(rng, 500, 0.5)}).to_csv(f"{name}.csv", index=False)
    assert indices(cli(*saved, "a.csv")) == [0] and not cli(*saved, "b.csv", "--accept")
    assert indices(cli(*saved, "c.csv")) == [1000]


def test_a_detector_whose_parts_do_not_fit_is_refused(detectors, tmp_path):
    crooked = copy.deepcopy(detectors["unknown"])
    crooked.rule.statistic.alternatives["at_x"][0] = 10**9
    crooked.save(tmp_path / "d.onnx")
    with pytest.raises(ny.NeymanError, match="do not fit together"):
        ny.load(tmp_path / "d.onnx")


def test_a_second_known_fault_is_reported_while_the_first_lasts(rng):
    faults = {name: rng.normal(shift, 1, (600, 3)) for name, shift in {"leak": [3, 0, 0], "clog": [0, -3, 0]}.items()}
    fitted, stream = (
        ny.fit_detector(rng.normal(size=(3000, 3)), faults, false_alarm_period=20_000),
        rng.normal(size=(1500, 3)),
    )
    stream[100:, 0] += 3
    stream[600:, 1] -= 3
    stream[1200:, 2] += 50
    assert [(own.fault, own.index // 100) for own in fitted.scan(stream) if own.index >= 100] == [
        ("leak", 1),
        ("clog", 6),
        ("level", 12),
    ]


@pytest.mark.long
def test_a_known_fault_among_several_modes(rng):
    process = SEVERAL_MODES["ring2"]
    fitted = ny.fit_detector(*(process.paths(1, 2500, change, rng)[0][0] for change in (2500, 0)))
    rows, exact = process.paths(1, 5000, 2500, rng)
    assert np.mean((fitted.evidence(rows[0])[:, 0] - exact[0]) ** 2) < 0.06 * np.var(exact)
