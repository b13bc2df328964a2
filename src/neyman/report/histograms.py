"""The bins of a column, and its weighted histograms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import hist
import numpy as np
from numpy.typing import ArrayLike

from neyman.data.sample import real_numbers
from neyman.errors import NeymanError, require_count
from neyman.stats.weights import effective_size

type Weighted = tuple[np.ndarray, np.ndarray]  # values and weights
_REACH = (0.003, 0.997)  # the quantiles at which the axis ends, so that no stray row sets its scale
_LEAST_BINS, _MOST_BINS, _MOST_TEXTS = 8, 40, 12  # for the eye
_MOST_ASKED = 1000


@dataclass(frozen=True)
class Bins:
    edges: np.ndarray
    texts: Sequence[str] = ()  # of a text column, one for each bin; a further bin holds the rest
    open_ended: bool = True  # whether the outer bins hold all that lies beyond them

    @classmethod
    def of(cls, samples: Sequence[Weighted], given: int | ArrayLike | None = None) -> Bins:
        """`given` is a number of bins, or their edges. By default there are √n, for the n rows of the last sample."""
        values = np.concatenate([own for own, _ in samples])
        if values.dtype == object:
            texts, counts = np.unique(values, return_counts=True)
            shown = texts[np.argsort(-counts, kind="stable")[:_MOST_TEXTS]]
            return cls(np.arange(len(shown) + (len(shown) < len(texts)) + 1) - 0.5, shown.tolist())
        if np.iterable(given):
            edges = real_numbers(given)
            if (
                edges is None
                or edges.ndim != 1
                or len(edges) < 2
                or not (np.isfinite(edges).all() and np.diff(edges).min() > 0)
            ):
                raise NeymanError(f"bins takes a number, or edges that rise; not {given!r:.80}.")
            return cls(edges, open_ended=False)
        if given is not None:
            require_count("bins", given, most=_MOST_ASKED)
            return cls(_even_edges(samples, cast(int, given), whole=False))
        count = int(np.clip(effective_size(samples[-1][1]) ** 0.5, _LEAST_BINS, _MOST_BINS))
        return cls(_even_edges(samples, count, whole=not (values[np.isfinite(values)] % 1).any()))

    def filled(self, values: np.ndarray, weights: np.ndarray) -> hist.Hist:
        """Missing values are left out."""
        if self.texts:
            place = {text: k for k, text in enumerate(self.texts)}
            values = np.array([place.get(text, len(place)) for text in values], float)
        elif self.open_ended:
            values = np.clip(values, self.edges[0], (self.edges[-2] + self.edges[-1]) / 2)
        axis = hist.axis.Variable(self.edges, flow=False)
        return hist.Hist(axis, storage=hist.storage.Weight()).fill(values, weight=weights)


def _even_edges(samples: Sequence[Weighted], count: int, whole: bool) -> np.ndarray:
    """They reach over each sample, however small. `whole` numbers are shared evenly among the bins."""
    ends = [np.quantile(own[present], _REACH) for own, _ in samples if (present := np.isfinite(own)).any()]
    low, high = (np.min(ends), np.max(ends)) if ends else (0.0, 1.0)
    if whole:
        low, high = np.floor(low), np.ceil(high)
        step = np.ceil((high - low + 1) / count)
        edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    else:
        edges = np.linspace(low, high, count + 1)
    return edges if np.diff(edges).min() > 0 else low + np.array([-1, 1]) * max(abs(low) * 1e-3, 0.5)
