"""Permutation importance (Breiman, 2001): what a function of rows loses when one column is taken from other rows."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np


def permutation_importance(
    loss: Callable[[list[np.ndarray]], float],
    columns: Sequence[np.ndarray],
    donors: Sequence[np.ndarray],
    groups: Mapping[str, Sequence[int]],
) -> dict[str, float]:
    """The rise in the loss when each named group of columns is replaced by the donors', the largest first.

    For a group J that is loss(x with xⱼ ← donorⱼ for j in J) − loss(x).
    """
    base = loss(list(columns))
    rises = {
        name: loss([donors[j] if j in group else column for j, column in enumerate(columns)]) - base
        for name, group in groups.items()
    }
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
