"""Each warped feature on its column's own scale too: a shift is simple on that one, and a stretch on the warped one."""

from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.encoding.encoder import MANY_VALUES, Encoder

_FARTHEST = 1000.0  # spreads; it keeps squares finite
_BULK = np.linspace(0.01, 0.99, 99)


@dataclass(frozen=True)
class Forms:
    """It appends sinh(feature·scale + centre), standardised. A missing value stays 0."""

    continuous: dict[int, list[int]]  # the places of each such feature's forms
    warped: list[int]
    numbers: np.ndarray  # (scale, centre, middle or spread; warped feature)

    def __call__(self, x: AnyArray) -> AnyArray:
        if not self.warped:
            return x
        xp, (scale, centre, middle, spread) = x.__array_namespace__(), self.numbers
        bent = xp.take(x, self.warped, axis=1)
        inner = xp.clip(bent * scale + centre, -80.0, 80.0)  # within the range of float32
        straight = xp.clip(((xp.exp(inner) - xp.exp(-inner)) * 0.5 - middle) / spread, -_FARTHEST, _FARTHEST)
        return xp.concat([x, straight * xp.astype(xp.greater(xp.abs(bent), 0), np.float32)], axis=1)


def fit_forms(encoder: Encoder, x: np.ndarray) -> Forms:
    continuous = {j: [j] for j in range(len(encoder.numeric)) if len(np.unique(x[:, j])) > MANY_VALUES}
    warped, numbers = list[int](), []
    for j, places in continuous.items():
        if (bulk := encoder.unwarped(j, np.quantile(x[x[:, j] != 0, j], _BULK))) is not None and np.ptp(bulk):
            places.append(x.shape[1] + len(warped))
            warped.append(j)
            numbers.append((encoder.numeric[j].scale, encoder.numeric[j].centre, bulk.mean(), bulk.std()))
    return Forms(continuous, warped, np.array(numbers, np.float32).T)


def log_stretch(feature: np.ndarray, form: np.ndarray) -> float:
    """The mean logarithm of d form / d feature, which makes their log-densities comparable."""
    before, after = (np.diff(np.quantile(own, _BULK)) for own in (feature, form))
    return float(np.mean(np.log((after + 1e-9) / (before + 1e-9))))
