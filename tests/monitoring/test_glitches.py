"""Absurd entries in a recording are left out of it, and rare states of a plant are not."""

import numpy as np
import pandas as pd
import pytest

import neyman as ny
from neyman.monitoring.logs.glitches import are_glitches, are_stray_times

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
LATE = np.arange(4000) >= 3500


def log(rng):
    frame = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"])
    return frame.assign(time=pd.date_range("2026", periods=4000, freq="min"))


def watched(frame, **options):
    """The first alarm after the 3,000 rows of the recording, and the notes on glitches."""
    detector = ny.fit_detector(frame[:3000], false_alarm_period=100_000, **options)
    (alarm,) = detector.scan(frame[3000:])
    return alarm, [note for note in detector.summary["notes"] if "glitch" in note]


@pytest.mark.parametrize(
    "rows, values",
    [
        (np.s_[500:506], -999),
        (np.s_[500:600], np.linspace(1e3, 1e4, 100)),
        (np.s_[10:3000:50], 32767),
        (np.s_[10:3000:20], np.resize([-999, 9999], 150)),
    ],
)
def test_glitches_in_a_burst_or_at_a_steady_rate(rows, values, rng):
    frame = log(rng)
    frame["b"] += 20 * LATE
    frame.iloc[rows, 1] = values
    alarm, (note,) = watched(frame)
    assert alarm.index == 500 and alarm.expected == pytest.approx(0, abs=0.1) and "'b'" in note


def test_a_glitch_in_a_constant_column(rng):
    frame = log(rng).assign(b=5.0 + LATE)
    frame.loc[700, "b"] = -999
    alarm, notes = watched(frame)
    assert (alarm.index, alarm.expected, alarm.observed, len(notes)) == (500, 5, 6, 1)


def test_a_glitch_in_a_given_column(rng):
    frame = log(rng)
    frame["b"] += 20 * frame["a"] + 10 * LATE
    frame.loc[700, "a"] = -999
    alarm, (note,) = watched(frame, given="a")
    assert 500 <= alarm.index <= 502 and "'a'" in note


@pytest.mark.parametrize("rows, stamp", [([700], "1970"), (range(40), "1970"), ([2999], "2099"), ([9], "2026-01-09")])
@pytest.mark.parametrize("days, kind", [(5, "gap"), (-5, "backward")])
def test_a_wrong_time_leaves_the_clock_watched(rows, stamp, days, kind, rng):
    frame = log(rng)
    frame.loc[LATE, "time"] += pd.Timedelta(days=days)
    frame.loc[rows, "time"] = pd.Timestamp(stamp)
    alarm, notes = watched(frame)
    assert (alarm.index, alarm.fault, len(notes)) == (500, kind, 1)


def test_rare_states_are_no_glitches(rng):
    noise, rare = rng.normal(size=4000), np.arange(4000) % 400 < 8
    columns = [np.where(rare, 0, 1000 + noise), np.where(rare, 100, noise / 10), rng.standard_t(3, 4000)]
    flags = [255.0 * (rng.permutation(4000) < count) for count in (10, 20, 199, 200, 201)]
    assert not any(are_glitches(column).any() for column in [*columns, *flags, 1.0 * (np.arange(4000) == 7)])


def test_outages_and_midnights_are_no_stray_times():
    minutes = 60.0 * np.arange(4000)
    assert not any(are_stray_times(own).any() for own in (minutes + 1e6 * LATE, minutes % 86_400, minutes // 600))
