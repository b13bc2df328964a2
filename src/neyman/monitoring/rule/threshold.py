"""The threshold for a false-alarm period, with a margin for the sampling error of the held-out rows."""

import math
from dataclasses import dataclass

import numpy as np

from neyman.monitoring.rule.run_lengths import Runs, Simulator, simulate
from neyman.monitoring.rule.statistic import Statistic
from neyman.stats.dependence import block_length

# The true period is at least this share of the one asked for, in all but about 1% of recordings.
_TOLERATED_SHARE, _STANDARD_ERRORS = 0.7, 2.3
_LARGEST_LOG_ERROR = 0.7  # a wider margin would cost more delay than a short recording is worth
_LEAST_MARGIN = 1.05  # on the period, for the simulation's own noise
_LEAST_ALARMS = 20  # as counted in the simulation: n alarms give the log of the period to 1/√n
_HIGHEST_RATE, _BISECTIONS = 4.0, 12  # a true log-ratio has the rate 1, and these find it to 0.001
_LARGEST_EXPONENT = 50  # within the range of float32
_WILD_TILT = 2.5  # in its logarithm, so that one row cannot pass for memory
_LEADING_RUNS, _ROWS_FOR_INFLUENCE = 0.2, 50_000  # the share of runs that show which CUSUMs alarm, if few do
_LEAST_STEPS, _MOST_STEPS = 50, 512  # of a run, which lasts half a period if it can
_WORK, _LEAST_ROWS, _MOST_ROWS = 4e7, 120_000, 3_000_000  # updates of a sum in the simulation, and its rows
# Errors of the log of the period, over log(period)/√rows. The first is for each √persistence. The others are the
# scatter over refits, with pools and without. `python -m benchmarks.detection` checks the periods that they give.
_MEMORY_ERROR, _POOLS_ERROR, _CUSUMS_ERROR = 0.43, 2.17, 1.74


@dataclass(frozen=True)
class Calibration:
    threshold: float
    period: float  # the best estimate at that threshold
    log_error: float  # the standard error of its logarithm


def least_rows_for_period(period: float) -> int:
    """Fewer leave the period uncertain by a large factor, and would miss rare events that decide a long one."""
    return math.ceil(max(50, 2 * math.log(period) ** 2, period / 100))


def calibrate(
    statistic: Statistic,
    simulator: Simulator,
    increments: np.ndarray,
    block: int,
    period: float,
    persistence: float,
    seed: int,
    recorded: int,
    machines: int = 1,
) -> Calibration:
    """`increments` is (held-out row, CUSUM), in the order of time. Each machine has `recorded` rows or so."""
    steps = int(np.clip(period / 2, _LEAST_STEPS, _MOST_STEPS))
    rows = int(np.clip(_WORK / len(statistic.start()), _LEAST_ROWS, _MOST_ROWS))
    runs = simulate(statistic, simulator, steps, rows // steps, seed)
    plain = runs.threshold(period)
    # An error in the autoregression leaves slow memory in future innovations, which the held-out ones cannot show.
    from_memory = _MEMORY_ERROR * math.log(period) * math.sqrt(persistence / recorded)
    of_one = math.hypot(
        from_memory, _sampling_error(statistic, runs, increments, block, plain, math.log(period), recorded)
    )
    error = math.hypot(of_one / math.sqrt(machines), max(runs.alarms(plain), _LEAST_ALARMS) ** -0.5)
    aim = period * max(_LEAST_MARGIN, _TOLERATED_SHARE * math.exp(_STANDARD_ERRORS * min(error, _LARGEST_LOG_ERROR)))
    # The machines' errors average out, but for the mean of a lognormal rate.
    scatter = math.exp(min(of_one, _LARGEST_LOG_ERROR) ** 2 * (1 - 1 / machines) / 2)
    return Calibration(runs.threshold(aim * scatter), aim, error)


def decay_rates(increments: np.ndarray) -> np.ndarray:
    """For each column, the θ > 0 with E[exp(θu)] = 1. The period grows as exp(θ × threshold) (Wald, 1947)."""
    low, high = np.zeros(increments.shape[1]), np.full(increments.shape[1], _HIGHEST_RATE)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        above = np.exp(np.minimum(middle * increments, _LARGEST_EXPONENT)).mean(axis=0) > 1
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return high


def memory(increments: np.ndarray) -> int:
    """The block length for resampling. The exponential of a true conditional log-ratio has no memory."""
    return block_length(np.exp(np.minimum(decay_rates(increments) * increments, _WILD_TILT)))


def _sampling_error(
    statistic: Statistic,
    runs: Runs,
    increments: np.ndarray,
    block: int,
    threshold: float,
    log_period: float,
    recorded: int,
) -> float:
    """Of the log of the period, through each row's influence on the decay rate of the CUSUMs that raise alarms.

    A row with the increment u moves θ by −(exp(θu) − 1) / (n E[u exp(θu)]), and the log of the period by that times
    the CUSUM's height.
    """
    leaders = runs.leaders[runs.peaks[-1] >= min(threshold, np.quantile(runs.peaks[-1], 1 - _LEADING_RUNS))]
    shares = np.bincount(leaders, minlength=len(statistic.names))[: statistic.cusums] / len(leaders)
    used = np.flatnonzero(shares)
    own = increments[:_ROWS_FOR_INFLUENCE, used]
    tilt = np.exp(np.minimum(decay_rates(own) * own, _LARGEST_EXPONENT))
    heights = np.maximum(threshold - statistic.alternatives["offset"][used], 1)
    influence = (tilt - 1) @ (shares[used] * heights / np.maximum((own * tilt).mean(axis=0), 1e-3))
    batches = influence[: len(own) - len(own) % block].reshape(-1, block).sum(axis=1)
    # Pools have no such formula, so there is a floor.
    return max(
        float(batches.std() / np.sqrt(block * recorded)),
        (_POOLS_ERROR if len(statistic.fading) else _CUSUMS_ERROR) * log_period / np.sqrt(recorded),
    )
