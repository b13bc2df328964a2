"""A detector's speed on ten columns, beside river's Page-Hinkley on each; and with many machines."""

import resource
import sys
import warnings

import numpy as np
import pandas as pd
from river.drift import PageHinkley

import neyman as ny
from benchmarks.problems.known_changes import CHANGES
from benchmarks.timing import fastest, timed

ROWS, UPDATES = 300_000, 5000
MACHINES, PIECE = 1000, 100_000


def page_hinkley(rows):
    detectors = [PageHinkley() for _ in rows[0]]
    for row in rows:
        for detector, value in zip(detectors, row):
            detector.update(value)


def one_machine(rng):
    before, after, stream = (
        CHANGES["gauss10"].paths(1, n, change, rng)[0][0] for n, change in ((2500, 2500), (2500, 0), (ROWS, ROWS))
    )
    ny.fit_detector(before).scan(stream[:5000])  # compiles, or loads what was compiled
    (ours, set_up), known = timed(lambda: ny.fit_detector(before)), ny.fit_detector(before, after)
    listed = stream.tolist()
    scans = fastest(lambda: ours.scan(stream), lambda: known.scan(stream), lambda: page_hinkley(listed), repeats=3)
    print(f"set-up {set_up:.2f} s")
    print("scan: {:,.0f} rows/s, or {:,.0f} with a known fault; river {:,.0f}".format(*ROWS / np.array(scans)))
    print(f"  {scans[2] / scans[0]:.2f} times river")
    steps = fastest(*(lambda own=own: list(map(own.update, stream[:UPDATES])) for own in (ours, known)), repeats=3)
    print("update: {:.0f} µs, or {:.0f} µs with a known fault".format(*np.multiply(steps, 1e6 / UPDATES)))


def many_machines(rng):
    names = np.array([f"m{k}" for k in range(MACHINES)], object)

    def log(rows):
        number = rng.integers(MACHINES, size=rows)
        return pd.DataFrame(number[:, None] + rng.normal(size=(rows, 3)), columns=list("abc")).assign(
            unit=names[number]
        )

    detector, seconds = timed(lambda: ny.fit_detector(log(1000 * MACHINES), by="unit"))
    print(f"{MACHINES:,} machines of three columns, 1,000 rows each: fitted in {seconds:.0f} s")
    seconds, alarms = 0.0, 0
    for done in range(PIECE, 10_000_001, PIECE):
        piece, measured = log(PIECE), done in (1_000_000, 10_000_000)
        found, took = timed(lambda piece=piece: detector.scan(piece))
        seconds, alarms = seconds + took, alarms + len(found)
        if measured:
            print(
                f"  {done:,} rows: {seconds:.0f} s, peak {peak_megabytes():.0f} MB, {done / alarms:,.0f} rows an alarm"
            )


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (one_machine, many_machines):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part(np.random.default_rng(0))
