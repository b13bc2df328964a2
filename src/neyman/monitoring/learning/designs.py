"""The two kinds of evidence, each from held-out rows to a statistic and its threshold."""

from dataclasses import dataclass, replace

import numpy as np

from neyman import fitting
from neyman.errors import silenced
from neyman.monitoring.baseline.autoregression import Autoregression, choose_autoregression
from neyman.monitoring.baseline.dynamics import HeldOut
from neyman.monitoring.baseline.windows import Windows
from neyman.monitoring.evidence.bank import bank_of, handicaps, pairs_of, with_level_pools
from neyman.monitoring.evidence.learned import Learned
from neyman.monitoring.evidence.scores import LEVEL, SIZE, features_of, is_normal
from neyman.monitoring.learning.normal import Normal
from neyman.monitoring.rule.run_lengths import Simulator, resampled
from neyman.monitoring.rule.statistic import Statistic
from neyman.monitoring.rule.threshold import Calibration, calibrate, memory
from neyman.progress import progress
from neyman.stats.dependence import block_length

_MOST_ROWS, _MOST_CELLS = 20_000, 130_000  # of one machine, on which the bank is judged
_MOST_INCREMENTS = 2_000_000  # of all machines, from which the sampling error is judged
_ENVELOPES_SHARE = 0.13  # of the false alarms, as measured on the processes of benchmarks.detection
# A true log-ratio with the drift −d has a period of about exp(threshold)/d or more. No threshold is so low that this
# falls short by more than this factor, which is a judgement.
_FLOOR_SLACK = 10
_PILOT_RUNS, _PILOT_STEPS, _SETTLED = 100, 256, 30


@dataclass(frozen=True)
class Design:
    statistic: Statistic
    calibration: Calibration
    changes: dict[str, Simulator]  # for the expected delays
    handicaps: list[np.ndarray]  # of each machine
    learned: Learned | None = None


def for_any_change(machines: list[tuple[Normal, HeldOut]], period: float, stopping: str, seed: int) -> Design:
    width = len(machines[0][0].sensors)
    statistic, pairs, rows = (
        bank_of(width, stopping),
        pairs_of(width),
        min(_MOST_ROWS, max(_MOST_CELLS // width, _MOST_ROWS // 10)),
    )

    def features(number: int, white: np.ndarray) -> np.ndarray:
        return features_of(white, machines[number][0].scores.copy(), pairs)

    blocks, own_handicaps, increments = [], [], list[np.ndarray]()
    for number, (_, held_out) in enumerate(machines):
        own = features(number, held_out.white[:rows])
        blocks.append(block_length(np.hstack([own[:, block * (width + 1) :][:, :width] for block in (LEVEL, SIZE)])))
        own_handicaps.append(handicaps(statistic.increments(own), blocks[-1]))
        if sum(own.size for own in increments) < _MOST_INCREMENTS:
            increments.append(statistic.increments(own, handicaps=own_handicaps[-1]))
    lengths = np.array([len(own.white) for _, own in machines])

    def resampler(shift: np.ndarray | float) -> Simulator:
        def simulated(_: int, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
            number = int(rng.choice(len(lengths), p=lengths / lengths.sum())) if len(lengths) > 1 else 0
            drawn = resampled(lengths[number], blocks[number], steps, rng, twice=True)
            return features(number, machines[number][1].white[drawn] + shift), own_handicaps[number]

        return simulated

    rng, pooled = np.random.default_rng([seed, 3, 3]), []
    for run in range(_PILOT_RUNS):
        own, handicap = resampler(0.0)(run, _PILOT_STEPS, rng)
        pooled.append(np.empty((_PILOT_STEPS, len(statistic.names) - statistic.cusums)))
        statistic.path(own, statistic.tallies(handicap), pooled[-1])
    offsets = statistic.alternatives["offset"][statistic.cusums :]
    statistic = with_level_pools(statistic, np.concatenate([own[_SETTLED:] for own in pooled]) - offsets)
    persistence = float(np.median([own.persistence for _, own in machines]))
    calibration = calibrate(
        statistic,
        resampler(0.0),
        np.concatenate(increments),
        int(np.median(blocks)),
        period / (1 - _ENVELOPES_SHARE),
        persistence,
        seed,
        int(np.median(lengths)),
        len(machines),
    )
    calibration = replace(calibration, period=calibration.period * (1 - _ENVELOPES_SHARE))
    changes = {
        "a shift of one innovation's spread": resampler(
            np.eye(width)[np.argmin(machines[0][0].dynamics.columns["steady"])]
        )
    }
    return Design(statistic, calibration, changes, own_handicaps)


def for_known_faults(
    recordings: list[np.ndarray],
    faults: dict[str, list[np.ndarray]],
    chosen: Autoregression | None,
    order: int | None,
    period: float,
    stopping: str,
    options: fitting.LearnerOptions,
) -> Design:
    """From deviations with no gaps. Their autoregression takes the form that was `chosen` for the baseline, if any."""
    from neyman.model import symbolic
    from neyman.model.graph import argument, serialize
    from neyman.monitoring.evidence.known_faults import best_depth, fit_increment  # only this needs the learners

    normal = (
        chosen.refitted(Windows.of(recordings, chosen.order)) if chosen else choose_autoregression(recordings, order)
    )
    width = recordings[0].shape[1]
    white = normal.white(Windows.of(recordings, normal.order).rows)
    if options["learner"] is None and not all(map(is_normal, white.T)):  # the plant may run in several modes
        options = options | {"learner": fitting.Stack(mixtures=True)}
    linear = {name: max(normal.order, choose_autoregression(own, order).order) for name, own in faults.items()}
    depths = {name: list(range(1 + max(1, own))) if order is None else [order] for name, own in linear.items()}
    longest = max(normal.order, *map(max, depths.values()))
    before, held_out, increments = Windows.of(recordings, longest), {}, []
    with silenced(), progress("Learning faults", len(faults), "faults") as bar:
        for name, own in faults.items():
            after = Windows.of(own, longest)
            held_out[name] = best_depth(before, after, normal, depths[name], linear[name], options)
            increments.append(fit_increment(before, after, held_out[name].normal, held_out[name].depth, options))
            bar.update()
    window = 1 + max(normal.order, *(increment.depth for increment in increments))
    flat = argument("x", np.float64, window * width)
    evidence = symbolic.concat([symbolic.reshape(increment(flat, window), (-1, 1)) for increment in increments], axis=1)

    quiet, seed = np.transpose([own.before for own in held_out.values()]), options["seed"]
    offsets = np.zeros(len(faults))
    if len(faults) > 1:  # an equal share of the false alarms for each, however noisy its increments
        lone, share = Statistic.of_increments([""], np.zeros(1), stopping), period * len(faults)
        offsets = -np.array(
            [_calibrated(lone, own[:, None], share, normal.persistence, seed).threshold for own in quiet.T]
        )
    statistic = Statistic.of_increments(list(faults), offsets - np.logaddexp.reduce(offsets), stopping)
    changes = {
        name: _resampler(np.where(mask, own.after[:, None], -1.0), block_length(own.after[:, None]))
        for mask, (name, own) in zip(np.eye(len(faults)) > 0, held_out.items())
    }
    learned = Learned(
        serialize({"evidence": evidence}, width=len(faults)), window, len(faults), np.zeros(width), np.ones(width)
    )
    return Design(statistic, _calibrated(statistic, quiet, period, normal.persistence, seed), changes, [], learned)


def _resampler(rows: np.ndarray, block: int) -> Simulator:
    return lambda _, steps, rng: (rows[resampled(len(rows), block, steps, rng)], 0.0)


def _calibrated(
    statistic: Statistic, increments: np.ndarray, period: float, persistence: float, seed: int
) -> Calibration:
    block = memory(increments)
    simulator = _resampler(increments, block)
    calibration = calibrate(statistic, simulator, increments, block, period, persistence, seed, len(increments))
    # Rows far from a fault say little of how near others come. A true ratio would need about this much.
    floor = (
        np.log(period * np.clip(-increments.mean(axis=0), 1e-6, 1) / _FLOOR_SLACK) + statistic.alternatives["offset"]
    )
    return replace(calibration, threshold=max(calibration.threshold, float(floor.max()), 0.1))
