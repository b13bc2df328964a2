"""The two kinds of detector, each from recordings to a graph, a statistic and a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neyman.data.dependence import block_length
from neyman.decide.sequential.autoregression import Autoregression, choose_autoregression
from neyman.decide.sequential.calibration import Calibration, calibrate, memory
from neyman.decide.sequential.recordings import Windows
from neyman.decide.sequential.run_lengths import Simulator, resampled
from neyman.decide.sequential.statistic import Statistic
from neyman.decide.sequential.unknown_faults import LAGS, fit_bank, unmixing, with_fair_cusums, with_level_pools
from neyman.errors import silenced
from neyman.model import symbolic
from neyman.model.graph import argument
from neyman.progress import progress


@dataclass(frozen=True)
class Design:
    evidence: symbolic.Tensor  # from flat windows
    window: int
    order: int
    statistic: Statistic
    calibration: Calibration
    changes: dict[str, Simulator]  # for the expected delays


def for_known_faults(
    recordings: list[np.ndarray],
    faults: dict[str, list[np.ndarray]],
    normal: Autoregression,
    order: int | None,
    period: float,
    options: dict[str, Any],
) -> Design:
    from neyman.decide.sequential.known_faults import best_depth, fit_increment  # only this needs the learners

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
    flat = argument("x", np.float64, window * len(normal.mean))
    evidence = symbolic.concat([symbolic.reshape(increment(flat, window), (-1, 1)) for increment in increments], axis=1)

    quiet, seed = np.transpose([own.before for own in held_out.values()]), options["seed"]
    offsets = np.zeros(len(faults))
    if len(faults) > 1:  # an equal share of the false alarms for each, however noisy its increments
        lone = Statistic([""], np.zeros(1))
        offsets = -np.array(
            [_calibrated(lone, own[:, None], period * len(faults), normal, seed).threshold for own in quiet.T]
        )
    statistic = Statistic(list(faults), offsets - np.logaddexp.reduce(offsets))
    calibration = _calibrated(statistic, quiet, period, normal, seed)
    alone = np.eye(len(faults)) > 0
    changes = {
        name: _resampler(np.where(mask, own.after[:, None], -1.0), block_length(own.after[:, None]))
        for mask, (name, own) in zip(alone, held_out.items())
    }
    return Design(evidence, window, window - 1, statistic, calibration, changes)


def _resampler(rows: np.ndarray, block: int) -> Simulator:
    return lambda runs, steps, rng: rows[resampled(len(rows), block, steps, len(runs), rng)]


def _calibrated(
    statistic: Statistic, increments: np.ndarray, period: float, normal: Autoregression, seed: int
) -> Calibration:
    block = memory(increments)
    calibration = calibrate(
        statistic, _resampler(increments, block), increments, block, period, normal.persistence, seed
    )
    # Rows far from a fault say little of how near others come. A true ratio would need about this much.
    floor = np.log(period * np.clip(-increments.mean(axis=0), 1e-6, 1) / 10) + statistic.offsets
    return replace(calibration, threshold=max(calibration.threshold, float(floor.max()), 0.1))


def for_any_change(recordings: list[np.ndarray], normal: Autoregression, period: float, seed: int) -> Design:
    width, window = len(normal.mean), normal.order + LAGS + 1
    stretches = Windows.of(recordings, normal.order).split()
    white = np.concatenate([normal.refitted(rest).white(held.rows) for rest, held in stretches])
    rotation = unmixing(white)
    white = white @ rotation
    bank = fit_bank(white)
    block = block_length(np.hstack(bank.scores(white)[:2]))

    def evidence_at(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`rows` is (step, run), of which the first few serve as the past."""
        earlier = [scores[0, rows[LAGS - lag : -lag].ravel()] for lag in range(1, LAGS + 1)]
        return bank.evidence(list(scores[:, rows[LAGS:].ravel()]), earlier).reshape(len(rows) - LAGS, rows.shape[1], -1)

    def resampler(innovations: np.ndarray) -> Simulator:
        scores = np.array(bank.scores(innovations))
        return lambda runs, steps, rng: evidence_at(
            scores, resampled(len(white), block, steps + LAGS, len(runs), rng, twice=True)
        )

    def held_out_increments() -> np.ndarray:
        some = white[:20_000]
        return evidence_at(np.array(bank.scores(some)), np.arange(len(some))[:, None])[:, 0, : bank.statistic.cusums]

    bank = with_fair_cusums(bank, held_out_increments(), block)
    pilot_runs = np.arange(int(np.clip(60_000 / len(bank.statistic.start()), 24, 200)))
    statistic = with_level_pools(bank.statistic, resampler(white)(pilot_runs, 256, np.random.default_rng([seed, 3, 3])))
    calibration = calibrate(statistic, resampler(white), held_out_increments(), block, period, normal.persistence, seed)

    centred = argument("x", np.float64, window * width) - np.tile(normal.mean, window)
    scores = [
        bank.scores(centred @ (normal.innovating(lag, window) @ normal.whitening @ rotation)) for lag in range(LAGS + 1)
    ]
    evidence = bank.evidence(scores[0], [past[0] for past in scores[1:]])
    changes = {"a shift of one innovation's spread": resampler(white + np.eye(width)[0])}
    return Design(evidence, window, normal.order, statistic, calibration, changes)
