"""Each term's prior variance, from the evidence of a Gaussian approximation to the likelihood.

A term's variance is uncertain: it may be zero, or anything on a grid. Families that are present whole learn
how their variances are spread, so that many small effects are pooled and a few large ones are left alone.

Let G and r be the normal equations, and V the prior variances. What the model leaves of them is
S = G − G(G + V⁻¹)⁻¹G and q = r − G(G + V⁻¹)⁻¹r. Along a principal direction of a term's block of S, taking its own
variance v out gives the precision s = S/(1 − vS) and the score u = q/(1 − vS). Against leaving the term out, a variance
v then has the log-evidence Σ [v·u²/(1 + v·s) − log(1 + v·s)]/2, and a change in it is a low-rank update of S and q
(Tipping and Faul, 2003). The priors were chosen by `python -m benchmarks.accuracy --suites reference development`.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from neyman.learners.additive.terms import Term
from neyman.learners.linear.logistic import INTERCEPT_VARIANCE

VARIANCES = np.r_[0, np.geomspace(1e-6, 1e3, 46)]
# Heavy-tailed in log v, about v = 0.02, an effect of 0.14 in log r; four times in five, within a factor of 20.
_SLAB = np.r_[0, 1 / (1 + (np.log(VARIANCES[1:] / 0.02) / 3) ** 2) ** 2]
_SLAB /= _SLAB.sum()
_SPIKE = 1.0 * (VARIANCES == 0)
_FIRST_OF_A_FAMILY = 0.8  # terms expected among a family's rivals; each one found makes one more expected
_NEGLIGIBLE = {True: 0.3, False: 0.02}  # in χ², for a term that has rivals and one that has none
_SCEPTICISM, _EM_STEPS = 1.5, 30  # a whole family's prior counts so many more absent terms, and one more present


def log_evidence(precision: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each variance, against leaving the term out. The last axis holds independent directions."""
    growth = 1 + VARIANCES[:, None] * precision[..., None, :]
    return (VARIANCES[:, None] * score[..., None, :] ** 2 / growth - np.log(growth)).sum(axis=-1) / 2


def log_bayes_factor(precision: np.ndarray, score: np.ndarray) -> np.ndarray:
    evidence = log_evidence(precision, score)
    best = evidence.max(axis=-1)
    return best + np.log(np.exp(evidence - best[..., None]) @ _SLAB + 1e-300)


def update_variances(terms: Sequence[Term], gram: np.ndarray, response: np.ndarray, sweeps: int) -> None:
    """Visit the terms in turn, each given the others. The intercept is the first row of `gram`."""
    sizes = [term.size for term in terms]
    root = np.sqrt(np.r_[INTERCEPT_VARIANCE, np.repeat([term.variance for term in terms], sizes)])
    live = np.flatnonzero(root)
    scaled = gram[live] * root[live, None]
    factor = linalg.cholesky(scaled[:, live] * root[live] + np.eye(len(live)), lower=True, check_finite=False)
    reduced = linalg.solve_triangular(
        factor, np.c_[scaled, root[live] * response[live]], lower=True, check_finite=False
    )
    left = np.asfortranarray(gram - reduced[:, :-1].T @ reduced[:, :-1])  # S
    score = response - reduced[:, :-1].T @ reduced[:, -1]  # q
    spans = [slice(end - size, end) for size, end in zip(sizes, 1 + np.cumsum(sizes))]

    def alone(term: Term, span: slice) -> tuple[np.ndarray, ...]:
        """The term's precision and score with its own prior taken out, along its principal directions."""
        values, vectors = (left[span, span][0], np.ones((1, 1))) if term.size == 1 else np.linalg.eigh(left[span, span])
        values = np.maximum(values, 0)
        rest = np.maximum(1 - term.variance * values, 1e-9) * term.inflation
        return values / rest, score[span] @ vectors / rest, values, vectors

    for _ in range(sweeps):
        seen = [log_evidence(*alone(term, span)[:2]) for term, span in zip(terms, spans)]
        priors = _family_priors(terms, seen)
        present = Counter(term.family for term in terms if term.variance)
        # The best absent terms go first. Among those present, whole families go before terms that have rivals.
        turns = [-own.max() * (term.variance == 0) + 3 * (term.rivals > 0) for term, own in zip(terms, seen)]
        for k in np.argsort(turns, kind="stable"):
            term, span = terms[k], spans[k]
            precision, own_score, values, vectors = alone(term, span)
            odds = (_FIRST_OF_A_FAMILY + present[term.family] - (term.variance > 0)) / max(term.rivals, 1)
            prior = _SPIKE + min(odds, 1) * _SLAB if term.rivals else priors[term.family]
            variance, term.freedom = _matching_variance(prior, precision, own_score, _NEGLIGIBLE[term.rivals > 0])
            variance /= term.inflation  # which shrinks the coefficients as much as the flatter likelihood would
            if change := variance - term.variance:
                columns = left[:, span] @ vectors
                gain = change / np.maximum(1 + change * values, 1e-9)
                score -= columns @ (gain * (score[span] @ vectors))
                left = linalg.blas.dgemm(-1.0, columns * gain, columns, 1.0, left, trans_b=True, overwrite_c=True)
                term.variance = variance


def _matching_variance(
    prior: np.ndarray, precision: np.ndarray, score: np.ndarray, negligible: float
) -> tuple[float, float]:
    """The single variance whose coefficients come nearest to their mean over all variances, and their spread.

    By Tweedie's formula that spread is how much more the fit follows the data than it would at a fixed variance.
    """
    evidence = log_evidence(precision, score)
    posterior = prior * np.exp(evidence - evidence.max()) + 1e-300
    effects = np.sqrt(precision) * score * VARIANCES[:, None] / (1 + VARIANCES[:, None] * precision)
    mean = posterior @ effects / posterior.sum()
    gaps = np.square(effects - mean).sum(axis=1)
    return 0.0 if mean @ mean < negligible else float(VARIANCES[gaps.argmin()]), posterior @ gaps / posterior.sum()


def _family_priors(terms: Sequence[Term], seen: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The spread of variances in each whole family, by expectation-maximisation from a sceptical start."""
    members = defaultdict(list)
    for term, evidence in zip(terms, seen):
        if not term.rivals:
            members[term.family].append(np.exp(evidence - evidence.max()) + 1e-300)
    priors = {}
    for family, likelihoods in members.items():
        likelihood, prior = np.array(likelihoods), (_SPIKE + _SLAB) / 2
        for _ in range(_EM_STEPS):
            counts = prior * ((1 / (likelihood @ prior)) @ likelihood) + _SCEPTICISM * _SPIKE + _SLAB
            prior = counts / counts.sum()
        priors[family] = prior
    return priors
