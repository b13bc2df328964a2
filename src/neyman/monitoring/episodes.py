"""An episode lasts from an alarm until its columns are normal again."""

from dataclasses import dataclass, field

import numpy as np

_LEAST_CALM = 20  # readings
_CALM_OVER_LENGTH = 3  # a short episode ends after a calm of so many times its length
_CALM_OVER_SPACING = 6  # signs that come at random leave such a gap once in 400


@dataclass
class Episode:
    fault: str
    named: list[int]  # the channels that its alarm named
    onset: int  # rows are counted within the machine
    reported: int
    columns: list[int] = field(default_factory=list)  # all channels that are in it
    groups: list[int] = field(default_factory=list)  # of the statistic's alternatives

    def stirred(self, groups: np.ndarray) -> int:
        """The rows up to its last sign."""
        return max([self.reported + 1, *groups["stirred"][self.groups].tolist()])

    def due(self, groups: np.ndarray, pace: float, quiet_rows: int) -> int:
        """The rows after which it is over, if there is no further sign."""
        stirred = self.stirred(groups)
        length, signs = stirred - self.onset, 1 + groups["signs"][self.groups].sum()
        spacing = length / signs if signs > 1 else 0
        longest = max(quiet_rows, min(_CALM_OVER_SPACING * spacing, 10 * quiet_rows), _LEAST_CALM * (pace - 1))
        return stirred + int(min(_LEAST_CALM * pace + _CALM_OVER_LENGTH * length, longest))
