"""Whether flat rows are pictures."""

import numpy as np

_LEAST_SIDE = 8
_ROWS_TO_JUDGE = 500
_ALIKE = 0.25  # the correlation of a pixel with the next one, and with the one below
_STANDS_OUT = 0.1  # the one below, over the one half a line along


def are_pixels(numbers: np.ndarray) -> bool:
    """Many columns with one floor and ceiling, each like its neighbours along a line and in the next line.

    Scaling each alone would blow up the rarely lit ones.
    """
    count = numbers.shape[1]
    if count < _LEAST_SIDE**2:
        return False
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    if not ((low == low.min()).mean() > 0.9 and (high > 0.9 * high.max()).mean() > 0.5):
        return False
    some = numbers[:: 1 + len(numbers) // _ROWS_TO_JUDGE].astype(float) / (np.abs([low, high]).max() or 1)
    some -= some.mean(axis=0)

    def likeness(gap: int) -> float:
        first, second = some[:, :-gap], some[:, gap:]
        return float(np.sum(first * second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-30))

    widths = (width for width in range(_LEAST_SIDE, count // _LEAST_SIDE + 1) if count % width == 0)
    return likeness(1) > _ALIKE and any(
        likeness(width) > max(_ALIKE, likeness(width // 2) + _STANDS_OUT) for width in widths
    )
