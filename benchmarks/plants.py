"""Alarms on real streams, with default settings: NAB, the SKAB pump, and the Tennessee Eastman process.

Every third series of NAB and of SKAB was set aside while the detector was built.
"""

import json
import warnings

import numpy as np
import pandas as pd

import neyman as ny
from benchmarks.timing import public_data

FAULTS, CHANGE = ("01", "04", "05", "07", "10", "11", "14", "16", "19"), 160
NAB_FALSE_ALARM_COST = 0.11
SKAB_OPENING, SKAB_PATIENCE = 400, 120


def alarm_rows(opening, rest):
    return np.array([alarm.index for alarm in ny.fit_detector(opening).scan(rest)], int)


def nab_credit(position):
    """Lavin and Ahmad (2015): by an alarm's distance from a window's end, in window lengths."""
    return -1.0 if position > 3 else -np.tanh(2.5 * position)


def nab_series(path, spans):
    """Its points, its windows, its false alarms and its normal rows."""
    table = pd.read_csv(path, parse_dates=["timestamp"])
    opening, faulty = min(int(0.15 * len(table)), 750), np.zeros(len(table), bool)
    alarms, points = opening + alarm_rows(table[:opening], table[opening:]), 0.0
    windows = [np.flatnonzero(table["timestamp"].between(*span)) for span in spans]
    for rows in windows:
        faulty[rows], hits = True, alarms[np.isin(alarms, rows)]
        points += nab_credit((hits[0] - rows[-1] - 1) / len(rows)) / nab_credit(-1) if len(hits) else -1
    for row in (false := alarms[~faulty[alarms]]):
        past = [own for own in windows if own[-1] < row]
        points += NAB_FALSE_ALARM_COST * (nab_credit((row - past[-1][-1]) / (len(past[-1]) - 1)) if past else -1)
    return points, len(windows), len(false), np.count_nonzero(~faulty[opening:])


def skab_run(path):
    """Whether its fault is found in time, its false alarms and its normal rows."""
    table = pd.read_csv(path, sep=";", parse_dates=["datetime"]).drop(columns="changepoint")
    start = int(table.pop("anomaly")[SKAB_OPENING:].argmax())
    alarms = alarm_rows(table[:SKAB_OPENING], table[SKAB_OPENING:]) - start
    return ((alarms >= 0) & (alarms < SKAB_PATIENCE)).any(), np.count_nonzero(alarms < 0), start


def parts(results):
    results = np.array(results, float)
    return ("set aside", results[1::3]), ("the rest", np.delete(results, np.s_[1::3], 0)), ("all", results)


def plant(name):
    return np.loadtxt(public_data() / f"tennessee_eastman/d{name}.dat")


def tennessee_eastman(title, after):
    detector = ny.fit_detector(plant("00").T, after)
    print(f"Tennessee Eastman, {title}: {len(detector.scan(plant('00_te')))} false alarms on d00_te")
    for fault in FAULTS:
        detector.reset()
        alarms = detector.scan(plant(f"{fault}_te"))
        true = [alarm for alarm in alarms if alarm.index >= CHANGE]
        first = f"delay {true[0].index - CHANGE + 1}, onset {true[0].onset}, {true[0].fault}" if true else "missed"
        print(f"  {fault}: {first}; {len(alarms) - len(true)} alarms before the fault and {len(true)} in it")


def main():
    spans = json.loads((public_data() / "nab/windows.json").read_text())
    for name, own in parts([nab_series(public_data() / "nab" / name, spans[name]) for name in sorted(spans)]):
        points, windows, false, rows = own.sum(axis=0)
        print(f"NAB, {name}: score {50 + 50 * points / windows:.1f}; {false:.0f} false alarms in {rows:,.0f} rows")
    for name, own in parts([skab_run(public_data() / f"skab/valve1_{k}.csv") for k in range(16)]):
        found, false, rows = own.sum(axis=0)
        print(f"SKAB, {name}: {found:.0f} of {len(own)} found; {false:.0f} false alarms in {rows:,.0f} rows")
    tennessee_eastman("no fault given", None)
    tennessee_eastman("all faults given", {fault: plant(fault) for fault in FAULTS})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
