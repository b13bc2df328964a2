"""In a short series, one slow column would leave too few stretches to see a change in any. The quick ones have more."""

from dataclasses import replace

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.describing.interleaved import one_after_another, sources_of
from neyman.data.describing.order import STRETCH
from neyman.stats.serial import scales_of

# All are judgements: shorter stretches give more units and so more power, but must stay independent.
_ENOUGH_STRETCHES = 20  # in each sample
_MUCH_LONGER = 1.5  # then that sample alone shows the memory, which a change in the other would seem to lengthen
_DOUBT = 2.0  # in standard errors; lax, since a slow feature that passed for quick would raise the level
_SURE = 4.0  # the same, for a memory that only a guess at the sensors shows


def quick_features(described: Description, x: np.ndarray) -> tuple[np.ndarray, Description] | None:
    """A mask of the features that forget within shorter stretches, and the samples in those; None with no need."""
    units, y = described.units, described.y
    if units.clock is None or units.twins or described.choices.block is not None:
        return None
    clock = units.clock
    timed = [rows[np.argsort(clock[rows])] for rows in map(np.flatnonzero, (~y, y)) if not np.isnan(clock[rows[0]])]
    if not 2 <= (stretch := min(map(len, timed)) // _ENOUGH_STRETCHES) < units.stretch:
        return None
    shorter, longer = min(timed, key=len), max(timed, key=len)
    timed = [longer] if len(longer) >= _MUCH_LONGER * len(shorter) else timed
    levels = [own for rows in timed for own in (x[rows].T, np.abs(x[rows] - x[rows].mean(axis=0)).T)]
    memory, effect = np.max([scales_of(own).memory(_DOUBT) for own in levels], axis=0)
    for rows in timed:  # sensors that take turns hide each other's memory
        for _, source in sources_of({name: own[rows] for name, own in described.features().items()}, True):
            own = one_after_another(dict(zip(map(str, range(x.shape[1])), x[rows].T)), "", source)
            memory = np.maximum(memory, scales_of(np.array(list(own.values()))).memory(_SURE)[0] * (source.max() + 1))
    if not (quick := STRETCH * memory <= stretch).any():
        return None
    units = replace(units, stretch=stretch, moving_together=float(effect[quick].max()), pairs=None)
    return quick, replace(described, grouping=replace(described.grouping, units=units))
