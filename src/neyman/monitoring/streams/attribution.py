"""What a crossing is laid to: its onset, its kind, its columns, and the groups of alternatives that go with them."""

from typing import NamedTuple

import numpy as np

from neyman.monitoring.streams.diagnosis import Step, is_a_shift, responsible, sensor_step
from neyman.monitoring.streams.machine import Machine
from neyman.monitoring.streams.step import DEVIATION, NONE, WHITE

_OF_ITS_GROUPS = "correlation", "dynamics", "shape"  # kinds that levels and spreads do not show
_LEAST_LOOK_BACK = 8  # rows, besides twice those since the statistic was last low
_OLDEST_STEP = 32  # rows; a plain step is found sooner, and the search costs their square


class Cause(NamedTuple):
    onset: int
    fault: str
    columns: list[int]  # the most responsible first
    groups: list[int]
    step: float | None = None  # its size, if a step in the first column explains it


def likeliest_onset(machine: Machine, leader: int, outside: list[int]) -> int:
    """`leader` is the alternative that crossed, or NONE; `outside` are the columns that passed a limit of their own."""
    ages = machine.guards["age"][outside]
    if machine.columns["steady"][outside].any():  # it has no innovations, and its first move is plain
        return machine.rows - int(ages.min())
    span = max(2 * (machine.rows - int(machine.streams["calm_at"][0])) + _LEAST_LOOK_BACK, 2 * ages.max(initial=0))
    return machine.rows - 1 - int(machine.supports(span, leader, machine.faulty == 0).argmax())


def cause_of(machine: Machine, leader: int, onset: int, outside: list[int]) -> Cause:
    statistic, width = machine.rule.statistic, len(machine.faulty)
    fault, own = "level" if leader == NONE else statistic.names[leader], statistic.alternatives[leader]
    groups = list(dict.fromkeys([int(own["group"]), int(own["other"])])) if leader != NONE else []
    white = machine.remembered(WHITE, machine.rows - onset)
    if machine.rule.learned:
        moved = np.flatnonzero(machine.columns["steady"] & (np.abs(machine.guards["last"]) > 1)).tolist()
        return Cause(onset, fault, outside or moved or responsible(white, machine.normal.dynamics.matrices[0]), groups)
    together = [group for group in groups if group == width]
    if step := _step(machine, onset, outside):
        return Cause(machine.rows - step.rows, "level", [step.column], [step.column, *together], step.size)
    columns = _columns(machine, np.where(machine.faulty, np.nan, white), fault, groups, outside)
    # A shift also looks like memory, and like a wider spread.
    if columns and (machine.guards["by_reading"][columns[0]] or is_a_shift(white[:, columns[0]])):
        fault = "level"
    return Cause(onset, fault, columns, columns + together)


def _step(machine: Machine, onset: int, outside: list[int]) -> Step | None:
    """Where rows depend on their past, a step may have come before it showed, and in another column."""
    dynamics = machine.normal.dynamics
    if not dynamics.order or (count := machine.rows - onset + dynamics.order) > _OLDEST_STEP or machine.faulty.any():
        return None
    step = sensor_step(machine.remembered(WHITE, count), dynamics)
    return step if step and all(j == step.column for j in outside if machine.guards["by_reading"][j]) else None


def _columns(machine: Machine, white: np.ndarray, kind: str, groups: list[int], outside: list[int]) -> list[int]:
    columns = responsible(white, machine.normal.dynamics.matrices[0], machine.remembered(DEVIATION, len(white)))
    of_groups = [j for j in groups if j < len(machine.faulty)]
    if kind in _OF_ITS_GROUPS and not outside:
        columns = of_groups or columns
    elif len(groups) == 1 and not outside:  # its normal scores weigh a column with heavy tails more fairly
        columns.sort(key=lambda j: j != groups[0])
    # An innovation may be outside for another column's sake, but a reading is so for its own.
    if by_reading := [j for j in outside if machine.guards["by_reading"][j]]:
        steady = [j for j in by_reading if machine.columns["steady"][j]]
        columns = list(dict.fromkeys([*steady, *(j for j in columns if j in by_reading or groups), *by_reading]))
    return columns or outside or of_groups
