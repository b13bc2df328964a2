"""The forms of the rows that views make their features from: ranks, normal scores and principal components."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from neyman.numerics.whitening import whitening

CODE_STEP = 2.0**-14  # x holds a category's code in these steps, as a float32 of the size of a feature
# Judgements, which trade power against time and cannot touch the level.
ROWS_TO_PLACE, _ROWS_TO_WHITEN = 4000, 20_000  # for centres of clusters and kernels; and for a covariance
_RIDGE = 0.02  # a component with less variance is mostly rounding and ties; columns/rows is added for its noise


@dataclass(frozen=True)
class Coordinates:
    """(column, row), in four forms."""

    x: np.ndarray
    rank: np.ndarray  # in (0, 1), of each column and then of the Mahalanobis radius
    normal: np.ndarray
    white: np.ndarray  # the normal scores' principal components, the largest first


class Basis:
    """Ranks and components, fixed by the rows it is made from. Their last columns are codes of so many categories."""

    def __init__(self, x: np.ndarray, code_counts: Sequence[int] = ()) -> None:
        self.width, self.code_counts = x.shape[1] - len(code_counts), code_counts
        firsts: dict[bytes, int] = {}
        first = [firsts.setdefault(own.tobytes(), k) for k, own in enumerate(x[:ROWS_TO_PLACE, : self.width].T)]
        self._twins = np.array([(k, own) for k, own in enumerate(first) if own != k], int).reshape(-1, 2).T
        x = self._features(x)
        self._sorted = [_with_few_ties(column) for column in x.T]
        normal = self._normal(mid_ranks(self._sorted, x[:_ROWS_TO_WHITEN].T))
        self._centre = normal.mean(axis=1, keepdims=True)
        self._whitening = whitening(np.cov(normal), ridge=_RIDGE + len(normal) / len(x)).T[::-1].astype(np.float32)
        self._radii = [_with_few_ties(np.square(self._whitening @ (normal - self._centre)).sum(axis=0).round(3))]

    def __call__(self, x: np.ndarray) -> Coordinates:
        x = self._features(x)
        rank = mid_ranks(self._sorted, x.T)
        normal = self._normal(rank)
        white = self._whitening @ (normal - self._centre)
        # Rounded, so that equal rows get equal ranks however the product was blocked.
        radius = mid_ranks(self._radii, np.square(white).sum(axis=0)[None].round(3))
        return Coordinates(np.ascontiguousarray(x.T), np.vstack([rank, radius]), normal, white)

    def _features(self, x: np.ndarray) -> np.ndarray:
        """A copy of a column, as the flags of columns that are missing together are, would count its noise twice.

        Its difference from the original is constant, and still shows a sample in which the two part.
        """
        x, (copies, originals) = x[:, : self.width].copy(), self._twins
        x[:, copies] -= x[:, originals]
        return x

    @staticmethod
    def _normal(rank: np.ndarray) -> np.ndarray:
        return special.ndtri(rank).astype(np.float32)


def codes_in(x: np.ndarray, column: int) -> np.ndarray:
    return np.rint(x[:, column] / CODE_STEP).astype(int)


def _with_few_ties(column: np.ndarray) -> np.ndarray:
    """In order, with √k of any k equal values. An atom would else take the middle ranks, and leave the rest a sign."""
    values, counts = np.unique(column, return_counts=True)
    return np.repeat(values, np.ceil(np.sqrt(counts)).astype(int))


def mid_ranks(ordered: Sequence[np.ndarray], columns: np.ndarray) -> np.ndarray:
    """In (0, 1), among each of `ordered`."""
    ranks = np.empty(columns.shape, np.float32)
    for own, column, places in zip(ordered, columns, ranks):
        order = np.argsort(column)  # searches in order stay in the cache
        twice = np.searchsorted(own, column[order], "left") + np.searchsorted(own, column[order], "right")
        places[order] = (twice + 1) / (2 * len(own) + 2)
    return ranks
