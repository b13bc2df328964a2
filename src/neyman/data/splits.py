"""Random splits of rows, whatever their order in the file."""

import numpy as np

from neyman.data.sample import Sample


def random_positions(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A place in [0, 1) for each row, so that every interval holds its share of both classes."""
    position = np.empty(len(labels))
    for rows in (labels, ~labels):
        count = np.count_nonzero(rows)
        position[rows] = rng.permutation(count) / count + 1e-10  # never on the edge of a fold
    return position


def hold_out(sample: Sample, count: int, rng: np.random.Generator) -> tuple[Sample, Sample]:
    """The rest of the sample, and `count` of its rows."""
    order = rng.permutation(len(sample))
    return sample.take(np.sort(order[count:])), sample.take(np.sort(order[:count]))
