"""In a log of many machines in the order of time, one that stops writing is noticed from the others' rows."""

from dataclasses import dataclass, field

import numpy as np

from neyman.monitoring.alarms import Alarm
from neyman.monitoring.channels import Rows


@dataclass
class Silence:
    heard: dict[str, float] = field(default_factory=dict)  # each machine's last time, unless it is silent
    silent: list[str] = field(default_factory=list)

    def noticed(
        self, rows: Rows, machines: dict[str, np.ndarray], longest: dict[str, float], first: int, events: list[Alarm]
    ) -> list[Alarm]:
        """The events, with each gap reported when it began to be too long, and cleared when it ended."""
        seconds, gaps, ended = rows.seconds, dict[int, list[str]](), set[tuple[str, int]]()
        if not self.heard and not self.silent and len(known := seconds[seconds == seconds]):
            self.heard = dict.fromkeys(longest, float(known[0]))
        were_silent, self.silent = set(self.silent), []
        for name, limit in longest.items():
            own = machines.get(name, np.zeros(0, int))
            own = own[seconds[own] == seconds[own]]
            # Between a machine's rows, and after its last, the log's time must stay within the limit.
            deadlines = np.concatenate([[self.heard.get(name, np.nan)], seconds[own]]) + limit
            ends, silent = np.concatenate([own, [len(seconds) - 1]]), name in were_silent and not len(own)
            ended |= {(name, int(own[0]))} if name in were_silent and len(own) else set()
            for k in np.flatnonzero(seconds[ends] > deadlines):
                start = own[k - 1] if k else 0
                gaps.setdefault(int(start + np.argmax(seconds[start : ends[k] + 1] > deadlines[k])), []).append(name)
                ended, silent = ended | {(name, int(row)) for row in own[k : k + 1]}, k == len(own)
            if silent:
                self.silent.append(name)
                self.heard.pop(name, None)
            elif len(own):
                self.heard[name] = float(seconds[own[-1]])

        def made(row: int, name: str | None, event: str) -> Alarm:
            stamp = rows.stamps[row]
            return Alarm(first + row, first + row, stamp, "gap", [], 0.0, event, name, stamp)

        events = [own for own in events if own.fault != "gap" or own.columns]
        for row, names in gaps.items():  # where most fall silent at once, it is the log that stopped
            events += [made(row, name, "alarm") for name in ([None] if 2 * len(names) > len(longest) > 1 else names)]
        return events + [made(row, name, "cleared") for name, row in sorted(ended)]
