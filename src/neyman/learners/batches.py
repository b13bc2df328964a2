"""Endless streams of batches. They are gathered on the host, so that one compiled shape serves every sample size."""

from collections.abc import Iterator
from itertools import cycle

import jax
import numpy as np

from neyman.learners.descent import Batches

_CELLS_PER_CALL = 2**21


def full_batch(x: np.ndarray, signed: np.ndarray) -> Iterator[Batches]:
    extra = -len(x) % max(32, 2 ** len(x).bit_length() // 8)  # rows of no weight, so that few shapes are compiled
    padded = Batches(np.pad(x, ((0, extra), (0, 0)))[None], np.pad(signed, ((0, 0), (0, extra)))[:, None])
    return cycle([jax.device_put(padded)])


def paired(
    x: np.ndarray, labels: np.ndarray, signed: np.ndarray, batch: int, rng: np.random.Generator
) -> Iterator[Batches]:
    """As many rows of one class as of the other. Each array of rows is overwritten two items later."""
    half = batch // 2
    fitting = _CELLS_PER_CALL // (batch * max(x.shape[1], len(signed)))
    steps = min(2 ** max(fitting.bit_length() - 1, 1), max(32, 4096 // batch))
    classes = [np.flatnonzero(signed.any(axis=0) & (labels == side)) for side in (False, True)]
    boosted = signed * (np.where(labels, len(classes[1]), len(classes[0])) / half).astype(np.float32)
    streams = [_shuffled(members, steps * half, rng) for members in classes]
    for buffer in cycle([_aligned((steps, 2 * half, x.shape[1])) for _ in range(2)]):
        index = np.concatenate([next(stream).reshape(steps, half) for stream in streams], axis=1)
        yield Batches(x.take(index, axis=0, out=buffer, mode="clip"), boosted.take(index, axis=1))


def dropping(batches: Iterator[Batches], share: float, rng: np.random.Generator) -> Iterator[Batches]:
    """Each mask is a random slice of one long one, since drawing it afresh would cost as much as the step."""
    shape = next(batches).x.shape
    cells = int(np.prod(shape))
    masks = (rng.random(cells + 2**16, np.float32) >= share) / np.float32(1 - share)
    for (x, weights), buffer in zip(batches, cycle([_aligned(shape) for _ in range(2)])):
        start = rng.integers(2**16)
        yield Batches(np.multiply(np.asarray(x), masks[start : start + cells].reshape(shape), out=buffer), weights)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Memory that JAX on a CPU can read in place."""
    size = 4 * int(np.prod(shape))
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(np.float32).reshape(shape)


def _shuffled(members: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Runs of `size` members, which visit every member once before any twice."""
    queue = members[:0]
    while True:
        if len(queue) < size:
            repeats = np.tile(members, (-(-size // len(members)), 1))
            queue = np.r_[queue, rng.permuted(repeats, axis=1).ravel()]
        yield queue[:size]
        queue = queue[size:]
