"""The page and the plots of a watch."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from neyman.inference.diagnostics import Verdict
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.history import BAND, EXPECTED, OBSERVED, History
from neyman.report.page import Page
from neyman.report.plots import literal, new_axes

_MOST_PLOTS = 60  # columns with alarms come first
_LISTED_ALARMS = 50


def page_of_watch(history: History) -> Page:
    detector, count = history.detector, history.count
    alarms = sorted(history.alarms, key=lambda own: own.index)
    figures = [("rows", f"{detector.rows_seen - history.first_row:,}")]
    figures += [(f"row {own.index:,}", _told(own)) for own in alarms[-_LISTED_ALARMS:]]
    verdicts = [Verdict("stream", not count, f"Alarms: {count:,}.")]
    verdicts += [Verdict("note", False, note) for note in detector.summary["notes"]]
    return Page("Watch", verdicts, figures, [*_columns(history), statistic(history)], repr(detector))


def statistic(history: History, ax: Axes | None = None) -> Axes:
    """A detector's statistic over a stream, with its threshold and alarms."""
    ax, threshold, rows = ax or new_axes(), history.detector.threshold, [own.index for own in history.alarms]
    ax.plot(history.rows, np.clip(history.peaks, -3, 2 * threshold), linewidth=0.8)
    ax.axhline(threshold, color="0.3", linestyle="--", label="threshold")
    ax.plot(rows, np.full(len(rows), threshold), "v", color="C3", label="alarm")
    ax.set(xlabel="row", ylabel="statistic", title="Statistic")
    ax.legend(loc="upper left")
    return ax


def _columns(history: History) -> Iterator[Axes]:
    channels, marked = history.detector.channels, dict[tuple[str, str], list[int]]()
    for alarm in history.alarms:
        for name in alarm.columns or channels.watched:
            marked.setdefault((alarm.machine or "", name), []).append(alarm.index)
    every = [(machine, j, name) for machine in history.extremes for j, name in enumerate(channels.names)]
    # A status that never came is a flat line.
    every = [
        (m, j, k)
        for m, j, k in every
        if k not in channels.statuses or np.any(history.extremes[m][:, OBSERVED, 1, j] > 0)
    ]
    for machine, j, name in sorted(every, key=lambda own: (own[0], own[2]) not in marked)[:_MOST_PLOTS]:
        own, ax = history.extremes[machine][..., j], new_axes()
        seen = ~np.isnan(own[:, EXPECTED, 0])
        rows, own = history.rows[seen], own[seen]
        ax.fill_between(rows, -own[:, EXPECTED, 0], own[:, EXPECTED, 1], color="0.85", label=f"expected ± {BAND:g}σ")
        read = ~np.isnan(own[:, OBSERVED, 0]) | (history.detector.normals[machine].paces[j] < 2)
        ax.plot(rows[read].repeat(2), (own[read, OBSERVED] * [-1, 1]).ravel(), linewidth=0.5, label="observed")
        for k, row in enumerate(marked.get((machine, name), ())):
            ax.axvline(row, color="C3", linewidth=0.8, label=None if k else "alarm")
        if statuses := channels.statuses.get(name):
            ax.set_ylim(-0.1, max(1.1, ax.get_ylim()[1] * (j == channels.names.index(name))))
            position = j - channels.names.index(name)
            name += f" is {statuses[position]}" if position else " is unusual"
        name += ": increase" * bool(history.detector.normals[machine].sensors["is_counter"][j])
        ax.set(xlabel="row", title=literal(f"{machine}: {name}" if machine else name))
        ax.figure.legend(loc="outside lower center", ncols=3, frameon=False)
        yield ax


def _told(alarm: Alarm) -> str:
    def value(own: object) -> str:
        return f"{own:.5g}" if isinstance(own, float) else str(own)

    parts = [alarm.timestamp, alarm.machine, " ".join(filter(None, [alarm.fault, alarm.direction])), *alarm.columns]
    if alarm.observed is not None:
        parts.append(
            value(alarm.observed) + f" where {value(alarm.expected)} was expected" * (alarm.expected is not None)
        )
    return ", ".join(str(part) for part in parts if part is not None)
