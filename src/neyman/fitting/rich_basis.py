"""Functions of the features that can stand for most log-ratios: lines, products of two, and a layer of soft steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from neyman.hints import AnyArray

# Time grows as the square of the functions. These limits keep them near 1,000, or 2,000 for the widest tables.
_MOST_LINES, _MOST_SQUARES, _MOST_CURVES, _MOST_IN_SURFACES = 1000, 100, 10, 4
_STEPS_OF_CURVES = 5, 20  # a gentle curve and a wiggly one; the second resolves 5% of the rows
_STEPS_OF_A_SURFACE, _STEPS_OF_ALL = 24, 64  # on two features, and on the leading ones together
_SLOPES = 1.0, 2.5  # of those steps, for a standard deviation: as broad as the sample, and as its clusters


class Group(NamedTuple):
    """Neighbouring functions whose coefficients share one prior variance."""

    family: str
    size: int


@dataclass(frozen=True)
class Basis:
    lines: np.ndarray  # features
    products: np.ndarray  # (2, function): pairs of features
    leading: np.ndarray  # the features of the steps
    slopes: np.ndarray  # (leading feature, function): a step is tanh(x · slope + offset)
    offsets: np.ndarray

    def __call__(self, x: AnyArray) -> AnyArray:
        """(row, function)."""
        xp = x.__array_namespace__()
        first, second = (xp.take(x, own, axis=1) for own in self.products)
        steps = xp.tanh(xp.take(x, self.leading, axis=1) @ self.slopes + self.offsets)
        return xp.concat([xp.take(x, self.lines, axis=1), first * second, steps], axis=1)


def fit_basis(x: np.ndarray, log_ratio: np.ndarray, rng: np.random.Generator) -> tuple[Basis, list[Group]]:
    """The features that the log-ratio depends on most get the most functions."""
    ranked = np.argsort(-_dependence(x, log_ratio), kind="stable")
    graded = np.array([j for j in ranked if len(np.unique(x[:, j])) > 2], int)
    lines, squares = ranked[:_MOST_LINES], [(j, j) for j in graded[:_MOST_SQUARES]] or [(ranked[0], ranked[0])]
    pairs = list(combinations(ranked[:_MOST_CURVES], 2))
    leading = ranked[np.isin(ranked, [*ranked[:_MOST_CURVES], *graded[:_MOST_CURVES]])]
    x, curved = x[:, leading], np.flatnonzero(np.isin(leading, graded))
    families, slopes, offsets = zip(*_curves(x, curved), *_surfaces(x, np.arange(len(leading))[:_MOST_CURVES], rng))
    groups = [Group("line", 1)] * len(lines) + [Group("square", 1)] * len(squares) + [Group("product", 1)] * len(pairs)
    groups += map(Group, families, map(len, offsets))
    steps = np.hstack(slopes, dtype=np.float32), np.concatenate(offsets, dtype=np.float32)
    return Basis(lines, np.transpose(squares + pairs), leading, *steps), groups


def _dependence(x: np.ndarray, log_ratio: np.ndarray) -> np.ndarray:
    """The largest correlation of a feature's value or size with the log-ratio's. Sizes show a pure interaction."""

    def standardised(own: np.ndarray) -> np.ndarray:
        return (own - own.mean(axis=0)) / (own.std(axis=0) + 1e-12)

    x, score = standardised(x), standardised(log_ratio)
    scores = np.array([score, standardised(np.abs(score))], np.float32)
    return np.abs([scores @ x, scores @ standardised(np.abs(x))]).max(axis=(0, 1))


def _curves(x: np.ndarray, features: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Steps along one feature, each of which rises over an equal share of the rows."""
    for j in features:
        for count in _STEPS_OF_CURVES:
            edges = np.unique(np.quantile(x[:, j], np.linspace(0.5, count + 0.5, count + 1) / (count + 1)))
            if len(edges) > 1:
                slopes = np.zeros((x.shape[1], len(edges) - 1))
                slopes[j] = 2 / np.diff(edges)
                yield "curve", slopes, -slopes[j] * (edges[1:] + edges[:-1]) / 2


def _surfaces(
    x: np.ndarray, features: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Steps in random directions. Their places are spread as the rows are, but give no row away."""
    spans = [(list(pair), _STEPS_OF_A_SURFACE) for pair in combinations(features[:_MOST_IN_SURFACES], 2)]
    for span, count in [*spans, (list(features), _STEPS_OF_ALL)]:
        for steepness in _SLOPES:
            slopes = np.zeros((x.shape[1], count))
            slopes[span] = rng.normal(0, steepness / len(span) ** 0.5, (len(span), count))
            first, second = (np.vecdot(rng.choice(x, count), slopes.T) for _ in range(2))
            yield "surface", slopes, -(first + second) / 2**0.5
