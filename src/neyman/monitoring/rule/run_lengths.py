"""Run lengths and thresholds, by running the statistic on resampled held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from neyman.monitoring.rule.statistic import Statistic
from neyman.parallel import in_threads

# From a run's number and its steps to its (step, feature), and the handicaps that go with them.
Simulator = Callable[[int, int, np.random.Generator], tuple[np.ndarray, np.ndarray | float]]
_RUNS_AT_ONCE = 32
_LEAST_ALARMS = 60  # they give a period to 13%
_SLOPE_SPAN, _STEEPEST = 20, 1.1  # the ratio of two periods that give the slope; for a true likelihood ratio it is 1


@dataclass(frozen=True)
class Runs:
    """Runs from a fresh start."""

    peaks: np.ndarray  # (step, run): the statistic's running maximum
    leaders: np.ndarray  # the alternative with the largest part in each run's peak

    def alarms(self, threshold: float) -> int:
        return int(np.count_nonzero(self.peaks[-1] >= threshold))

    def mean_length(self, threshold: float) -> float:
        """A run that outlasts the simulation is given the constant hazard that the runs' later part shows."""
        quiet = (self.peaks < threshold).sum(axis=0)
        length, settled = len(self.peaks), len(self.peaks) // 4
        late = quiet[quiet >= settled]
        hazard = max(float((late < length).sum()), 0.5) / max(np.sum(np.minimum(late + 1, length) - settled), 1)
        return float(np.mean(np.where(quiet < length, quiet + 1, length + 1 / hazard)))

    def threshold(self, period: float) -> float:
        """Past the longest period that the runs can measure, the log of the period is extended in a line."""
        finals = np.sort(self.peaks[-1])
        highest = float(finals[-min(_LEAST_ALARMS, len(finals) // 3)])
        reach = self.mean_length(highest)
        if period > reach:
            slope = np.log(_SLOPE_SPAN) / max(highest - self._bisected(max(reach / _SLOPE_SPAN, 2), highest), 1e-9)
            return float(highest + np.log(period / reach) / min(slope, _STEEPEST))
        return self._bisected(period, highest)

    def _bisected(self, period: float, high: float) -> float:
        low = float(self.peaks.min())
        for _ in range(16):
            middle = (low + high) / 2
            low, high = (low, middle) if self.mean_length(middle) >= period else (middle, high)
        return high


def simulate(statistic: Statistic, simulator: Simulator, steps: int, runs: int, seed: int) -> Runs:
    def some_runs(first: int) -> list[tuple[np.ndarray, int]]:
        rng, results, tallies = np.random.default_rng([seed, first]), [], statistic.tallies()
        for run in range(first, min(first + _RUNS_AT_ONCE, runs)):
            features, tallies["handicap"][: statistic.cusums] = simulator(run, steps, rng)
            path, leader = statistic.path(features, tallies)
            results.append((np.maximum.accumulate(path).astype(np.float32), leader))
        return results

    peaks, leaders = zip(*chain.from_iterable(in_threads(some_runs, range(0, runs, _RUNS_AT_ONCE))))
    return Runs(np.transpose(peaks), np.array(leaders))


def resampled(count: int, block: int, steps: int, rng: np.random.Generator, twice: bool = False) -> np.ndarray:
    """Positions among `count` rows, in blocks of consecutive ones that wrap around (Politis and Romano, 1992).

    Drawing `twice`, from a resample, makes the runs differ from the rows as much as new data will. That matters
    where the statistic was standardised on these very rows.
    """
    starts = rng.integers(count, size=(-(-steps // block), 1))
    if twice and count < 50_000:
        starts = rng.integers(count, size=count)[starts]
    return ((starts + np.arange(block)) % count).ravel()[:steps]
