"""h(x, θ) = Σ_j gate_j(x)·log f_j(x | θ) + log Σ_head exp Σ_k g_head,k(x)·term_k(θ): mixtures, and the rest.

A network gives the gates and g. It learns to pick each row's own θ among those of a block of rows. That
cross-entropy is least where h is log f(x | θ) plus any function of x, whatever the law of θ (Durkan, Murray and
Papamakarios, 2020). One pass of a row through the network serves every θ.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from neyman.hints import AnyArray
from neyman.learners.committee.inputs import Inputs, fit_inputs
from neyman.learners.committee.layers import Shape, Weights, find_gradient, outputs, quick_silu
from neyman.learners.committee.optimizer import Optimizer
from neyman.learners.parametrised.forms import Forms
from neyman.learners.parametrised.moving_mixture import MovingMixture, fit_mixtures, log_sum_exp
from neyman.model.activations import sigmoid
from neyman.numerics.draws import endless_draws
from neyman.numerics.polynomials import powers_for, terms_at
from neyman.progress import progress

_DEGREES = 10, 6, 4, 3, 3  # in one to five parameters, which gives at most 56 terms
_BLOCK, _BLOCKS_IN_A_BATCH = 64, 4  # with 63 contrasts, a row loses about 1/63 of its information
# The network is like the stack's. Its course was chosen on smooth tilts, rotations and peaks of 100,000 rows.
_PASSES = {"quick": 4, "normal": 12, "best": 40}
_LEAST_STEPS = {"quick": 60, "normal": 300, "best": 600}
_WIDTH, _DEPTH, _RATE, _DECAY = 48, 3, 0.02, 0.05
_RAMPS, _GATE_OF_RAMPS = 5, 0.2  # only on the features that move much, since they add noise
_FADING = 0.35  # of a term, for each degree, since the noise of wavy terms is the chief error of a near ratio
_HEADS = 3  # so that h can be that of a mixture, such as a signal and its backgrounds
_PLACES_FOR_A_TERM, _RIDGE = 8, 1e-3  # at which the normaliser is found
_FINER_DEGREES = 12, 9, 6, 5, 4  # of the normaliser, which is wavier than what it normalises
_ROUNDS, _WARM_STEPS = 8, 10
_ROWS_TO_WATCH = 20_000  # more would not change the best round
_SIGNIFICANT = 2.0  # standard errors, by which a richer model must beat a simpler one
_LARGEST_PULL = 5.0  # of one row on a gate, lest a stray row jolt it


@dataclass(frozen=True)
class Member:
    powers: np.ndarray
    forms: Forms
    mixtures: list[MovingMixture]
    inputs: Inputs
    heads: int
    strength: float = 1.0  # the size that h is expected to have
    network: Weights | None = None
    normaliser: tuple[np.ndarray, np.ndarray] | None = None  # its own powers, and (1, term)

    @property
    def emphasis(self) -> np.ndarray:
        """Of each term. Wavy ones start small and learn slowly, the more so where the rows say little."""
        bends = np.maximum(self.powers.sum(axis=1) - 1, 0)
        return (_FADING**bends * self.strength ** np.minimum(bends, 1)).astype(np.float32)

    def __call__(self, x: AnyArray, points: AnyArray) -> AnyArray:
        """From (row, feature) and (row or 1, parameter, point) in the cube to (row, 1, point)."""
        xp, count = x.__array_namespace__(), self.heads * len(self.powers)
        terms, forms = terms_at(points, self.powers), self.forms(x)
        logs = [mixture(forms, terms) for mixture in self.mixtures]
        if self.network is None:
            return sum(logs[1:], logs[0])
        raw = xp.reshape(outputs(self.network, self.inputs(x).T).T, (-1, 1, count + len(logs)))
        factors = xp.reshape(xp.take(raw, np.arange(count), axis=2), (-1, self.heads, len(self.powers)))
        total = log_sum_exp((factors * self.emphasis) @ terms)
        if self.normaliser:
            total = total - self.normaliser[1] @ terms_at(points, self.normaliser[0])
        return sum((2 * sigmoid(xp.take(raw, [count + j], axis=2)) * own for j, own in enumerate(logs)), total)


def fit_member(
    x: np.ndarray, points: np.ndarray, watched: int, forms: Forms, effort: str, rng: np.random.Generator
) -> Member:
    """From unweighted rows in random order. The first so many are only `watched`, to choose when to stop."""
    powers = powers_for(points[watched:], _DEGREES[points.shape[1] - 1])
    terms = terms_at(points.T, powers).astype(np.float32)
    parts = slice(watched, None), slice(min(watched, _ROWS_TO_WATCH))
    mixtures = fit_mixtures(forms(x[watched:]), forms.continuous, points[watched:], terms[:, watched:], rng)
    moving = [j for j, places in forms.continuous.items() if any(own.feature in places for own in mixtures)]
    inputs = fit_inputs(x[watched:][:_ROWS_TO_WATCH], np.array(moving, int), _RAMPS, len(moving))

    def trained(member: Member) -> tuple[np.ndarray, Member, _Blocks]:
        rows, others = (_Blocks(member, x[own], terms[:, own]) for own in parts)
        losses, network = _trained(rows, others, effort, rng)
        return losses, replace(member, network=network), others

    losses, rich, others = trained(plain := Member(powers, forms, mixtures, inputs, _HEADS))
    if mixtures and not _beats(losses, others.losses(None)):
        return plain
    # The mixtures' faults may be harder to undo than the ratio is to learn, and one head is the least noisy.
    information = np.log(others.x.shape[1]) - losses.mean()  # for a small h, this is half its variance
    strength = float(np.clip(2 * information, 1 / len(x), 1) ** 0.5)
    own_losses, simple, _ = trained(replace(plain, mixtures=[], heads=1, strength=strength))
    return _normalised(rich if _beats(losses, own_losses) else simple, x[watched:], points[watched:].astype(np.float32))


def _beats(losses: np.ndarray, others: np.ndarray) -> bool:
    return bool(np.mean(others - losses) > _SIGNIFICANT * np.std(others - losses) / len(losses) ** 0.5)


def _normalised(member: Member, x: np.ndarray, points: np.ndarray) -> Member:
    """Training leaves a ripple c(θ) in h, whose slope would bias every estimate.

    A block's rows are a draw from the mixture of its own points. So e^c(θ) is the mean over all rows of e^h(x, θ), over
    that mixture's e^h (the balance heuristic of Veach and Guibas, 1995).
    """
    powers = powers_for(points, _FINER_DEGREES[points.shape[1] - 1])
    places = points[: _PLACES_FOR_A_TERM * len(powers)].T
    total = np.full(places.shape[1], -np.inf)
    for start in range(0, len(x), _BLOCK):
        own = points[start : start + _BLOCK].T
        logs = member(x[start : start + _BLOCK], np.c_[own, places][None])[:, 0]
        total = np.logaddexp(total, log_sum_exp(logs[:, own.shape[1] :] - log_sum_exp(logs[:, : own.shape[1]].T).T)[0])
    terms = terms_at(places.astype(float), powers)
    ripple = np.linalg.solve(terms @ terms.T + _RIDGE * np.eye(len(terms)), terms @ (total - total.mean()))
    return replace(member, normaliser=(powers, ripple[None].astype(np.float32)))


class _Blocks:
    """The mixtures are evaluated once, for each row at each θ of its block."""

    def __init__(self, member: Member, x: np.ndarray, terms: np.ndarray) -> None:
        size = min(_BLOCK, len(x))
        count = len(x) // size
        self.heads, self.inputs, self.x = member.heads, member.inputs, x[: count * size].reshape(count, size, -1)
        terms = terms[:, : count * size].reshape(-1, count, size).swapaxes(0, 1)
        forms = member.forms(x[: count * size]).reshape(count, size, -1)
        self.logs = np.empty((count, size, len(member.mixtures), size), np.float32)
        for block, (j, mixture) in ((b, own) for b in range(count) for own in enumerate(member.mixtures)):
            self.logs[block, :, j] = mixture(forms[block], terms[block][None])[:, 0]
        self.terms = terms * member.emphasis[:, None]

    def seen(self, blocks: np.ndarray | slice) -> np.ndarray:
        return self.inputs(self.x[blocks].reshape(-1, self.x.shape[2])).T

    def losses(self, network: Weights | None) -> np.ndarray:
        """Of each row."""
        logits = self.logs.sum(axis=2)
        if network is not None:
            logits = self._logits(slice(None), outputs(network, self.seen(slice(None)), quick_silu))[0]
        return -np.diagonal(special.log_softmax(logits, axis=2), axis1=1, axis2=2).ravel()

    def slopes(self, blocks: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """Of the mean loss in the network's outputs, as (1, output, row)."""
        logits, shares, gates = self._logits(blocks, raw[0])
        errors = special.softmax(logits, axis=2) - np.eye(logits.shape[2], dtype=np.float32)
        pulls = np.clip((self.logs[blocks] @ errors[..., None])[..., 0], -_LARGEST_PULL, _LARGEST_PULL)
        of_factors = (self.terms[blocks] @ (shares * errors).mT).swapaxes(1, 2).reshape(-1, raw.shape[2])
        of_gates = (pulls * gates * (1 - gates / 2)).reshape(raw.shape[2], pulls.shape[2]).T
        return np.r_[of_factors, of_gates][None] * (1 / raw.shape[2])

    def _logits(self, blocks: np.ndarray | slice, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(block, row, point); each head's share of that; and the gates, as (block, row, mixture)."""
        count, size, terms = (own := self.terms[blocks]).shape[0], self.x.shape[1], self.terms.shape[1]
        factors, gates = np.split(raw.reshape(len(raw), count, size), [self.heads * terms])
        heads = factors.reshape(self.heads, terms, count, size).transpose(0, 2, 3, 1) @ own
        shares = np.exp(heads - (top := heads.max(axis=0)))
        total, gates = shares.sum(axis=0), 2 * special.expit(gates.transpose(1, 2, 0))
        return top + np.log(total) + (gates[:, :, None] @ self.logs[blocks])[:, :, 0], shares / total, gates


@np.errstate(over="ignore")
def _trained(rows: _Blocks, watched: _Blocks, effort: str, rng: np.random.Generator) -> tuple[np.ndarray, Weights]:
    """The network of the best round, after the watched rows' losses."""
    count, size, features = rows.x.shape
    gates = np.r_[np.ones(features), np.full(len(rows.inputs.features) - 1, _GATE_OF_RAMPS), 1]
    shape = Shape(1, len(gates), _WIDTH, _DEPTH, rows.heads * rows.terms.shape[1] + rows.logs.shape[2])
    flat = shape.initial(gates, rng)
    gradient, average = flat.copy(), flat.copy()
    weights, by_part = shape.views(flat), shape.views(gradient)
    optimizer = Optimizer(shape, flat, 1 / (count * size), _DECAY)
    steps = max(_PASSES[effort] * count // _BLOCKS_IN_A_BATCH, _LEAST_STEPS[effort]) // _ROUNDS
    batches, rounds = endless_draws(np.arange(count), np.ones(count), _BLOCKS_IN_A_BATCH, rng), []
    with progress("Training", _ROUNDS, "rounds") as bar:
        for done in range(_ROUNDS):
            for step, blocks in zip(range(done * steps, (done + 1) * steps), batches):
                find_gradient(weights, rows.seen(blocks), partial(rows.slopes, blocks), by_part)
                optimizer.step(gradient, _RATE * min(1 - step / (_ROUNDS * steps), (1 + step) / _WARM_STEPS))
                average += (flat - average) * (1 / steps)
            network = shape.views(average.copy()).of_network(0)
            rounds.append((watched.losses(network), network))
            bar.update()
    return min(rounds, key=lambda own: own[0].mean())
