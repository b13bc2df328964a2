"""What the networks see: the features, and ramps between the quantiles of those that matter most.

A ramp rises from 0 to 1 over one interval, so the first layer can bend a feature sharply where its rows lie. This is
the piecewise linear encoding of Gorishniy, Rubachev and Babenko (2022).
"""

from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from neyman.hints import AnyArray


@dataclass(frozen=True)
class Inputs:
    """The last ramp is flat at 1, and gives the layers that it feeds their biases."""

    features: np.ndarray  # that each ramp is on
    slopes: np.ndarray
    shifts: np.ndarray
    means: np.ndarray

    def __call__(self, x: AnyArray) -> AnyArray:
        """From (row, feature) to (row, input)."""
        xp = x.__array_namespace__()
        ramps = xp.clip(xp.take(x, self.features, axis=1) * self.slopes + self.shifts, 0.0, 1.0) - self.means
        return xp.concat([x, ramps], axis=1)


def fit_inputs(x: np.ndarray, candidates: np.ndarray, ramps: int, most_features: int) -> Inputs:
    """So many ramps on each of the first candidates that take over two values. Tied values merge them."""
    varied = islice((j for j in candidates if len(np.unique(x[:, j])) > 2), most_features)
    edges = {j: np.unique(np.quantile(x[:, j], np.linspace(0, 1, ramps + 1), method="nearest")) for j in varied}
    found = [
        (j, 1 / (high - low), -low / (high - low))
        for j, own in edges.items()
        for low, high in pairwise(own.tolist())
        if len(own) > 2 and high - low > 1e-5  # a narrower one would be lost in the rounding of float32
    ]
    features, slopes, shifts = np.array([*found, (0, 0, 1)], np.float32).T.copy()
    plain = Inputs(features.astype(int), slopes, shifts, 0 * shifts)
    return replace(plain, means=np.r_[plain(x)[:, x.shape[1] : -1].mean(axis=0), np.float32(0)])
