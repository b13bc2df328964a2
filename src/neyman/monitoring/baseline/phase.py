"""Each row's slot in the cycle: from its time, or else from how the stream's first cycle fits the profile."""

import numpy as np

from neyman.monitoring.baseline.season import Cycle

_PREFERENCE = 8.0  # in log-likelihood, for a stream that follows on from the recording, or starts as that did
_FAR = 5.0  # spreads, past which a row counts no more against a phase


def start_costs(cycle: Cycle, next_slot: int) -> np.ndarray:
    """For each slot at which the stream may have begun."""
    costs = np.full(cycle.slots, _PREFERENCE)
    costs[0], costs[next_slot] = _PREFERENCE / 4, 0
    return costs


def slots_by_rows(
    values: np.ndarray, first: int, since: int, turn: float, profile: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """For the rows from `first` on, in a cycle of `turn` rows. The first turn from row `since` adds to the costs."""
    count = len(costs)
    slots = np.floor((first + np.arange(len(values))) * (count / turn) + 0.5).astype(int)
    searching, seasonal = int(np.clip(since + turn - first, 0, len(values))), profile["rows"][0] > 0
    means, spreads = profile["mean"][:, seasonal], profile["spread"][:, seasonal]
    for row in range(searching):
        far = np.minimum(np.abs(values[row, seasonal] - means) / spreads, _FAR)
        costs += np.roll(np.nansum(far**2 / 2 + np.log(spreads), axis=1), -slots[row])
        slots[row] += costs.argmin()
    slots[searching:] += costs.argmin()
    return slots % count
