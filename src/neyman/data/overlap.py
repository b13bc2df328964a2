"""Recognising a model's training rows among others, from a sketch that holds none of them."""

import base64
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from neyman.numerics.hashing import row_hashes

_SKETCH_SIZE = 1024  # of 10,000 training rows, it holds one of any 30 with the chance 1 − (1 − 0.1024)³⁰ = 0.96
_COLUMNS_HASHED = 24
_COARSE, _COARSE_BITS = "to 8 bits", np.uint32(0xFFFF0000)
# The rest are judgements, between refusing new rows and letting a few training rows pass.
_APART = 0.999  # of the rows must still differ once they are rounded
_LEAST_LONE = 30  # rows that occur once
_MOST_TIED = 0.5  # the chance that a new row equals a lone training row; past it, a match proves little
_BEYOND_CHANCE = 4  # standard deviations of a Poisson count of matches
_HARMLESS_SHARE = 0.05  # of training rows, which raise a false-positive rate by at most that share of itself
_MOST_OF_TRAINING = 0.1


class Sketch(TypedDict):
    hashes: str  # sorted 64-bit integers, in Base64
    chance: float  # that a new row matches a lone row of the sample
    rounded: bool | str  # how the numbers were rounded before hashing


def sketch(numbers: np.ndarray, texts: np.ndarray) -> Sketch:
    """The smallest hashes of the rows that occur once, and the share of new rows that would match one by chance.

    Where two or three digits tell the rows apart, they are known even after a file has rounded them.
    By Good (1953), a new row equals one of the lone rows with the chance 2·N₂/N, if N₂ rows of N occur twice.
    """
    for rounded in (_COARSE, True):
        distinct, counts = np.unique(_hashes(numbers, texts, rounded), return_counts=True)
        lone = distinct[counts == 1]
        if len(lone) > _APART * len(numbers):
            break
    chance = 2 * np.count_nonzero(counts == 2) / len(numbers)
    telling = len(lone) >= _LEAST_LONE and chance < _MOST_TIED * len(lone) / len(numbers)
    return {"hashes": packed(lone[: _SKETCH_SIZE * telling]), "chance": chance, "rounded": rounded}


def overlaps(sketched: Sketch, numbers: np.ndarray, texts: np.ndarray) -> bool:
    """Whether a good part of these rows are in the sketched sample, or a good part of it is among them."""
    known = np.frombuffer(base64.b64decode(sketched["hashes"]), "<i8")
    if not len(known):
        return False
    hashes = _hashes(numbers, texts, sketched["rounded"])
    comparable = hashes[hashes <= known[-1]]
    found, expected = np.isin(comparable, known), sketched["chance"] * len(comparable)
    excess = found.sum() - expected - _BEYOND_CHANCE * expected**0.5
    return bool(excess > 0 and (excess > _HARMLESS_SHARE * len(found) or excess > _MOST_OF_TRAINING * len(known)))


def packed(hashes: ArrayLike) -> str:
    return base64.b64encode(np.asarray(hashes, "<i8").tobytes()).decode()


def _hashes(numbers: np.ndarray, texts: np.ndarray, rounded: bool | str) -> np.ndarray:
    """48 bits. Unless `rounded`, of the numbers alone and as they are, as format 1 has them."""
    columns = numbers.T[:: 1 + numbers.shape[1] // _COLUMNS_HASHED]
    with np.errstate(over="ignore", under="ignore"):
        short = [own.astype(np.float32) + np.float32(0) for own in columns]
    if rounded == _COARSE:
        short = [(own.view(np.uint32) & _COARSE_BITS).view(np.float32) for own in short]
    parts = [*short, *texts.T] if rounded else columns
    return (row_hashes(parts, len(numbers)) >> np.uint64(16)).astype(np.int64)
