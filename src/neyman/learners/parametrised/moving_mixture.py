"""One feature's density, given the parameters and some earlier features: a mixture of Student's laws that moves.

With z = (y − location − Σ slope·parent) / scale, the law of z is Σ share_k t_ν((z − offset_k) / width_k), and the
shares are the softmax of logit_k + Σ leaning_k·parent. These numbers are polynomials in the parameters, with only the
terms that the rows demand. So a narrow peak that crosses the range costs a few coefficients, and all rows fix them.
"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import special

from neyman.hints import AnyArray
from neyman.learners.encoding.encoder import LIMIT
from neyman.learners.parametrised.forms import log_stretch

_ROWS_TO_EXPLORE = 8000  # for choosing the form; all rows then set its coefficients
_STEPS_TO_EXPLORE, _STEPS_TO_FINISH, _TRIES = 30, 12, 5
_LEAST_GAIN = 0.5  # in log-likelihood: what chance gives one useless coefficient
# A coefficient stays if its χ² passes its price. That rises with the term's place, as the prior's −2 log does if the
# k-th term is needed with a chance like 1/k²; and it is higher for the numbers of single components, which are many.
_PRICE, _PRICE_OF_OWN = 4.0, 3.0
_SIGNIFICANT = 3.0  # standard errors
_SHARED_PRECISION, _OWN_PRECISION = 0.1, 10.0  # of the prior, so that what moves all components is tried first
_FEW_TERMS = 7  # for all but the location, the scale and the first offset
_COMPONENTS = 4
_FIRST_DEGREES, _MOST_DEGREES = 8, 1000  # of freedom; the most that float32 resolves is all but a normal law
_FINEST = 1e-3  # of a feature's spread; noise of this size or of its rounding keeps components off repeated values
_LEAST_DIVERGENCE = 0.01  # between two random points, for each row; the network learns fainter changes well enough
_MOST_TRIED, _MOST_KEPT, _MOST_PARENTS = 16, 6, 8  # features, for the time that each takes
_SLICES, _BINS, _ROWS_IN_A_BIN = 10, 48, 8  # of the histogram of a parameter and a feature


class _Parts(NamedTuple):
    """Each is (..., 1 or component, point)."""

    z: np.ndarray
    residuals: np.ndarray
    log_shares: np.ndarray
    log_joint: np.ndarray
    log_sum: np.ndarray


@dataclass(frozen=True)
class MovingMixture:
    feature: int
    parents: list[int]  # places among the features and then their squares
    components: int
    # (number, term): location, log scale, offsets, log widths, logits, slopes, leanings by component and parent, 1/ν
    coefficients: np.ndarray

    @property
    def degrees(self) -> float:
        return float(1 / (self.coefficients[-1, 0] + 1 / _MOST_DEGREES))

    @property
    def leanings(self) -> np.ndarray:
        """(component, parent). They are the same at every θ."""
        own = self.coefficients[-1 - self.components * len(self.parents) : -1, 0]
        return own.reshape(self.components, len(self.parents)).astype(np.float32)

    def __call__(self, x: AnyArray, terms: AnyArray) -> AnyArray:
        """From (row, feature) and (row or 1, term, point) to (row, 1, point). A missing value, which is 0, gives 0."""
        xp, own, end = x.__array_namespace__(), self.coefficients.astype(np.float32), 2 + 3 * self.components
        y = xp.reshape(xp.take(x, [self.feature], axis=1), (-1, 1, 1))
        rest, leanings, slopes = y, None, own[end : end + len(self.parents)]
        if own[end:-1].any():
            parents = xp.take(_with_squares(x), self.parents, axis=1)
            rest = y - xp.reshape(parents @ slopes, (-1, 1, own.shape[1])) @ terms
            leanings = xp.reshape(parents @ self.leanings.T, (-1, self.components, 1)) if self.leanings.any() else None
        log_density = self.parts(rest, own[:end] @ terms, leanings).log_sum - own[1:2] @ terms
        return log_density * xp.astype(xp.greater(xp.abs(y), 0), np.float32)

    def parts(self, rest: AnyArray, numbers: AnyArray, leanings: AnyArray | None) -> _Parts:
        xp, count, nu = rest.__array_namespace__(), self.components, self.degrees
        location, log_scale, offsets, log_widths, logits = (
            xp.take(numbers, own, axis=-2)
            for own in np.split(np.arange(2 + 3 * count), [1, 2, 2 + count, 2 + 2 * count])
        )
        z, logits = (rest - location) * xp.exp(-log_scale), logits if leanings is None else logits + leanings
        residuals, log_shares = (z - offsets) * xp.exp(-log_widths), logits - log_sum_exp(logits)
        log_joint = (log_shares - log_widths) - (nu + 1) / 2 * xp.log(residuals * residuals * (1 / nu) + 1)
        return _Parts(z, residuals, log_shares, log_joint, log_sum_exp(log_joint) if count > 1 else log_joint)


def fit_mixtures(
    x: np.ndarray, forms: dict[int, list[int]], points: np.ndarray, terms: np.ndarray, rng: np.random.Generator
) -> list[MovingMixture]:
    """For the features that move most, each in the best of its `forms`. Rows are in random order.

    Features that stand still by themselves come first in the chain, since their own law then needs no model.
    """
    few, found = slice(_ROWS_TO_EXPLORE), list[MovingMixture]()
    moving = {j: max((_ridge(x[few, j], own)[0], k) for k, own in enumerate(points[few].T)) for j in forms}
    still = [j for j in forms if moving[j][0] <= 0]
    chain = still + sorted(forms.keys() - still, key=lambda j: -moving[j][0])
    for j in (chain[len(still) :] + still)[:_MOST_TRIED]:
        present = np.flatnonzero(x[:, j])
        if len(found) == _MOST_KEPT or len(some := present[few]) < _ROWS_IN_A_BIN * len(terms):
            continue
        earlier, singles = [forms[own] for own in chain[: chain.index(j)]], []
        for place in forms[j]:
            rows = _rows_for(
                place, parents := _parents(x[some], place, earlier, terms[:, some]), x[some], terms[:, some], rng
            )
            worth, single = _improved(_single(place, parents, rows), rows, _STEPS_TO_FINISH)
            singles.append((worth + len(some) * log_stretch(x[some, j], x[some, place]), worth, single, rows))
        _, worth, single, rows = max(singles, key=lambda own: own[0])
        if max(moving[j][0], _divergence(single, x[some], rows.terms)) > _LEAST_DIVERGENCE:
            starts = _split(single), _with_peak(single, rows, _ridge(rows.y, points[some, moving[j][1]])[1])
            fits = [(worth, single), *(_improved(own, rows, _STEPS_TO_EXPLORE) for own in starts)]
            best = max(fits, key=lambda own: own[0])[1]
            if len(present) > len(some):
                rows = _rows_for(best.feature, best.parents, x[present], terms[:, present], rng)
                best = _improved(best, rows, _STEPS_TO_FINISH)[1]
            found.append(best)
    return found


class _Rows(NamedTuple):
    y: np.ndarray
    parents: np.ndarray  # (parent, row)
    terms: np.ndarray  # (term, row)


def _rows_for(place: int, parents: list[int], x: np.ndarray, terms: np.ndarray, rng: np.random.Generator) -> _Rows:
    blur = max(float(np.median(np.diff(np.unique(x[:, place])))), _FINEST) * rng.uniform(-0.5, 0.5, len(x))
    return _Rows(x[:, place] + blur.astype(np.float32), _with_squares(x)[:, parents].T, np.ascontiguousarray(terms))


def _with_squares(x: AnyArray) -> AnyArray:
    x = (xp := x.__array_namespace__()).clip(x, -LIMIT, LIMIT)
    return xp.concat([x, x * x - 1], axis=1)


def _parents(x: np.ndarray, place: int, earlier: list[list[int]], terms: np.ndarray) -> list[int]:
    """Among the earlier features and their squares, one at a time: the one that explains most of what is left."""
    places = [own + squared for forms in earlier for own in forms for squared in (0, x.shape[1])]
    chosen, design = list[int](), terms
    y, candidates, terms = np.clip(x[:, place], -LIMIT, LIMIT), _with_squares(x)[:, places], terms[:_FEW_TERMS]
    while places and len(chosen) < _MOST_PARENTS:
        left = (y - _smooth(y, design) @ design).astype(np.float32)
        pulls = terms * left
        chi2 = np.sum(np.square(pulls @ candidates) / (np.square(pulls) @ np.square(candidates) + 1e-30), axis=0)
        if (
            chi2.max() < _beyond_chance(len(terms)) + 2 * np.log(len(places)) + _PRICE
            or places[chi2.argmax()] in chosen
        ):
            break
        chosen.append(places[chi2.argmax()])
        design = np.r_[design, terms * candidates[:, chi2.argmax()]]
    # Others may leave the mean alone, and yet tell which component a row is from.
    others = (
        forms[0] for forms in earlier if not {*forms} & {*chosen} and _ridge(y, x[:, forms[0]])[0] > _LEAST_DIVERGENCE
    )
    return chosen + list(islice(others, _MOST_PARENTS - len(chosen)))


def log_sum_exp(logs: AnyArray) -> AnyArray:
    xp = logs.__array_namespace__()
    top = xp.max(logs, axis=-2, keepdims=True)
    return top + xp.log(xp.sum(xp.exp(logs - top), axis=-2, keepdims=True))


def _divergence(mixture: MovingMixture, x: np.ndarray, terms: np.ndarray) -> float:
    both = mixture(x, np.stack([terms.T, np.roll(terms.T, 1, axis=0)], axis=2))
    return float(np.mean(both[:, 0, 0] - both[:, 0, 1]))


def _ridge(y: np.ndarray, parameter: np.ndarray) -> tuple[float, np.ndarray]:
    """χ² for each row, beyond chance; and for each row, the y at which its slice of the parameter has most excess."""
    slices, bins = (
        np.unique(np.searchsorted(np.sort(own), own) * count // len(own), return_inverse=True)[1]
        for own, count in ((parameter, _SLICES), (y, int(np.clip(len(y) / _SLICES / _ROWS_IN_A_BIN, 2, _BINS))))
    )
    counts = np.zeros((slices.max() + 1, bins.max() + 1))
    np.add.at(counts, (slices, bins), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(y)
    excess, centres = (counts - expected) / np.sqrt(expected), np.bincount(bins, y) / counts.sum(axis=0)
    return float(np.square(excess).sum() - _beyond_chance(counts.size)) / len(y), centres[excess.argmax(axis=1)][slices]


def _beyond_chance(freedom: int) -> float:
    return float(freedom + _SIGNIFICANT * np.sqrt(2 * freedom))


def _smooth(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """The coefficients of least squares, for a design of (column, row)."""
    gram = design.astype(float) @ design.T
    return np.linalg.solve(gram + _SHARED_PRECISION * np.eye(len(gram)), design @ values.astype(float))


def _single(feature: int, parents: list[int], rows: _Rows) -> MovingMixture:
    own, count = np.zeros((6 + 2 * len(parents), len(rows.terms))), len(rows.terms)
    line = _smooth(y := np.clip(rows.y, -LIMIT, LIMIT), design := np.r_[rows.terms, rows.parents])
    own[0], own[5 : 5 + len(parents), 0], own[1, 0] = (
        line[:count],
        line[count:],
        np.log(np.std(y - line @ design) + _FINEST),
    )
    own[-1, 0] = 1 / _FIRST_DEGREES
    return MovingMixture(feature, parents, 1, own)


def _split(single: MovingMixture) -> MovingMixture:
    """Components side by side, that move as one."""
    own = np.insert(single.coefficients, ([2] * 3 + [-1] * len(single.parents)) * (_COMPONENTS - 1), 0, axis=0)
    own[2 : 2 + _COMPONENTS, 0] = special.ndtri((np.arange(_COMPONENTS) + 0.5) / _COMPONENTS)
    own[2 + _COMPONENTS : 2 + 2 * _COMPONENTS, 0] = np.log(2 / _COMPONENTS)
    return replace(single, components=_COMPONENTS, coefficients=own)


def _with_peak(single: MovingMixture, rows: _Rows, ridge: np.ndarray) -> MovingMixture:
    """Components that stand still, but for a narrow one that follows the ridge."""
    y, terms = np.clip(rows.y, -LIMIT, LIMIT), rows.terms[:_FEW_TERMS]
    own, scale = _split(single).coefficients, y.std()
    own[:2], own[2 + 3 * _COMPONENTS : -1], count = 0, 0, _COMPONENTS - 1
    own[0, 0], own[1, 0] = y.mean(), np.log(scale)
    own[3 : 3 + count, 0] = (np.quantile(y, (np.arange(count) + 0.5) / count) - own[0, 0]) / scale
    own[2, : len(terms)] = path = _smooth(aim := (ridge - own[0, 0]) / scale, terms)
    own[2 + _COMPONENTS, 0] = np.log(np.std(aim - path @ terms) + 1 / _SLICES)
    return replace(single, components=_COMPONENTS, coefficients=own)


def _likelihood(mixture: MovingMixture, rows: _Rows) -> tuple[float, np.ndarray]:
    """Its logarithm; and each row's slope of that in each of the mixture's numbers, as (number, row)."""
    count, nu = mixture.components, mixture.degrees
    numbers = mixture.coefficients[:-1].astype(np.float32) @ rows.terms
    rest = rows.y - np.sum(numbers[2 + 3 * count :][: len(rows.parents)] * rows.parents, axis=0)
    z, r, log_shares, log_joint, log_sum = mixture.parts(rest[None], numbers, mixture.leanings @ rows.parents)
    blame, pull = np.exp(log_joint - log_sum), (nu + 1) * r / (nu + r * r)
    of_offsets = blame * pull * np.exp(-numbers[2 + count : 2 + 2 * count])
    of_z = of_offsets.sum(axis=0, keepdims=True)
    of_location, gammas = of_z * np.exp(-numbers[1]), np.array([nu + 1, nu]) / 2
    of_nu = np.sum(blame * (pull * r - nu * np.log1p(r * r / nu)), axis=0, keepdims=True) / 2
    of_nu += (nu * special.digamma(gammas) @ [1, -1] - 1) / 2
    slopes = [of_location, of_z * z - 1, of_offsets, blame * (pull * r - 1), blame - np.exp(log_shares)]
    constant = special.gammaln(gammas) @ [1, -1] - np.log(nu) / 2
    total = np.sum(log_sum - numbers[1], dtype=float) + len(rows.y) * constant
    return float(total), np.concatenate(
        [*slopes, of_location * rows.parents, *(slopes[-1][:, None] * rows.parents), -nu * of_nu]
    )


@np.errstate(all="ignore")  # a step that overflows is not taken
def _improved(mixture: MovingMixture, rows: _Rows, steps: int) -> tuple[float, MovingMixture]:
    """With its log-likelihood, less the price of its coefficients, which is what each step must raise.

    A step is Levenberg and Marquardt's, on the outer products of the rows' slopes. The first third may use any term.
    """
    shape, count = mixture.coefficients.shape, mixture.components
    precision, allowed, optional = np.full(shape, _OWN_PRECISION), np.ones(shape, bool), np.ones(shape, bool)
    precision[:2], precision[:, 0] = _SHARED_PRECISION, 1
    allowed[3:, _FEW_TERMS:] = allowed[-1 - mixture.leanings.size :, 1:] = optional[: 2 + 3 * count, 0] = False
    if count == 1:
        allowed[2:5] = allowed[-1 - mixture.leanings.size : -1] = False
    prices = _PRICE * (1 + np.log1p(np.arange(shape[1]))) + _PRICE_OF_OWN * (np.arange(shape[0]) > 1)[:, None]

    def worth(value: float, coefficients: np.ndarray, price: np.ndarray) -> float:
        return value - (np.sum(precision * coefficients**2) + price[coefficients != 0].sum()) / 2

    (value, slopes), damping = _likelihood(mixture, rows), 1e-3
    for step in range(steps):
        price = prices * min(1, (step + 1) / (early := steps // 3))
        number, term = free = np.nonzero(allowed & ((step < early) | ~optional | (mixture.coefficients != 0)))
        design, own, prior = slopes[number] * rows.terms[term], mixture.coefficients[free], precision[free]
        gram, gradient = design @ design.T + np.diag(prior), design.sum(axis=1, dtype=float) - prior * own
        for _ in range(_TRIES):
            covariance = np.linalg.inv(gram + damping * np.diag(np.diag(gram)))
            trial = replace(mixture, coefficients=np.zeros(shape))
            trial.coefficients[free] = _pruned(own + covariance @ gradient, covariance, (price * optional)[free])
            trial.coefficients[-1] = trial.coefficients[-1].clip(0, 1)
            found = _likelihood(trial, rows)
            gain = worth(found[0], trial.coefficients, price) - worth(value, mixture.coefficients, price)
            if gain > 0 and np.isfinite(found[1]).all():
                mixture, (value, slopes), damping = trial, found, max(damping / 4, 1e-5)
                break
            damping = min(8 * damping, 10)
        if step >= early and not gain > _LEAST_GAIN:
            break
    return worth(value, mixture.coefficients, prices), mixture


def _pruned(coefficients: np.ndarray, covariance: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Drops the coefficient of least χ², and lets the rest make up for it, until each is worth its price."""
    left, variances, factor = prices > 0, np.diag(covariance).copy(), np.zeros_like(covariance)
    for done in range(left.sum()):  # as in Cholesky's method, the covariance is only updated where it is needed
        worths = np.where(left, coefficients**2 / variances / prices, np.inf)
        if not worths[k := worths.argmin()] < 1:
            break
        factor[done] = own = (covariance[k] - factor[:done, k] @ factor[:done]) / np.sqrt(variances[k])
        coefficients, variances, left[k] = coefficients - own * (coefficients[k] / own[k]), variances - own**2, False
    return np.where(left | (prices == 0), coefficients, 0)
