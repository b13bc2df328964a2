"""Each row's slot in the cycle: from its time, or else from how the stream's first cycle fits the profile."""

import numpy as np

from neyman.monitoring.baseline.season import Cycle
from neyman.monitoring.state_arrays import record_type
from neyman.numerics.compiled import compiled

# The cycle stands `hours` off the clock. `costs` are those of −1, 0 and 1 hours on the `day` so far.
SUMMER_TIME = record_type("day", "hours", costs=3)
# These are judgements. Each weighs following a shifted cycle soon against taking a fault for a shift.
_BETTER_HOUR, _PROOF_OF_AN_HOUR = 0.6, 20.0  # the share of the cost that it must come to, and the fall in it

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


@compiled
def follow_summer_time(
    values: np.ndarray, days: np.ndarray, slots: np.ndarray, hour: int, profile: np.ndarray, states: np.ndarray
) -> None:
    """Moves the slots. A plant keeps local time, and its log may not: a day that fits an hour off shifts the cycle."""
    own = states[0]
    for row in range(len(slots)):
        if days[row] != own.day:
            best, cost = 0, own.costs[own.hours + 1]
            for k in range(3):
                best = k if own.costs[k] < own.costs[best] else best
            if own.costs[best] < min(_BETTER_HOUR * cost, cost - _PROOF_OF_AN_HOUR):
                own.hours = best - 1
            own.day, own.costs[0], own.costs[1], own.costs[2] = days[row], 0, 0, 0
        for j in range(values.shape[1]):
            for k in range(3 if profile[0, j].rows and values[row, j] == values[row, j] else 0):
                slot = profile[(slots[row] + (k - 1) * hour) % len(profile), j]
                own.costs[k] += min(abs(values[row, j] - slot.mean) / slot.spread, _FAR) ** 2 / 2
        slots[row] = (slots[row] + own.hours * hour) % len(profile)
