"""Alarms on the Tennessee Eastman process and on the SKAB pump, at a false-alarm period of 1,000."""

import warnings

import numpy as np

import neyman as ny
from benchmarks.timing import public_data, timed

FAULTS, CHANGE = ("01", "04", "05", "10", "11", "14", "19"), 160
warnings.simplefilter("ignore")


def plant(name):
    return np.loadtxt(public_data() / f"tennessee_eastman/d{name}.dat")


def outcome(detector, rows, change):
    """The false alarms, the delay, and the first true alarm."""
    detector.reset()
    alarms = detector.scan(rows)
    first = next((alarm for alarm in alarms if alarm.index >= change), None)
    return sum(alarm.index < change for alarm in alarms), first and first.index - change + 1, first


normal, quiet = plant("00").T, plant("00_te")
for title, after in (("no fault given", None), ("all faults given", {fault: plant(fault) for fault in FAULTS})):
    detector, seconds = timed(lambda after=after: ny.fit_detector(normal, after))
    results = [outcome(detector, plant(f"{fault}_te"), CHANGE) for fault in FAULTS]
    print(f"{title}: {outcome(detector, quiet, len(quiet))[0]} false alarms on d00_te; fitted in {seconds:.1f} s")
    print(
        "  delays",
        [r[1] for r in results],
        "early alarms",
        [r[0] for r in results],
        [r[2] and r[2].fault for r in results],
    )
for fault in FAULTS:
    detector = ny.fit_detector(normal, plant(fault))
    early, delay, _ = outcome(detector, plant(f"{fault}_te"), CHANGE)
    print(
        f"fault {fault} given: {outcome(detector, quiet, len(quiet))[0]} false on d00_te; delay {delay}, {early} early"
    )

print("SKAB, fitted on the first 400 rows of each run")
for path in sorted(public_data().glob("skab/*.csv")):
    run = ny.read(path)
    detector = ny.fit_detector(run.take(slice(400)))
    early, delay, _ = outcome(detector, run.take(slice(400, None)), change := int(run["anomaly"].argmax()) - 400)
    drifts = any("drifts" in note for note in detector.summary["notes"])
    print(f"{path.name}: {early} false alarms in {change} rows; delay {delay}; drift noted: {drifts}")
