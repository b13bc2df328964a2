"""Stops, codes, totals and statuses, as a plant's logs really have them."""

import numpy as np
import pytest

import neyman as ny

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
RECORDED, ROWS, ONSET = 5000, 8000, 2000
LATE = np.arange(ROWS) >= RECORDED + ONSET


def alarms_on(column, **others):
    """With a period so long that chance gives none."""
    columns = {"x": column, **others}
    detector = ny.fit_detector(
        {k: own[:RECORDED] for k, own in columns.items()}, None, "auto", 400_000, given=[*others]
    )
    return detector.scan({k: own[RECORDED:] for k, own in columns.items()})


def visits(rng, length, count):
    starts = rng.choice(np.arange(0, RECORDED + ONSET - 200, 200), count, replace=False) + rng.integers(100, size=count)
    return np.isin(np.arange(ROWS), starts[:, None] + np.arange(length))


@pytest.mark.parametrize("level, length, count", [(0, 40, 9), (3276.7, 1, 30), (-3276.8, 5, 30), (2048, 5, 30)])
def test_a_rare_level_is_no_alarm_and_hides_no_step(level, length, count, rng):
    column = np.where(visits(rng, length, count), level, rng.normal(1480, 3, ROWS) - 30 * LATE)
    (alarm,) = alarms_on(column)
    assert (alarm.index, alarm.direction) == (ONSET, "down") and alarm.expected == pytest.approx(1480, abs=1)


@pytest.mark.parametrize("rows", [1, 5])
def test_the_ramps_of_a_stop_are_no_alarms_and_hide_no_step(rows, rng):
    running = np.convolve(~visits(rng, 40, 9), np.ones(rows + 1) / (rows + 1), "same")
    running[:rows] = running[-rows:] = 1
    (alarm,) = alarms_on(running * rng.normal(1480, 3, ROWS) - 30 * LATE)
    assert ONSET <= alarm.index <= ONSET + 2 * rows and alarm.direction == "down"


def test_stops_that_become_the_rule_are_an_alarm(rng):
    stopped = visits(rng, 10, 12) | (LATE & (np.arange(ROWS) % 10 < 9))
    first = alarms_on(np.where(stopped, 0, rng.normal(1480, 3, ROWS)))[0]
    assert first.fault == "dead" and ONSET < first.index < ONSET + 300


def test_a_rising_level_that_collapses_is_no_reset(rng):
    first = alarms_on(20 + 0.002 * np.arange(ROWS) + rng.normal(0, 0.001, ROWS) - 20 * LATE)[0]
    assert (first.index, first.direction) == (ONSET, "down")


def test_a_warning_that_is_mostly_empty_is_watched(rng):
    warnings = np.repeat(rng.choice(["None", "High"], ROWS // 4, p=[0.9, 0.1]), 4)
    first = alarms_on(np.where(LATE, "High", warnings))[0]
    assert ONSET <= first.index < ONSET + 100 and first.observed == "High"


def test_each_of_many_given_products_has_its_own_level(rng):
    product = np.repeat(rng.integers(60, size=ROWS // 5), 5)
    column = rng.uniform(0, 100, 60)[product] + rng.normal(size=ROWS) + 10 * LATE
    assert alarms_on(column, product=np.strings.add("P", product.astype(str)))[0].index == ONSET


def test_a_stop_that_does_not_end_is_an_alarm(rng):
    (alarm,) = alarms_on(np.where(visits(rng, 10, 12) | LATE, 0, rng.normal(1480, 3, ROWS)))
    assert (alarm.fault, alarm.onset) == ("dead", ONSET)


def test_a_stop_that_a_given_column_does_not_foretell_is_an_alarm_at_once(rng):
    running = ~visits(rng, 40, 9)
    (alarm, *_) = alarms_on(np.where(running & ~LATE, 1480, 0) + rng.normal(0, 3, ROWS), running=1.0 * running)
    assert (alarm.index, alarm.direction) == (ONSET, "down")


@pytest.mark.parametrize("factor, direction", [(3, "up"), (0, "down")])
@pytest.mark.parametrize("trouble", ["lost polls", "noise", "held", "held and lost", "loud noise and lost"])
def test_a_totals_rate_is_watched(trouble, factor, direction, rng):
    total = 1e5 + np.cumsum(rng.poisson(20, ROWS) * np.where(LATE, factor, 1))
    logged = {
        "lost polls": np.where(visits(rng, 1, 12), 0, total),
        "noise": total + rng.normal(0, 12, ROWS),
        "held": np.repeat(total[::15], 15)[:ROWS],
        "held and lost": np.where(rng.random(ROWS) < 0.02, 0, np.repeat(total[::5], 5)),
        "loud noise and lost": np.where(rng.random(ROWS) < 0.02, 0, total + rng.normal(0, 30, ROWS)),
    }
    first, *later = alarms_on(logged[trouble])
    assert ONSET <= first.index <= ONSET + 30 and first.direction == direction and len(later) <= 2
    assert first.expected == pytest.approx(20, rel=0.1) or "noise" in trouble


def test_a_new_status_among_many_is_an_alarm_at_once(rng):
    statuses = np.repeat(rng.choice([f"step {k}" for k in range(40)], ROWS // 10), 10)
    first = alarms_on(np.where(LATE, "trip", statuses))[0]
    assert (first.index, first.observed) == (ONSET, "trip")


def test_a_status_in_another_letter_case_is_the_same(rng):
    statuses = np.repeat(rng.choice(["Run", "RUN", "idle"], ROWS // 10), 10)
    assert not alarms_on(np.where(LATE, np.strings.swapcase(statuses), statuses))
