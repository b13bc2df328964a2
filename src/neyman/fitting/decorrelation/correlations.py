"""Freed features whose correlations still change with the protected columns, given those that they have at the peak.

Each is replaced by what the earlier ones leave of it, at equal protected values (Rosenblatt, 1952). All rows fix those
curves, whereas a change in the score's tail would have to be found from the few rows there.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neyman.fitting.decorrelation.quantiles import WILD, QuantileMap, fit_quantile_map, trend
from neyman.fitting.decorrelation.scales import NormalScores, standardised
from neyman.fitting.decorrelation.smoother import Smoother
from neyman.hints import AnyArray

_MOST_FEATURES = 16  # a bound on the time, which grows with the pairs
_LEAST_LEFT = 0.2  # of a feature's spread; the error of the curves would be much of a smaller remainder
_ROUNDS = 2  # the second knows how small the remainder is


@dataclass(frozen=True)
class _Remainder:
    feature: int
    normal: NormalScores
    slopes: np.ndarray  # (function, earlier remainder)
    flatten: QuantileMap

    def __call__(self, x: AnyArray, earlier: list[AnyArray], design: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        values = self.normal(xp.take(x, [self.feature], axis=1))
        if earlier:
            values = values - xp.sum((design @ self.slopes) * xp.concat(earlier, axis=1), 1, keepdims=True)
        return self.flatten(values, design)


@dataclass(frozen=True)
class Steadied:
    """From (row, feature) to the same."""

    remainders: list[_Remainder]
    mixing: np.ndarray  # from the features and then the remainders

    def __call__(self, x: AnyArray, design: AnyArray) -> AnyArray:
        found: list[AnyArray] = []
        for remainder in self.remainders:
            found.append(remainder(x, found, design))
        return x.__array_namespace__().concat([x, *found], axis=1) @ self.mixing


def fit_steadied(
    x: np.ndarray, features: list[int], weights: np.ndarray, likeness: np.ndarray, smoother: Smoother
) -> Steadied | None:
    """x has the smoother's rows, and `likeness` says how near the peak each is. None if no correlation changes."""
    features = features[:_MOST_FEATURES]
    normal = {j: NormalScores.of(x[:, [j]], weights) for j in features}
    scores = {j: np.clip(normal[j](x[:, [j]])[:, 0], -WILD, WILD) for j in features}
    pairs = list(combinations(features, 2))
    changing = {
        j for a, b in pairs if trend(scores[a] * scores[b], weights, smoother) > np.log(len(pairs)) for j in (a, b)
    }
    remainders: list[_Remainder] = []
    found: list[np.ndarray] = []
    for j in (j for j in features if j in changing):
        values = normal[j](x[:, [j]])
        slopes, left = _fit_slopes(values[:, 0], found, weights, smoother)
        if left.std() > _LEAST_LEFT:
            flatten = fit_quantile_map(left, weights, smoother, [standardised(left)]) if found else QuantileMap(())
            remainders.append(_Remainder(j, normal[j], slopes, flatten))
            found.append(flatten(left, smoother.design))
    if len(remainders) < 2:
        return None
    steadied, count = [own.feature for own in remainders], x.shape[1]
    root, mixing = np.sqrt(likeness)[:, None], np.eye(count + len(found), count, dtype=np.float32)
    wanted = np.hstack([normal[j](x[:, [j]]) for j in steadied])
    mixing[steadied, steadied], mixing[count:, steadied] = 0, np.linalg.lstsq(np.hstack(found) * root, wanted * root)[0]
    return Steadied(remainders, mixing)


def _fit_slopes(
    values: np.ndarray, earlier: list[np.ndarray], weights: np.ndarray, smoother: Smoother
) -> tuple[np.ndarray, np.ndarray]:
    """A curve for each of the earlier remainders, which are uncorrelated; and what is left, as (row, 1)."""
    slopes, left = np.zeros((smoother.design.shape[1], len(earlier))), values.astype(float)
    for _ in range(_ROUNDS):
        precision = weights / np.average(left**2, weights=weights)
        for k, other in enumerate(own[:, 0] for own in earlier):
            curve = smoother.refit(slopes[:, k], precision * other * left, precision * other**2).coefficients
            left, slopes[:, k] = left - smoother.at_rows(curve - slopes[:, k]) * other, curve
    return slopes.astype(np.float32), left[:, None].astype(np.float32)
