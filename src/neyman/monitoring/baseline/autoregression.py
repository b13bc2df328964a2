"""Normal operation as a vector autoregression, whose innovations are nearly independent in time.

    x(t) − mean = Σ (x(t − k) − mean) Aₖ + e(t),   for k from 1 to the order

The coefficients Aₖ are those of least squares (Lütkepohl, 2005), with a ridge towards each column's own past.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from neyman.monitoring.baseline.windows import Windows
from neyman.numerics.whitening import whitening

_MOST_AUTOMATIC_ORDER = 12
_RIDGES = (1e-6, 0.1, 1.0, 10.0)  # on other columns' pasts, relative to the number of rows
# These are judgements. Too high an order costs a little noise, and too low a one leaves memory in the innovations.
_FREEDOM = 10  # of the Student's t by which an order is judged, so that one wild row cannot choose it
_COST_OF_A_LAG, _COST_A_ROW = 4, 0.002  # in log-likelihood
_ROWS_A_LAG, _ROWS_A_COEFFICIENT = 20, 4  # that a recording must have


@dataclass(frozen=True)
class Autoregression:
    mean: np.ndarray
    coefficients: np.ndarray  # (lag and column, column), on the centred past
    whitening: np.ndarray  # turns innovations into uncorrelated ones, each as near to its own column as can be
    ridge: float = 1e-6
    decorrelated: bool = False  # whether "own past" meant that of a decorrelated column

    @property
    def order(self) -> int:
        return len(self.coefficients) // len(self.mean)

    @property
    def persistence(self) -> float:
        """About how many rows the slowest mode takes to give one independent row, less one."""
        summed = self.coefficients.reshape(self.order, len(self.mean), len(self.mean)).sum(axis=0)
        memory = float(np.clip(np.linalg.eigvals(summed).real.max(), 0, 0.999))
        return 2 * memory / (1 - memory)

    def refitted(self, windows: Windows) -> Autoregression:
        return fit_autoregression(windows, self.order, self.ridge, self.decorrelated)

    def innovating(self, lag: int, lags: int) -> np.ndarray:
        """The matrix from a centred flat window of `lags` rows to the innovation of its row at `lag`."""
        width = len(self.mean)
        own = np.r_[np.eye(width), -self.coefficients]
        return np.pad(own, ((lag * width, (lags - lag) * width - len(own)), (0, 0)))

    def innovations(self, windows: np.ndarray) -> np.ndarray:
        return (windows - self.mean).reshape(len(windows), -1) @ self.innovating(0, windows.shape[1])

    def white(self, windows: np.ndarray) -> np.ndarray:
        return self.innovations(windows) @ self.whitening


def fit_autoregression(windows: Windows, order: int, ridge: float = 1e-6, decorrelated: bool = False) -> Autoregression:
    rows, (count, _, width) = windows.rows[:, : order + 1], windows.rows.shape
    mean = rows[:, 0].mean(axis=0)
    # A column that never moved gets a tiny scale, so that any movement is a change.
    scale = np.maximum(rows[:, 0].std(axis=0), 1e-6 * np.abs(mean) + 1e-150)
    basis = _decorrelating((rows[:, 0] - mean) / scale) if decorrelated else np.eye(width)
    standard = ((rows - mean).reshape(-1, width) / scale @ basis).reshape(count, -1)
    past, now = standard[:, width:], standard[:, :width]
    gram, cross = past.T @ past, past.T @ now
    # Each column's own past is fitted freely, and the other columns' pasts explain what is left, with a ridge.
    coefficients = np.zeros((order * width, width))
    for column in range(width if order else 0):
        own = slice(column, None, width)
        coefficients[own, column] = np.linalg.solve(gram[own, own] + 1e-6 * np.eye(order), cross[own, column])
    coefficients += np.linalg.solve(gram + ridge * count * np.eye(len(gram)), cross - gram @ coefficients)
    into = basis / scale[:, None]
    in_units = (into @ coefficients.reshape(order, width, width) @ (np.linalg.inv(basis) * scale)).reshape(-1, width)
    return Autoregression(mean, in_units, into @ _decorrelating(now - past @ coefficients), ridge, decorrelated)


def _decorrelating(centred: np.ndarray) -> np.ndarray:
    """Each column stays as near to itself as can be, whatever its unit."""
    size = np.maximum(centred.std(axis=0), 1e-6)
    correlation = (centred / size).T @ (centred / size) / len(centred)
    np.fill_diagonal(correlation, 1)
    return whitening(correlation, ridge=1e-6, symmetric=True) / size[:, None]


def choose_autoregression(recordings: Sequence[np.ndarray], order: int | None) -> Autoregression:
    """The order, unless given, and the ridge with the best likelihood on held-out stretches."""
    rows, width = sum(map(len, recordings)), recordings[0].shape[1]
    affordable = min(rows // (_ROWS_A_LAG * len(recordings)), rows // (_ROWS_A_COEFFICIENT * width))
    most = min(_MOST_AUTOMATIC_ORDER, affordable) if order is None else order
    windows = Windows.of(recordings, most)
    parts = Windows(windows.rows[: 2**24 // (width * (most + 1))][:20_000]).split()

    def misfit(order: int, ridge: float, decorrelated: bool) -> float:
        total = 0.0
        for rest, held in parts:
            fitted = fit_autoregression(rest, order, ridge, decorrelated)
            squares = np.minimum(np.abs(fitted.white(held.rows)), 1e6) ** 2
            total += (_FREEDOM + 1) / 2 * np.log1p(squares / _FREEDOM).sum()
            total -= len(held) * np.linalg.slogdet(fitted.whitening)[1]
        return total + order * (_COST_OF_A_LAG + _COST_A_ROW * len(windows))

    tried: list[tuple[float, int, float, bool]] = []
    for candidate in range(most + 1) if order is None else [order]:
        forms = list(product(_RIDGES, (False, True))) if candidate and width > 1 else [(_RIDGES[0], False)]
        if candidate > 1 and tried and not min(tried)[1]:  # with no sign of memory so far, a brief look will do
            forms = forms[:1] + forms[-2:-1] * (width > 1)
        tried += [(misfit(candidate, *form), candidate, *form) for form in forms]
        if candidate >= min(tried)[1] + (3 if width < 16 else 1):
            break
    _, best, ridge, decorrelated = min(tried)
    return fit_autoregression(Windows.of(recordings, best), best, ridge, decorrelated)
