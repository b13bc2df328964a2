"""`ny.fit_detector`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from neyman.data.dependence import block_length
from neyman.data.sample import as_sample
from neyman.data.schema import Schema, choose_features
from neyman.data.table import Table
from neyman.decide.sequential.autoregression import Autoregression, choose_autoregression
from neyman.decide.sequential.calibration import Calibration, calibrate, memory, rows_needed
from neyman.decide.sequential.detector import Detector
from neyman.decide.sequential.recordings import Windows, as_faults, as_recordings
from neyman.decide.sequential.run_lengths import Simulator, resampled, simulate
from neyman.decide.sequential.statistic import Statistic
from neyman.decide.sequential.unknown_faults import LAGS, fit_bank, unmixing, with_fair_cusums, with_level_pools
from neyman.errors import NeymanError, require_count, require_number, silenced, warn
from neyman.model import symbolic
from neyman.model.graph import argument, serialize
from neyman.progress import progress
from neyman.text import listing

MAX_ORDER = 50
MAX_COLUMNS = 200
_LEAST_FAULT_ROWS = 25


@dataclass(frozen=True)
class _Design:
    evidence: symbolic.Tensor  # from flat windows
    window: int
    order: int
    statistic: Statistic
    calibration: Calibration
    changes: dict[str, Simulator]  # for the expected delays


def fit_detector(
    before: Any,
    after: Any = None,
    order: int | str = "auto",
    false_alarm_period: float = 1000,
    *,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    learner: Any = None,
    effort: str = "quick",
    seed: int = 0,
) -> Detector:
    """A detector with one false alarm in `false_alarm_period` rows of normal operation.

    `before` is a recording of normal operation, or a list of them. `after` is the same for a fault, a dict of
    several faults by name, or None to watch for any change. `order` is the number of earlier rows that a row
    depends on. `learner` and `effort` serve known faults alone.
    """
    require_number("false_alarm_period", false_alarm_period, 10, 1e12)
    require_count("seed", seed, least=0)
    if order != "auto":
        require_count('order, unless "auto",', order, least=0, most=MAX_ORDER)
    fixed, period = None if order == "auto" else int(order), float(false_alarm_period)
    tables = as_recordings(before, "before")
    fault_tables = as_faults(after, tables[0])
    schema, notes = _numeric_features(tables[0], columns, exclude)
    recordings = [schema.extract(table)[0].astype(float) for table in tables]
    faults = {name: [schema.extract(table)[0].astype(float) for table in own] for name, own in fault_tables.items()}
    needed = max(rows_needed(period), 2 * len(schema.columns) * (1 + (fixed or 0)) + 12 * (fixed or 0))
    _require_rows("normal operation", recordings, fixed, needed, f"a false-alarm period of {period:,.0f}")
    for name, own in faults.items():
        _require_rows(f"the fault {name!r}", own, fixed, _LEAST_FAULT_ROWS + 12 * (fixed or 0), "learning")

    with threadpool_limits(1, "blas"):
        normal = choose_autoregression(recordings, fixed)
        if faults:
            design = _for_known_faults(
                recordings, faults, normal, fixed, period, {"learner": learner, "effort": effort, "seed": seed}
            )
        else:
            design = _for_any_change(recordings, normal, period, seed)
        threshold = design.calibration.threshold
        delays = {
            name: simulate(design.statistic, change, 256, 200, seed).mean_length(threshold)
            for name, change in design.changes.items()
        }
    notes += _cautions(recordings, schema, period, delays if faults else {})
    for note in notes:
        warn(note)
    summary = {
        "false_alarm_period": period,
        "estimated_period": design.calibration.period,
        "period_log_error": design.calibration.log_error,
        "threshold": threshold,
        "quiet_rows": int(np.clip(period / 10, 5, 200)),
        "order": design.order,
        "window": design.window,
        "expected_delay": delays,
        "notes": notes,
    }
    return Detector(
        serialize({"evidence": design.evidence}, width=len(design.statistic.start())),
        schema,
        normal,
        design.statistic,
        summary,
    )


def _for_known_faults(
    recordings: list[np.ndarray],
    faults: dict[str, list[np.ndarray]],
    normal: Autoregression,
    order: int | None,
    period: float,
    options: dict[str, Any],
) -> _Design:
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
        offsets = -np.array([_calibrated(lone, own[:, None], period * len(faults), seed).threshold for own in quiet.T])
    statistic = Statistic(list(faults), offsets - np.logaddexp.reduce(offsets))
    calibration = _calibrated(statistic, quiet, period, seed)
    alone = np.eye(len(faults)) > 0
    changes = {
        name: _resampler(np.where(mask, own.after[:, None], -1.0), block_length(own.after[:, None]))
        for mask, (name, own) in zip(alone, held_out.items())
    }
    return _Design(evidence, window, window - 1, statistic, calibration, changes)


def _resampler(rows: np.ndarray, block: int) -> Simulator:
    return lambda runs, steps, rng: rows[resampled(len(rows), block, steps, len(runs), rng)]


def _calibrated(statistic: Statistic, increments: np.ndarray, period: float, seed: int) -> Calibration:
    block = memory(increments)
    calibration = calibrate(statistic, _resampler(increments, block), increments, block, period, seed)
    # Rows far from a fault say little of how near others come. A true ratio would need about this much.
    floor = np.log(period * np.clip(-increments.mean(axis=0), 1e-6, 1) / 10) + statistic.offsets
    return replace(calibration, threshold=max(calibration.threshold, float(floor.max()), 0.1))


def _for_any_change(recordings: list[np.ndarray], normal: Autoregression, period: float, seed: int) -> _Design:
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
    calibration = calibrate(statistic, resampler(white), held_out_increments(), block, period, seed)

    centred = argument("x", np.float64, window * width) - np.tile(normal.mean, window)
    scores = [
        bank.scores(centred @ (normal.innovating(lag, window) @ normal.whitening @ rotation)) for lag in range(LAGS + 1)
    ]
    evidence = bank.evidence(scores[0], [past[0] for past in scores[1:]])
    changes = {"a shift of one innovation's spread": resampler(white + np.eye(width)[0])}
    return _Design(evidence, window, normal.order, statistic, calibration, changes)


def _numeric_features(table: Table, columns: Any, exclude: Any) -> tuple[Schema, list[str]]:
    sample = as_sample(table, None, "before")
    schema, notes = choose_features(sample, sample, columns, exclude)
    if schema.text and (columns is not None or not schema.numeric):
        raise NeymanError(f"A detector takes numbers, but {listing(schema.text)} holds text.")
    notes += [f"Column {name!r} holds text and is not watched." for name in schema.text]
    if len(schema.numeric) > MAX_COLUMNS:
        raise NeymanError(
            f"A detector takes at most {MAX_COLUMNS} columns, not {len(schema.numeric)}. Is the table transposed?"
        )
    return Schema(schema.numeric, [], schema.unnamed_width, schema.definitions), notes


def _require_rows(what: str, recordings: list[np.ndarray], order: int | None, needed: int, purpose: str) -> None:
    if (usable := len(Windows.of(recordings, order or 0))) < needed:
        lost = sum(map(len, recordings)) - usable
        detail = f" at order {order}" if order else ""
        raise NeymanError(
            f"The recording of {what} is too short: {purpose}{detail} needs at least {needed + lost:,} rows, "
            f"and it has {usable + lost:,}, of which {usable:,} have all their values and their past."
        )


def _cautions(recordings: list[np.ndarray], schema: Schema, period: float, delays: dict[str, float]) -> list[str]:
    rows, notes = Windows.of(recordings, 0).rows[:, 0], []
    first, last = rows[: len(rows) // 3], rows[-(len(rows) // 3) :]
    change = np.abs(last.mean(axis=0) - first.mean(axis=0))
    drifting = change > max(1.0, 7 / len(first) ** 0.5) * np.sqrt(
        (first.var(axis=0) + last.var(axis=0)) / 2
    ) + 1e-9 * np.abs(first[0])
    if drifting.any():
        names = listing(np.array(schema.columns)[drifting], 5)
        notes.append(f"The recording drifts in {names}. Further drift will raise alarms sooner than the period says.")
    if len(rows) < period:
        notes.append(
            f"The recording, of {len(rows):,} rows, is too short to show a period of {period:,.0f}. "
            "The threshold assumes that nothing rarer happens in normal operation."
        )
    return notes + [
        f"The fault {name!r} can hardly be told from normal operation."
        for name, delay in delays.items()
        if delay > period / 4
    ]
