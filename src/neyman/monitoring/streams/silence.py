"""In a log of many machines in the order of time, one that stops writing is noticed from the others' rows."""

from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from neyman.monitoring.alarms import Alarm, Measures
from neyman.monitoring.logs.channels import Rows

Clocks = dict[str, tuple[float, float]]  # each machine's usual step, and the longest that is no gap
_NO_ROWS = np.zeros(0, int)


@dataclass
class Silence:
    heard: dict[str, float] = field(default_factory=dict)  # each machine's last time, unless it is silent
    silent: list[str] = field(default_factory=list)

    def noticed(
        self, rows: Rows, machines: dict[str, np.ndarray], clocks: Clocks, first: int, events: list[Alarm]
    ) -> list[Alarm]:
        """The events, with each gap reported when it began to be too long, and cleared when it ended."""
        seconds, begun, ended = rows.seconds, dict[int, list[tuple[str, float]]](), list[tuple[int, str]]()
        if not self.heard and not self.silent and len(known := seconds[seconds == seconds]):
            self.heard = dict.fromkeys(clocks, float(known[0]))
        were_silent, self.silent, now = set(self.silent), [], float(seconds[-1])
        for name, (_, longest) in clocks.items():
            if name not in machines and now <= self.heard.get(name, -np.inf) + longest:  # as most are, in a small batch
                continue
            own = machines.get(name, _NO_ROWS)
            own = own[seconds[own] == seconds[own]]
            ended += [(int(row), name) for row in own[: name in were_silent]]
            # Between a machine's rows, and after its last, the log's time must stay within the limit.
            lasts, silent = (
                np.concatenate([[self.heard.pop(name, np.nan)], seconds[own]]),
                name in were_silent and not len(own),
            )
            ends = np.concatenate([own, [len(seconds) - 1]])
            for k in np.flatnonzero(seconds[ends] > lasts + longest):
                start = own[k - 1] if k else 0
                row = int(start + np.argmax(seconds[start : ends[k] + 1] > lasts[k] + longest))
                begun.setdefault(row, []).append((name, float(seconds[row] - lasts[k])))
                ended += [(int(row), name) for row in own[k : k + 1]]
                silent = k == len(own)
            if silent:
                self.silent.append(name)
            elif lasts[-1] == lasts[-1]:
                self.heard[name] = float(lasts[-1])

        def made(row: int, name: str | None, event: str, **values: Unpack[Measures]) -> Alarm:
            stamp = None if rows.stamps is None else rows.stamps[row]
            return Alarm(first + row, first + row, stamp, "gap", [], 0.0, event, name, stamp, **values)

        events = [own for own in events if own.fault != "gap"]
        for row, gaps in begun.items():
            together = 2 * len(gaps) > len(clocks) > 1  # then it is the log that stopped
            for name, length in gaps[: 1 if together else None]:
                events.append(made(row, None if together else name, "alarm", expected=clocks[name][0], observed=length))
        return events + [made(row, name, "cleared") for row, name in ended]
