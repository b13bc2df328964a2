"""Changes in the health of sensors and of the clock, as alarms. Those that fail together give one, and one end."""

from collections.abc import Iterator
from itertools import groupby

from neyman.monitoring.alarms import Measures
from neyman.monitoring.rule.health import FROZEN, KINDS, SOUND, Change
from neyman.monitoring.streams.episodes import Finding

Ailments = dict[int, tuple[int, int]]  # for each ill channel, or -1 for the clock: its state, and the row of its onset


def findings(changes: list[Change], first: int, step: float, ill: Ailments) -> Iterator[tuple[Finding, Measures]]:
    """With what was expected and observed. `first` is the row at which the changes' rows start."""
    for (row, state), together in groupby(sorted(changes, key=_row_and_state), _row_and_state):
        row, begun, ended = first + row, list[Change](), list[tuple[int, int]]()
        known = set(ill.values())
        for change in together:
            _, channel, _, run, _ = change
            earlier = ill.pop(channel, None)
            if state == SOUND:
                ended += [(earlier[0], channel)] if earlier else []
                if earlier and earlier not in ill.values():
                    channels = [j for kind, j in ended if kind == earlier[0] and j >= 0]
                    yield Finding(row, row, KINDS[earlier[0]], channels, cleared=True), {}
            else:
                ill[channel] = state, row + 1 - (int(run) if channel >= 0 else 1)
                begun += [change] * (ill[channel] not in known)
        if begun:
            _, channel, _, run, value = begun[0]
            values: Measures = {"observed": value} if state == FROZEN else {}
            finding = Finding(row, ill[channel][1], KINDS[state], [own[1] for own in begun if own[1] >= 0])
            yield finding, {"expected": step, "observed": run} if channel < 0 else values


def _row_and_state(change: Change) -> tuple[int, int]:
    return change[0], change[2]
