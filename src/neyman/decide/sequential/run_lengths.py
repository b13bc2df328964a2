"""Run lengths and thresholds, by running the statistic on resampled held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neyman.decide.sequential.statistic import Statistic
from neyman.parallel import in_threads

Simulator = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]  # run numbers, steps -> (step, run, evidence)
_CELLS_AT_ONCE = 2**17
_LEAST_ALARMS = 60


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
            slope = np.log(20) / max(highest - self._bisected(max(reach / 20, 2), highest), 1e-9)
            return float(highest + np.log(period / reach) / min(slope, 1.1))  # a true likelihood ratio has slope 1
        return self._bisected(period, highest)

    def _bisected(self, period: float, high: float) -> float:
        low = float(self.peaks.min())
        for _ in range(16):
            middle = (low + high) / 2
            low, high = (low, middle) if self.mean_length(middle) >= period else (middle, high)
        return high


def simulate(statistic: Statistic, simulator: Simulator, steps: int, runs: int, seed: int) -> Runs:
    size = int(np.clip(_CELLS_AT_ONCE // (steps * len(statistic.start())), 1, runs))

    def some_runs(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        evidence, size = simulator(numbers, steps, np.random.default_rng([seed, numbers[0]])), len(numbers)
        state, paths, leaders = statistic.start(), [], []
        for start in range(0, steps, statistic.most_steps):
            path, parts, states = statistic.advance(state, evidence[start : start + statistic.most_steps])
            paths.append(path)
            leaders.append(parts[path.argmax(axis=0), np.arange(size)].argmax(axis=1))
            state = states[-1]
        best = np.argmax([path.max(axis=0) for path in paths], axis=0)
        return np.maximum.accumulate(np.concatenate(paths), axis=0).astype(np.float32), np.array(leaders)[
            best, np.arange(size)
        ]

    peaks, leaders = zip(*in_threads(some_runs, np.array_split(np.arange(runs), -(-runs // size))))
    return Runs(np.concatenate(peaks, axis=1), np.concatenate(leaders))


def resampled(
    count: int, block: int, steps: int, runs: int, rng: np.random.Generator, twice: bool = False
) -> np.ndarray:
    """(step, run): positions among `count` rows, in blocks of consecutive ones that wrap around.

    Drawing `twice`, from a resample, makes the runs differ from the rows as much as new data will. That matters
    where the statistic was standardised on these very rows.
    """
    starts = rng.integers(count, size=(-(-steps // block), 1, runs))
    if twice and count < 50_000:
        starts = rng.integers(count, size=count)[starts]
    return ((starts + np.arange(block)[:, None]) % count).reshape(-1, runs)[:steps]
