"""The ROC curve, its area and the cross-entropy, for weights of either sign."""

from typing import NamedTuple

import numpy as np

from neyman.stats.units import ROWS, Units


class Scored(NamedTuple):
    log_ratio: np.ndarray
    weights: np.ndarray


def roc_curve(
    scores0: np.ndarray, weights0: np.ndarray, scores1: np.ndarray, weights1: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """False-positive rates and efficiencies, as the cut falls through each distinct score."""
    (_, mass0), (_, mass1) = _masses(scores0, weights0, scores1, weights1)
    return np.r_[0, np.cumsum(mass0[::-1])], np.r_[0, np.cumsum(mass1[::-1])]


def area_under_roc(
    scores0: np.ndarray, weights0: np.ndarray, scores1: np.ndarray, weights1: np.ndarray, units: Units = ROWS
) -> tuple[float, float]:
    """P(score1 > score0), counting ties as half, and its standard error.

    With ψ(a, b) = 1, ½ or 0 as b is above, at or below a, and with the shares u of H0 and v of H1, the area is
    A = Σᵢⱼ uᵢvⱼψᵢⱼ. Its variance is Σᵢ uᵢ²(Σⱼ vⱼψᵢⱼ − A)² + Σⱼ vⱼ²(Σᵢ uᵢψᵢⱼ − A)², after DeLong, DeLong and
    Clarke-Pearson (1988). The terms of dependent rows are summed by unit before they are squared (Obuchowski, 1997).
    """
    (level0, mass0), (level1, mass1) = _masses(scores0, weights0, scores1, weights1)
    area, terms1 = mean_and_terms((np.cumsum(mass0) - mass0 / 2)[level1], weights1)
    _, terms0 = mean_and_terms((np.cumsum(mass1) - mass1 / 2)[level0], weights0)
    return area, float(np.sqrt(units.variance(np.r_[-terms0, terms1])))


def error_of_useless_auc(size0: float, size1: float) -> float:
    """Of a score that is only noise, for so many independent rows of each class (Mann and Whitney, 1947)."""
    return float(((1 / size0 + 1 / size1) / 12) ** 0.5)


def cross_entropy(scores0: np.ndarray, weights0: np.ndarray, scores1: np.ndarray, weights1: np.ndarray) -> float:
    """Of log-ratios, with the classes counted equally. Guessing gives log 2."""
    means = weighted_mean(np.logaddexp(0, scores0), weights0), weighted_mean(np.logaddexp(0, -scores1), weights1)
    return (means[0][0] + means[1][0]) / 2


def mean_margin(log_ratios: np.ndarray, weights: np.ndarray, units: Units = ROWS) -> tuple[float, float]:
    """The mean of 2·P(H1) − 1 and its standard error. Being bounded, it is near normal for any scores."""
    return weighted_mean(np.tanh(log_ratios / 2), weights, units)


def weighted_mean(values: np.ndarray, weights: np.ndarray, units: Units = ROWS) -> tuple[float, float]:
    """The mean and its standard error."""
    mean, terms = mean_and_terms(values, weights)
    return mean, float(np.sqrt(units.variance(terms)))


def mean_and_terms(values: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted mean, and each row's part in its error."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, shares * (values - mean)


def _masses(
    scores0: np.ndarray, weights0: np.ndarray, scores1: np.ndarray, weights1: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each class: each row's rank among the distinct scores, and the class's share at each rank."""
    distinct, level = np.unique(np.r_[scores0, scores1], return_inverse=True)
    return [
        (own, np.bincount(own, weights / weights.sum(), len(distinct)))
        for own, weights in zip(np.split(level, [len(scores0)]), (weights0, weights1))
    ]
