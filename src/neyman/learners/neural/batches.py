"""Rows on the device, and endless streams of batches that index them. Few shapes serve all sample sizes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import jax
import numpy as np

from neyman.learners.neural.descent import DROPOUT_MASKS, Batches
from neyman.numerics.draws import endless_draws


@dataclass(frozen=True)
class Features:
    """Rows that several trainings share. They go to the device once in each process, when first used."""

    x: np.ndarray
    width: int  # the columns that the networks take; those past x's are zeros

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, int]]:
        return Features, (self.x, self.width)

    @cached_property
    def on_device(self) -> jax.Array:
        """Padded to a standard number of rows.

        On a CPU, JAX reads aligned memory in place, and padding that is never touched costs nothing.
        """
        count, width = len(self.x), self.width
        rows = next((size for size in (2**16, 2**20) if count <= size and size * width <= 2**26), count)
        raw = np.zeros(4 * rows * width + 64, np.uint8)
        padded = raw[-raw.ctypes.data % 64 :][: 4 * rows * width].view(np.float32).reshape(rows, width)
        padded[:count, : self.x.shape[1]] = self.x
        return jax.device_put(padded)


def dropout_masks(share: float, batch: int, width: int, rng: np.random.Generator) -> jax.Array:
    """Each step takes a different stretch of these rows, since a fresh mask would cost as much as the step."""
    return jax.device_put((rng.random((batch + DROPOUT_MASKS, width), np.float32) >= share) / np.float32(1 - share))


def full_batch(signed: np.ndarray) -> Iterator[Batches]:
    rows = signed.shape[1]
    extra = -rows % max(32, 2 ** rows.bit_length() // 8)  # rows of no weight
    index, weights = np.pad(np.arange(rows, dtype=np.int32), (0, extra)), np.pad(signed, ((0, 0), (0, extra)))
    return repeat(jax.device_put(Batches(index[None], weights[:, None])))


def paired(labels: np.ndarray, signed: np.ndarray, batch: int, rng: np.random.Generator) -> Iterator[Batches]:
    """Batches with as many rows of each class as of any other."""
    count = max(int(labels.max()) + 1, 2)
    each, steps = max(batch // count, 1), max(32, 4096 // batch)
    classes = [np.flatnonzero(signed.any(axis=0) & (labels == k)).astype(np.int32) for k in range(count)]
    boosted = signed * (np.array([len(own) for own in classes])[labels.astype(int)] / each).astype(np.float32)
    streams = [endless_draws(members, np.ones(len(members)), steps * each, rng) for members in classes]
    while True:
        index = np.concatenate([next(stream).reshape(steps, each) for stream in streams], axis=1)
        yield Batches(index, boosted.take(index, axis=1), labels[index].astype(np.int32) if count > 2 else None)
