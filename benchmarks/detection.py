"""Delay against the optimal CUSUM, and the false-alarm period over refits, at a period of 1,000."""

import argparse
import warnings

import numpy as np
from scipy import stats

import neyman as ny
from benchmarks.problems.known_changes import CHANGES, SEVERAL_MODES
from benchmarks.timing import timed
from neyman.monitoring.rule.run_lengths import Runs, simulate
from neyman.monitoring.rule.statistic import Statistic

PERIOD, LEAD = 1000, 20  # LEAD rows of normal operation give the first changed row its past
PROCESSES = CHANGES | SEVERAL_MODES
CUSUM = Statistic.of_increments(["exact"], np.zeros(1))


def recordings(process, rows, rng):
    return process.paths(1, rows, rows, rng)[0][0], process.paths(1, rows + 100, 0, rng)[0][0, 100:]


def of_detector(detector, paths):
    """Its statistic with no restart, from the row after the lead. An alarm of an envelope passes any threshold."""
    threshold, detector.threshold, peaks = detector.threshold, 500.0, []
    for rows in paths:
        detector.reset()
        detector.scan(rows[:LEAD])
        detector.stream("").machine.sums[:] = 0
        alarms, path = detector.trace(rows[LEAD:])
        path[alarms[0].index - LEAD if alarms else len(path) :] = 500
        peaks.append(np.maximum.accumulate(path))
    detector.threshold = threshold
    return Runs(np.transpose(peaks), np.zeros(0))


def replay(increments):
    return simulate(CUSUM, lambda run, _steps, _rng: (increments[run, :, None], 0), *increments.shape[::-1], seed=0)


class Streams:
    """Fresh normal and changed streams, the same for every detector."""

    def __init__(self, process, rng, runs):
        self.quiet, quiet_exact = process.paths(runs, LEAD + 500, LEAD + 500, rng)
        self.changed, changed_exact = process.paths(runs, LEAD + 150, LEAD, rng)
        quiet, changed = (replay(exact[:, LEAD:]) for exact in (quiet_exact, changed_exact))
        self.optimum = changed.mean_length(quiet.threshold(PERIOD))

    def measure(self, detector, runs=None):
        """The true period at its own threshold; and its delay there, and where the period is exactly 1,000."""
        quiet, changed = (of_detector(detector, paths[:runs]) for paths in (self.quiet, self.changed))
        own = detector.threshold
        return quiet.mean_length(own), changed.mean_length(own), changed.mean_length(quiet.threshold(PERIOD))


def reference_values(rng):
    def shifted(mean, steps, runs):
        return simulate(CUSUM, lambda _, steps, rng: (rng.normal(mean - 0.5, 1, (steps, 1)), 0), steps, runs, 0)

    known = {0: (335.368, 930.887), 0.5: (26.679, 38.010), 1: (8.383, 10.376), 2: (3.343, 4.009)}
    for mean, lengths in known.items():
        runs = shifted(mean, 1000 if mean == 0 else 100, 100_000)
        print(
            f"mean {mean}: run lengths / reference",
            [f"{runs.mean_length(nu) / at:.4f}" for nu, at in zip((4, 5), lengths)],
        )
        if mean == 0:
            print(
                "thresholds / reference",
                [f"{runs.threshold(p) / nu:.4f}" for p, nu in ((500, 4.389), (1000, 5.071), (5000, 6.669))],
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refits", type=int, default=20)
    parser.add_argument("--processes", nargs="+", default=list(CHANGES), choices=list(PROCESSES))
    parser.add_argument("--cases", nargs="+", default=["reference", "2500", "500", "unknown"])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    if "reference" in options.cases:
        reference_values(rng)
    unknown = []
    for name in options.processes:
        streams = Streams(PROCESSES[name], rng, 1000)
        for case in (case for case in options.cases if case != "reference"):
            results = []
            for seed in range(options.refits if case != "500" else max(2, options.refits // 2)):
                before, after = recordings(PROCESSES[name], 500 if case == "500" else 2500, rng)
                detector, seconds = timed(
                    lambda s=seed, b=before, a=None if case == "unknown" else after: ny.fit_detector(b, a, seed=s)
                )
                results.append((*streams.measure(detector, 400 if case == "unknown" else None), seconds))
            periods, own, equal, seconds = np.transpose(results)
            print(
                f"{name:12}{case:8} delay {equal.mean():5.1f} = {equal.mean() / streams.optimum:.3f} × optimum",
                f"({own.mean():.1f} as fitted); period/1000 median {np.median(periods) / PERIOD:.2f},",
                f"{np.sum(periods >= 0.7 * PERIOD)} of {len(periods)} reach 0.7; fit {np.median(seconds):.1f} s",
                flush=True,
            )
            if case == "unknown" and name in list(CHANGES)[:4]:
                unknown.append((equal.mean(), own.mean()))
    if unknown:
        print("With no fault given, geometric mean delay {:.1f} ({:.1f} as fitted)".format(*stats.gmean(unknown)))


if __name__ == "__main__":
    main()
