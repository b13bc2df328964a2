"""Smooth functions on the cube [−1, 1]^p: their terms, their derivatives, and points that fill the cube."""

from itertools import combinations, product

import numpy as np

from neyman.hints import AnyArray


def powers_for(points: np.ndarray, degree: int) -> np.ndarray:
    """(term, axis): the degrees of each term that these points can determine, the smoothest first.

    On G even values, a polynomial of a degree above about 2√G swings between them (Dahlquist and Björck, 1974).
    """
    counts = np.array([len(np.unique(own)) for own in points.T])
    most = np.minimum(np.minimum(counts - 1, np.rint(2 * np.sqrt(counts))), degree).astype(int)
    return np.array(sorted((own for own in product(*map(range, most + 1)) if sum(own) <= degree), key=sum))


def terms_at(points: AnyArray, powers: np.ndarray) -> AnyArray:
    """From (..., axis, point) to (..., term, point): products of Legendre's polynomials, by Bonnet's recursion."""
    xp, axes = points.__array_namespace__(), powers.shape[1]
    each = [0 * points + 1, points]
    for n in range(1, powers.max()):
        each.append((2 * n + 1) / (n + 1) * points * each[n] - n / (n + 1) * each[n - 1])
    table = xp.concat(each, axis=-2)
    terms, *others = (xp.take(table, powers[:, k] * axes + k, axis=-2) for k in range(axes))
    for factor in others:
        terms = terms * factor
    return terms


def even_points(count: int, axes: int) -> np.ndarray:
    """(point, axis) in (−1, 1), more even than random ones: a regular first axis, and multiples of roots of primes."""
    steps = np.r_[1 / count, (5**0.5 - 1) / 2, np.sqrt([2, 3, 7, 11])][:axes]
    return 2 * ((np.arange(count)[:, None] + 0.5) * steps % 1) - 1


def stencil(axes: int) -> np.ndarray:
    """(point, axis): no step, and then steps forward and back along each axis and each pair of them."""
    unit = np.eye(axes)
    forward = np.array([*unit, *(a + b for a, b in combinations(unit, 2))])
    return np.r_[np.zeros((1, axes)), forward, -forward]


def derivatives(values: np.ndarray, axes: int, step: float) -> tuple[np.ndarray, np.ndarray]:
    """From (row, point) on a stencil: each row's gradient and Hessian, by central differences."""
    forward, back = np.split(values[:, 1:] - values[:, :1], 2, axis=1)
    bends, hessian = (forward + back) / step**2, np.empty((len(values), axes, axes))
    (a, b), same = np.triu_indices(axes, 1), np.arange(axes)
    hessian[:, same, same] = bends[:, :axes]
    hessian[:, a, b] = hessian[:, b, a] = (bends[:, axes:] - bends[:, a] - bends[:, b]) / 2
    return (forward - back)[:, :axes] / (2 * step), hessian
