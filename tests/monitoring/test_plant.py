"""What real plants do to a detector: cycles, counters, holes, broken sensors, and one fault on top of another."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
RARE = 100_000  # a period at which a test's few thousand rows hold no false alarm


def sensors(rng, rows, start=None, step="min", names="abc"):
    frame = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))
    return frame if start is None else frame.assign(time=pd.date_range(start, periods=rows, freq=step))


def told(alarms):
    return [(alarm.index, alarm.fault, alarm.columns) for alarm in alarms]


@pytest.fixture(scope="module")
def fitted():
    with warnings.catch_warnings(action="ignore"):
        return ny.fit_detector(sensors(np.random.default_rng(1), 4000, "2024"), false_alarm_period=RARE)


@pytest.fixture
def detector(fitted):
    fitted.reset()
    return fitted


def test_a_constant_column_changes_nothing_until_it_moves(rng):
    detector = ny.fit_detector(sensors(rng, 3000, names="ab").assign(k=7.3), false_alarm_period=RARE)
    stream = sensors(rng, 1500, names="ab").assign(k=7.3)
    stream.loc[500:, "a"] += 10
    stream.loc[520:, "k"] = 7.4
    alarms = detector.scan(stream)
    assert told(alarms) == [(500, "level", ["a"]), (520, "level", ["k"])]
    assert (alarms[1].expected, alarms[1].observed) == pytest.approx((7.3, 7.4))


@pytest.mark.parametrize("earlier, size, step", [(slice(100, 102), 8, 152), (slice(100, None), 1, 20_000)])
def test_an_earlier_fault_does_not_hide_a_step_in_another_column(earlier, size, step, detector, rng):
    stream = sensors(rng, step + 500)
    stream.loc[earlier, "a"] += size
    stream.loc[step:, "c"] += 50
    first, second = detector.scan(stream)
    assert first.columns[0] == "a" and (second.index, second.onset, second.columns) == (step, step, ["c"])
    assert (second.direction, second.size, second.expected) == (
        "up",
        pytest.approx(50, abs=4),
        pytest.approx(0, abs=0.1),
    )


def test_a_lasting_fault_is_reported_once_then_when_much_larger_and_then_cleared(detector, rng):
    stream = sensors(rng, 9000, "2025")
    stream["b"] -= np.repeat([0, 2, 12, 0], [200, 4000, 4000, 800])
    events = detector.events(stream)
    assert [(own.event, own.columns, own.direction) for own in events] == [
        *[("alarm", ["b"], "down")] * 2,
        ("cleared", ["b"], None),
    ]
    assert [own.onset for own in events] == pytest.approx([200, 4200, 8200], abs=6)
    assert events[0].onset_timestamp == stream["time"][events[0].onset]


@pytest.mark.parametrize("shift, scale", [(1, 1), (0.7, 1), (0, 3), (0, 0.3)])
@pytest.mark.parametrize("names", ["a", "abc"])
def test_a_lasting_fault_gives_one_alarm(shift, scale, names, detector, rng):
    counts = []
    for _ in range(10):
        detector.reset()
        stream = sensors(rng, 3000)
        stream.loc[100:, list(names)] = shift + scale * stream.loc[100:, list(names)]
        counts.append(len(detector.scan(stream)))
    assert min(counts) == 1 and sum(counts) <= 13


def test_of_two_sensors_that_agree_the_one_that_fails_is_named_once(rng):
    def twins(rows):
        level = signal.lfilter([1], [1, -0.95], rng.normal(size=rows))
        return pd.DataFrame({name: level + 0.1 * rng.normal(size=rows) for name in "ab"}).assign(
            c=rng.normal(size=rows)
        )

    detector, stream = ny.fit_detector(twins(4000), false_alarm_period=RARE), twins(3000)
    stream.loc[500:, "b"] += 20
    stream.loc[2000:, "c"] += 3
    assert [alarm.columns for alarm in detector.scan(stream)] == [["b"], ["c"]]


@pytest.mark.parametrize("when", [101, 600])
@pytest.mark.parametrize("shift, scale", [(6, 1), (0, 5)])
def test_an_accepted_change_is_the_new_normal(when, shift, scale, detector, rng):
    stream = sensors(rng, 4000)
    stream.loc[90:2999, "a"] = shift + scale * stream.loc[90:2999, "a"]
    assert (
        len(detector.scan(stream[:when])) == 1
        and detector.accept() == ["a"]
        and len(detector.scan(stream[when:3000])) == 0
    )
    (back,) = detector.scan(stream[3000:])
    assert back.columns == ["a"] and back.index < 3100


@pytest.mark.parametrize("names", ["b", "abc"])
@pytest.mark.parametrize("value, kind, delay", [(np.nan, "dead", 4), (np.inf, "infinite", 0), (0.25, "frozen", 5)])
def test_a_broken_sensor_is_an_alarm_of_its_own_kind(names, value, kind, delay, detector, rng):
    stream = sensors(rng, 3500)
    stream.loc[100:2999, list(names)] = value
    alarm, cleared = detector.events(stream)
    assert (alarm.index, alarm.fault, alarm.columns) == (100 + delay, kind, list(names)) and abs(alarm.onset - 100) <= 1
    assert (cleared.event, cleared.index, cleared.columns) == ("cleared", 3000, list(names))


@pytest.mark.parametrize("jump, kind", [("60D", "gap"), ("-1h", "backward")])
def test_a_clock_that_jumps(jump, kind, detector, rng):
    stream = sensors(rng, 600, "2025")
    stream.loc[300:, "time"] += pd.Timedelta(jump)
    (alarm,) = detector.scan(stream)
    assert (alarm.index, alarm.fault, alarm.expected) == (300, kind, 60)
    assert alarm.observed == pd.Timedelta(jump).total_seconds() + 60


def test_holes_and_gaps_at_the_usual_rate_are_normal(rng):
    def log(rows):
        frame = sensors(rng, rows, "2024", names=[f"s{k}" for k in range(20)])
        values = frame.columns[:20]
        frame[values] = (frame[values] + rng.normal(size=(rows, 1))).mask(rng.random((rows, 20)) < 0.03)
        frame["slow"] = np.where(np.arange(rows) % 10, np.nan, rng.normal(size=rows))
        return frame[(rng.random(rows) > 0.05) | (np.arange(rows) % 10 == 0)].reset_index(drop=True)

    detector, stream = ny.fit_detector(log(6000), false_alarm_period=RARE), log(6000)
    stream.loc[3000:, "s7"] += 3
    stream.loc[4000:, "slow"] += 3
    first, second = detector.scan(stream)
    assert first.columns == ["s7"] and 3000 <= first.index < 3015
    assert second.columns == ["slow"] and 4000 <= second.index < 4100


def test_a_number_may_stand_for_a_missing_value(rng):
    def log(rows):
        return np.where(rng.random(rows) < 0.02, -999, rng.normal(size=rows))

    detector = ny.fit_detector(log(3000), missing=-999, false_alarm_period=RARE)
    assert [alarm.fault for alarm in detector.scan(np.r_[log(1000), [-999] * 50, rng.normal(3, 1, 100)])] == [
        "dead",
        "level",
    ]


def test_a_burst_that_has_passed_does_not_hide_its_like(rng):
    detector, stream = ny.fit_detector(rng.normal(size=900)), rng.normal(size=700)
    stream[[100, 600]] = 12
    assert {100, 600} <= {alarm.index for alarm in detector.scan(stream)}


def test_one_wild_row(detector, rng):
    stream = sensors(rng, 1000)
    stream.loc[400, "b"] = 1e6
    assert told(detector.scan(stream)) == [(400, "level", ["b"])]


def days(rng, peaks, timed, first=0):
    """288 rows a day: 20 by night, and each day's peak from 8 to 18 o'clock."""
    working = (np.arange(288) >= 96) & (np.arange(288) < 216)
    load = np.concatenate([np.where(working, peak, 20) for peak in peaks])
    frame = pd.DataFrame({"load": load + 2 * rng.normal(size=len(load))})
    return (frame.assign(time=pd.date_range("2024-01-01", periods=len(load), freq="5min")) if timed else frame)[first:]


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("week, weeks", [([80] * 7, 2), ([80] * 5 + [20] * 2, 2), ([80] * 5 + [30] * 2, 4)])
def test_a_day_that_peaks_low_or_never_rises(timed, week, weeks, rng):
    detector = ny.fit_detector(days(rng, week * weeks, timed), false_alarm_period=20_000)
    for peak, first in ((40, 0), (20, 0), (20, 150)):
        detector.reset()
        (alarm,) = detector.scan(days(rng, [*week, 80, 80, peak, *week[3:]], timed, first))
        assert 0 <= alarm.index + first - (9 * 288 + 96) < 5 and alarm.expected == pytest.approx(80, abs=3)


def test_a_season_may_be_stated_or_refused(rng):
    recording = days(rng, [80] * 3, True)
    assert [ny.fit_detector(recording, season=own).summary["seasons"] for own in ("1d", 288, None)] == [
        ["1 day"],
        ["288 rows"],
        [],
    ]
    with pytest.raises(ny.NeymanError, match="7 days needs a recording of two such cycles"):
        ny.fit_detector(recording, season="week")
    with pytest.raises(ny.NeymanError, match="needs a column of times"):
        ny.fit_detector(recording[["load"]], season="1d")


@pytest.mark.long
def test_noise_and_wander_have_no_season(rng):
    for memory in np.repeat([0, 0.9, 0.99, 1], 5):
        frame = sensors(rng, 1000, "2024", "15min", "a")
        frame["a"] = signal.lfilter([1], [1, -memory], frame["a"])
        assert not ny.fit_detector(frame).summary["seasons"]


PROCESSES = {
    **{f"counts of {mean}": lambda rng, rows, mean=mean: rng.poisson(mean, rows) for mean in (0.05, 1, 20)},
    "wander": lambda rng, rows: (
        rng.normal(size=rows)
        + 0.5 * signal.lfilter([(1 - 0.998**2) ** 0.5], [1, -0.998], rng.normal(size=rows + 2000))[2000:]
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", PROCESSES)
def test_the_period_holds_on_counts_and_with_wander(name, rng):
    periods = []
    for seed in range(12):
        detector = ny.fit_detector(PROCESSES[name](rng, 2500), seed=seed)
        periods.append(100 / max(len(detector.scan(PROCESSES[name](rng, 100_000))), 1))
    assert stats.binom.sf(np.sum(np.array(periods) < 0.7) - 1, 12, 0.05) > 0.05 and np.median(periods) < 2.5


def test_counters_are_watched_by_their_increase_and_statuses_as_they_are(rng):
    def log(speeds, start):
        frame = sensors(rng, len(speeds), names="a").assign(
            status=rng.choice(["RUN", "IDLE"], len(speeds), p=[0.9, 0.1])
        )
        return frame.assign(tick=start + np.arange(len(speeds)), odometer=start + rng.gamma(20, speeds / 20).cumsum())

    detector = ny.fit_detector(log(np.ones(3000), 0), false_alarm_period=RARE)
    stream = log(np.repeat([1.0, 2.0], [1000, 2000]), 50_000)
    stream.loc[2000:, "status"] = "FAULT"
    faster, fault = detector.scan(stream)
    assert (
        faster.columns == ["odometer"] and 1000 <= faster.index < 1010 and faster.expected == pytest.approx(1, abs=0.05)
    )
    assert (fault.index, fault.columns, fault.observed) == (2000, ["status"], "FAULT")


@pytest.mark.long
def test_a_slow_ramp_is_not_absorbed(rng):
    found = []
    for seed in range(8):
        detector = ny.fit_detector(rng.normal(size=5000), false_alarm_period=RARE, seed=seed)
        found.append(detector.scan(rng.normal(size=2000) + np.arange(2000) / 2000)[0].index)
    assert 600 < np.median(found) < 950 and max(found) < 1300


def test_a_given_load_is_conditioned_on_and_not_watched(rng):
    def log(rows, highest):
        load = np.repeat(rng.uniform(0, highest, rows // 100), 100)
        heat = signal.lfilter([0.2], [1, -0.8], 10 * load, zi=[8 * load[0]])[0]
        return pd.DataFrame(
            {"load": load, "heat": heat + rng.normal(size=rows), "power": load**2 + rng.normal(size=rows)}
        )

    detector, stream = ny.fit_detector(log(8000, 5), given="load", false_alarm_period=RARE), log(3000, 3)
    stream.loc[2050:, "power"] += 3
    (alarm,) = detector.scan(stream)
    assert alarm.columns == ["power"] and 2050 <= alarm.index < 2060
    assert alarm.expected == pytest.approx(stream["load"][alarm.index] ** 2, abs=0.4)


def fleet(rng, rows, machines):
    number = rng.integers(machines, size=rows)
    frame = pd.DataFrame(
        {"unit": [f"m{k}" for k in number], "heat": 10 * number + (1 + number) * rng.normal(size=rows)}
    )
    return frame.assign(time=pd.date_range("2024", periods=rows, freq="s"))


def test_each_machine_has_its_own_normal(rng):
    detector, stream = ny.fit_detector(fleet(rng, 20_000, 10), by="unit", false_alarm_period=RARE), fleet(rng, 5000, 10)
    stream.loc[(stream.index >= 1000) & (stream["unit"] == "m0"), "heat"] += 10  # which is normal for m1
    stream.loc[4000:4002, "unit"] = "new"
    fault, stranger = detector.scan(stream)
    assert (fault.machine, fault.index) == ("m0", stream[1000:].query("unit == 'm0'").index[0])
    assert (stranger.index, stranger.fault, stranger.machine) == (4000, "unknown machine", "new")


@pytest.mark.parametrize("pieces", [1, 50])
def test_a_machine_that_falls_silent_is_noticed_while_it_is(pieces, rng):
    detector, stream = ny.fit_detector(fleet(rng, 20_000, 10), by="unit", false_alarm_period=RARE), fleet(rng, 5000, 10)
    stream.loc[1000:2999, "unit"], stream.loc[1000:2999, "heat"] = np.resize([f"m{k}" for k in range(9)], 2000), np.nan
    stream.loc[1000:2999, "heat"] = (own := np.resize(np.arange(9), 2000)) * 10 + (1 + own) * rng.normal(size=2000)
    stream.loc[4000:, "time"] += pd.Timedelta("60D")
    events = [own for rows in np.split(np.arange(5000), pieces) for own in detector.events(stream.iloc[rows])]
    silent, stopped = (own for own in events if own.event == "alarm")
    assert (silent.fault, silent.machine, stopped.fault, stopped.machine, stopped.index) == (
        "gap",
        "m9",
        "gap",
        None,
        4000,
    )
    assert 1000 < silent.index < 1500 and (events[1].event, events[1].index) == (
        "cleared",
        stream[3000:].query("unit == 'm9'").index[0],
    )


def test_one_period_holds_for_the_whole_log(rng):
    detector = ny.fit_detector(fleet(rng, 30_000, 30), by="unit", false_alarm_period="10min")
    assert detector.summary["false_alarm_period"] == pytest.approx(600, rel=0.1)
    assert 0.7 * 600 < 200_000 / len(detector.scan(fleet(rng, 200_000, 30))) < 3 * 600


@pytest.mark.parametrize(
    "spelled",
    [
        lambda at: {"Date": at.strftime("%d/%m/%Y"), "Time": at.strftime("%H:%M:%S")},
        lambda at: {"when": at.strftime("%m/%d/%Y %I:%M %p")},
        lambda at: {"when": at.strftime("%Y-%m-%dT%H:%M:%S+02:00")},
        lambda at: {"timestamp": (at - pd.Timestamp(0)) // pd.Timedelta("1ms")},
        lambda at: {"time": at.strftime("%H:%M:%S")},
        lambda at: {"clock": at.strftime("%H:%M:%S"), "day": at.strftime("%Y/%m/%d")},
        lambda at: {"day": at.strftime("%m/%d/%y"), "clock": at.strftime("%I:%M:%S %p")},
        lambda at: {"date": at.strftime("%d.%m.%Y"), "time": at.strftime("%H.%M.%S")},
        lambda at: {"date": at.strftime("%Y%m%d").astype(int), "time": at.strftime("%H%M%S").astype(int)},
        lambda at: {"timestamp": at.strftime("%Y%m%d%H%M%S").astype(int)},
        lambda at: {"time": (at - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")},
        lambda at: {name: getattr(at, name) for name in ("year", "month", "day", "hour", "minute")},
    ],
)
@pytest.mark.long
def test_times_as_loggers_write_them(spelled, rng):
    def log(start, rows):
        return sensors(rng, rows, names="a").assign(**spelled(pd.date_range(start, periods=rows, freq="10min")))

    detector, stream = ny.fit_detector(log("2024-01-02", 1200), false_alarm_period="300d"), log("2024-02-01", 3000)
    stream.loc[2500:, "a"] += 20
    (alarm,) = [alarm for part in range(0, 3000, 100) for alarm in detector.scan(stream[part : part + 100])]
    assert detector.summary["false_alarm_period"] == pytest.approx(300 * 144)
    if "Date" in stream:
        assert alarm.onset_timestamp == "18/02/2024 08:40:00"


@pytest.mark.long
@pytest.mark.parametrize(
    "draw",
    [lambda rng, n: rng.random(n) < 0.005, lambda rng, n: rng.lognormal(size=n), lambda rng, n: rng.standard_t(3, n)],
)
def test_rare_flags_and_heavy_tails_keep_the_period(draw, rng):
    def log(rows):
        return np.c_[draw(rng, rows), rng.normal(size=rows)]

    alarms = sum(len(ny.fit_detector(log(10_000), false_alarm_period=10_000).scan(log(100_000))) for _ in range(4))
    assert stats.poisson.sf(alarms - 1, 40 / 0.7) > 0.01


def test_summer_time_costs_a_day_and_leaves_the_detector_awake(rng):
    at = pd.date_range("2024-02-10", periods=96 * 80, freq="15min", tz="Europe/Berlin")
    log = pd.DataFrame({"time": at, "load": 5.0 * ((at.hour >= 8) & (at.hour < 17)) + 0.3 * rng.normal(size=len(at))})
    log.loc[96 * 70 :, "load"] += 2
    *changeover, step = ny.fit_detector(log[: 96 * 35], false_alarm_period="300d").scan(log[96 * 35 :])
    assert step.index - 96 * 35 in range(3) and len(changeover) <= 2


def test_a_fault_that_shows_only_while_the_machine_runs(rng):
    def log(rows, factor):
        on = np.repeat(np.arange(rows) % 2, rng.integers(30, 120, rows))[:rows]
        return pd.DataFrame({"on": on, "current": on * rng.normal(12 * factor, 0.3, rows)})

    detector = ny.fit_detector(log(8000, 1), given="on", false_alarm_period=RARE)
    assert not detector.summary["seasons"] and 1 <= len(detector.scan(log(8000, 0.5))) <= 3


@pytest.mark.parametrize(
    "flaky",
    [
        lambda x, rng: np.where(rng.random(len(x)) < 0.7, np.nan, x),
        lambda x, rng: np.where(rng.random(len(x)) < 0.1, np.inf, x),
        lambda x, rng: x[::10].repeat(10),
    ],
)
def test_a_flaky_sensor_is_one_fault(flaky, detector, rng):
    stream = sensors(rng, 5000)
    stream["a"] = flaky(stream["a"].to_numpy(), rng)
    assert 1 <= len(detector.scan(stream)) <= 6


@pytest.mark.parametrize("scale", [30, 10_000])
def test_a_sensor_gone_wild_is_a_few_alarms_and_hides_nothing_afterwards(scale, detector, rng):
    stream = sensors(rng, 2500)
    stream.loc[100:1999, "a"] *= scale
    stream.loc[2010:, "a"] += 50
    *wild, step = detector.scan(stream)
    assert 1 <= len(wild) <= 5 and step.index == 2010


def test_a_shift_within_the_range_of_a_wandering_column_is_not_cleared(rng):
    level = signal.lfilter([1], [1, -0.98], rng.normal(size=8000))
    detector, stream = (
        ny.fit_detector(level[:5000], false_alarm_period=RARE),
        0.3 * level[5000:] + rng.normal(0, 0.9, 3000),
    )
    stream[1000:] += 14
    assert [own.event for own in detector.events(stream[995:])] == ["alarm"]


def test_a_faint_fault_does_not_hide_a_plain_one_the_other_way(detector, rng):
    stream = sensors(rng, 3000)
    stream["a"] += np.repeat([0, 1.5, -3.5], 1000)
    assert [(own.direction, own.index // 20) for own in detector.scan(stream)] == [("up", 50), ("down", 100)]


@pytest.mark.parametrize("when", [105, 125])
def test_a_fault_that_passes_is_not_accepted(when, detector, rng):
    stream = sensors(rng, 3000)
    stream.loc[100:119, "a"] += 8
    detector.scan(stream[:when])
    detector.accept()
    assert [own.event for own in detector.events(stream[when:])] == ["cleared"]


def test_each_new_status_and_a_stuck_clock_are_reported(rng):
    detector = ny.fit_detector(sensors(rng, 3000, "2024").assign(state="RUN"), false_alarm_period=RARE)
    stream = sensors(rng, 900, "2025").assign(state=np.repeat(["RUN", "MAINT", "FIRE"], 300))
    stream.loc[800:, "time"] = stream["time"][800]
    assert [(own.onset, own.observed) for own in detector.scan(stream)[:2]] == [(300, "MAINT"), (600, "FIRE")]
    detector.reset()
    assert detector.scan(stream)[2].fault == "frozen"


def test_a_lost_row_is_no_rise_of_a_counter(rng):
    def log(start):
        return sensors(rng, 3000, start, names="a").assign(kwh=rng.normal(10, 0.3, 3000).cumsum())

    assert not ny.fit_detector(log("2024"), false_alarm_period=RARE).scan(log("2025").drop(range(100, 3000, 200)))


def test_a_stream_may_start_while_a_given_column_is_still_taking_effect(rng):
    aim = np.repeat(rng.uniform(0, 5, 60), 200)
    log = pd.DataFrame({"aim": aim, "heat": signal.lfilter([0.05], [1, -0.95], 10 * aim) + rng.normal(size=len(aim))})
    detector = ny.fit_detector(log[:8000], given="aim", false_alarm_period=RARE)
    for start in range(8020, 11_000, 200):
        detector.reset()
        assert not detector.scan(log[start : start + 400])


def test_a_machine_is_the_same_as_a_number_and_as_text(rng):
    log = sensors(rng, 1500, names="a").assign(unit=[1.1, 1.2, 2.0] * 500)
    assert not ny.fit_detector(log, by="unit", false_alarm_period=20_000).scan(log[:30].astype({"unit": str}))


@pytest.mark.parametrize(
    "level, noise, glitch",
    [(0, 1, -9999), (0, 1, 65535), (1e7, 0.01, 1e7), (1e9, 1, 1e9), (1e9, 0.01, 1e9), (1e12, 1, 1e12)],
)
def test_neither_a_glitch_in_the_recording_nor_a_great_level_blinds_a_column(level, noise, glitch, rng):
    recording = rng.normal(level, noise, 5000)
    recording[1234] = glitch
    stream = rng.normal(level + 3 * noise * (np.arange(1500) >= 200), noise)
    (alarm,) = ny.fit_detector(recording, false_alarm_period=RARE).scan(stream)
    assert 200 <= alarm.index < 208


def test_what_cannot_be_judged_is_left_alone(rng):
    def log(start):
        frame = sensors(rng, 3000, names="a").assign(
            unit=["p", "q"] * 1500, batch=[f"B{(start + k) // 300}" for k in range(3000)]
        )
        frame["lab"] = np.where(np.arange(3000) % 800, np.nan, rng.normal(size=3000))
        frame["load"] = np.where(frame["unit"] == "p", rng.normal(size=3000), np.nan)
        frame["oil"] = np.where((frame["unit"] == "p") | (frame.index % 700 == 1), rng.normal(size=3000), np.nan)
        return frame

    detector, stream = ny.fit_detector(log(0), by="unit", given="load", false_alarm_period=RARE), log(3000)
    stream.loc[2000:, "a"] += 5 * (stream["unit"] == "q")
    assert [(own.machine, own.columns) for own in detector.scan(stream)] == [("q", ["a"])]


@pytest.mark.parametrize("elapsed", [False, True])
def test_times_in_the_index_of_a_frame(elapsed, rng):
    def log(rows):
        frame = sensors(rng, rows, "2024", "10min")
        return frame.assign(time=frame["time"] - frame["time"][0] if elapsed else frame["time"]).set_index("time")

    detector, stream = ny.fit_detector(log(2000), false_alarm_period="300d"), log(300)
    stream.iloc[200:, 0] += 20
    assert [own.timestamp for own in detector.scan(stream)] == [stream.index[200]]
    with pytest.raises(ny.NeymanError, match="oldest row first"):
        ny.fit_detector(sensors(rng, 2000, "2024")[::-1])


@pytest.mark.parametrize(
    "labelled",
    [
        lambda at: at.astype(str),
        lambda at: at.to_period("10min"),
        lambda at: pd.Index(at.as_unit("s").asi8),
        lambda at: pd.Index(at.as_unit("ms").asi8, name="timestamp"),
    ],
)
def test_an_index_holds_times_as_a_column_does(labelled, rng):
    log = sensors(rng, 2300).set_axis(labelled(pd.date_range("2024", periods=2300, freq="10min")))
    detector, stream = ny.fit_detector(log[:2000], false_alarm_period="300d"), log.iloc[np.r_[2000:2100, 2200:2300]]
    assert told(detector.scan(stream)) == [(100, "gap", [])]
    detector.reset()
    assert told(filter(None, (detector.update(row) for _, row in stream.iterrows()))) == [(100, "gap", [])]


def test_a_counter_may_be_reset_but_not_fall(rng):
    count = 1e6 + rng.normal(10, 1, 4000).cumsum()
    detector = ny.fit_detector(count[:3000], false_alarm_period=RARE)
    for fall, alarms in ((count[3499], []), (20_000, [500]), (20 * np.arange(1, 501), [500])):
        detector.reset()
        assert [own.index for own in detector.scan(np.r_[count[3000:3500], count[3500:] - fall])] == alarms


@pytest.mark.parametrize("statuses, seen_once", [(20, []), (3, ["TEST"])])
def test_a_new_status_among_many_or_rare_ones(statuses, seen_once, rng):
    log = sensors(rng, 4000, names="a").assign(state=rng.choice([f"S{k}" for k in range(statuses)], 4000))
    log.loc[range(len(seen_once)), "state"], log.loc[3500, "state"] = seen_once, "TRIP"
    (alarm,) = ny.fit_detector(log[:3000], false_alarm_period=RARE).scan(log[3000:])
    assert (alarm.index, alarm.observed) == (500, "TRIP")


@pytest.mark.parametrize("statuses", [3, 12])
def test_a_status_that_lasts_is_one_alarm_and_hides_no_other(statuses, rng):
    log = sensors(rng, 5500, names="a").assign(state=rng.choice([f"S{k}" for k in range(statuses)], 5500))
    log.loc[3500:3999, "state"], log.loc[4000:4499, "state"] = "TRIP", "FIRE"
    events = ny.fit_detector(log[:3000], false_alarm_period=RARE).events(log[3000:])
    assert [(own.event, own.observed) for own in events] == [("alarm", "TRIP"), ("alarm", "FIRE"), ("cleared", None)]


def test_too_many_statuses_to_know_a_new_one_are_noted(rng):
    log = sensors(rng, 3000, names="a").assign(state=[f"S{k}" for k in rng.zipf(2, 3000)])
    assert any("many rare values" in note for note in ny.fit_detector(log).summary["notes"])


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("logs", [1, pytest.param(8, marks=pytest.mark.long)])
def test_a_step_is_laid_to_its_own_sensor_and_measured_from_where_that_was(lag, logs, rng):
    for _ in range(logs):
        level = signal.lfilter([0.2], [1, -0.98], rng.normal(size=4003))
        log = 0.05 * sensors(rng, 4000, names="ab") + np.c_[level[3:], level[3 - lag :][:4000]]
        log.loc[3500:, "a"] -= 1.2
        first, *later = ny.fit_detector(log[:3000], false_alarm_period=RARE).scan(log[3000:])
        assert (first.columns, first.direction) == (["a"], "down") and abs(first.onset - 500) <= 1
        assert first.observed - first.expected == pytest.approx(-1.2, abs=0.6) and (lag or not later)


@pytest.mark.long
def test_tennessee_eastman(data):
    def plant(name):
        return np.loadtxt(data / f"tennessee_eastman/d{name}.dat")

    detector = ny.fit_detector(plant("00").T)
    assert len(detector.scan(plant("00_te"))) <= 2
    for fault in ("01", "04", "05", "07", "10", "11", "14", "16", "19"):
        detector.reset()
        first = next(alarm for alarm in detector.scan(plant(f"{fault}_te")) if alarm.index >= 160)
        assert first.index < 190 and (fault > "04" or abs(first.onset - 160) <= 5)


EVENTS = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.sampled_from(["shift", "noise", "spike", "dead", "infinite", "frozen", "ramp"]),
        st.integers(0, 550),
        st.sampled_from([1, 3, 20, 200, 1000]),
        st.sampled_from([-300.0, -4.0, 1.0, 8.0, 30.0, 100.0]),
    ),
    max_size=6,
)


def eventful(events, seed):
    rows = np.random.default_rng(seed).normal(size=(700, 3))
    for column, kind, start, length, size in events:
        own = rows[start : start + (1 if kind == "spike" else length), column]
        if kind in ("shift", "spike", "ramp"):
            own += size * {"shift": 1, "spike": 1e4, "ramp": np.arange(len(own)) / 300}[kind]
        elif kind == "noise":
            own += min(abs(size), 2) * np.random.default_rng(start).normal(size=len(own))
        else:
            rows[start : min(start + length, 590), column] = {"dead": np.nan, "infinite": np.inf, "frozen": own[0]}[
                kind
            ]
    return rows


@settings(max_examples=300)
@given(EVENTS, st.integers(0, 2), st.integers(0, 99))
def test_no_earlier_events_hide_a_great_step(fitted, events, column, seed):
    rows = eventful(events, seed)
    rows[600:, column] += np.copysign(50, rows[600, column])  # away from normal, since a way back is no fault
    fitted.reset()
    assert any(600 <= own.index < 603 and "abc"[column] in own.columns for own in fitted.scan(rows))


@pytest.mark.long
def test_a_log_with_everything_in_it_gives_the_same_events_however_it_is_fed(rng, tmp_path):
    def log(start, rows):
        at, load = pd.date_range(start, periods=rows, freq="10min"), np.repeat(rng.uniform(0, 3, rows // 50), 50)
        frame = pd.DataFrame({"time": at, "unit": np.resize(["a", "b"], rows), "load": load})
        frame["heat"] = np.where(rng.random(rows) < 0.03, np.nan, 4 * load + 6 * (at.hour > 11) + rng.normal(size=rows))
        return frame.assign(kwh=rng.poisson(5, rows).cumsum(), state=rng.choice(["RUN", "IDLE"], rows))

    detector, stream = ny.fit_detector(log("2024", 3000), given="load", by="unit"), log("2025", 900)
    stream.loc[200:, "heat"] += 8 * (stream["unit"] == "a")
    stream.loc[500:520, "state"], stream.loc[700:800, "heat"] = "FAULT", np.nan

    def fed(size, resumed):
        own, events = detector, []
        own.reset()
        for start in range(0, 900, size):
            events += own.events(stream[start : start + size])
            if start + size == 300:
                assert own.accept("a") == ["heat"]
            if resumed:
                own.save(tmp_path / "d.onnx")
                own = ny.load(tmp_path / "d.onnx")
        return [(own.index, own.onset, own.fault, own.event, own.machine, own.onset_timestamp) for own in events]

    assert detector.summary["seasons"] == ["1 day"] and len(whole := fed(300, False)) > 6
    assert fed(1, False) == whole and fed(30, True) == whole


@given(EVENTS, st.lists(st.integers(0, 700), max_size=4), st.integers(0, 99))
def test_whole_in_chunks_or_resumed_the_events_are_the_same(fitted, tmp_path_factory, events, cuts, seed):
    rows, path = eventful(events, seed), tmp_path_factory.mktemp("state") / "d.onnx"
    times = np.datetime64("2025-01-01T00:00", "us") + np.arange(700) * np.timedelta64(1, "m")
    fitted.reset()
    whole = fitted.events(rows, times)
    fitted.reset()
    assert [own for row, at in zip(rows, times) if (own := fitted.update(row, at))] == [
        own for own in whole if own.event == "alarm"
    ]
    fitted.reset()
    detector, found = fitted, []
    for part in np.split(np.arange(700), sorted(cuts)):
        found += detector.events(rows[part], times[part])
        detector.save(path)
        detector = ny.load(path)
    assert found == whole
