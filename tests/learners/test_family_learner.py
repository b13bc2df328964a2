from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from neyman.learners.committee.inputs import fit_inputs
from neyman.learners.parametrised import contrasts, moving_mixture
from neyman.learners.parametrised.forms import Forms
from neyman.model.parameter_box import Box
from neyman.numerics.polynomials import derivatives, powers_for, stencil, terms_at


def random_mixture(rng, terms):
    """Two components of feature 0, given feature 1."""
    coefficients = 0.2 * rng.normal(size=(12, terms))
    coefficients[-3:, 1:], coefficients[-1, 0] = 0, 0.2
    return moving_mixture.MovingMixture(0, [1], 2, coefficients)


def test_a_mixtures_slopes_are_those_of_its_likelihood(rng):
    x, terms = rng.normal(size=(200, 2)), terms_at(rng.uniform(-1, 1, (1, 200)), np.arange(3)[:, None])
    mixture, rows = random_mixture(rng, 3), moving_mixture._Rows(x[:, 0], x.T[1:], terms)
    step = 1e-3 * rng.normal(size=(12, 3)) * (mixture.coefficients != 0)
    up, down = (replace(mixture, coefficients=mixture.coefficients + sign * step) for sign in (1, -1))
    change = (moving_mixture._likelihood(up, rows)[0] - moving_mixture._likelihood(down, rows)[0]) / 2
    np.testing.assert_allclose(np.sum(moving_mixture._likelihood(mixture, rows)[1] @ terms.T * step), change, 1e-3)


def test_the_contrasts_slopes_are_those_of_their_loss(rng):
    x, powers = rng.normal(size=(128, 2)).astype(np.float32), np.arange(3)[:, None]
    inputs, forms = fit_inputs(x, np.array([0]), 3, 1), Forms({}, [], np.zeros(0))
    member = contrasts.Member(powers, forms, [random_mixture(rng, 3)], inputs, heads=2)
    blocks, both = contrasts._Blocks(member, x, terms_at(rng.uniform(-1, 1, (1, 128)), powers)), np.arange(2)
    raw, step = rng.normal(size=(1, 7, 128)), 1e-4 * rng.normal(size=(1, 7, 128))

    def loss(raw):
        logits = blocks._logits(both, raw[0])[0]
        return np.mean(np.log(np.exp(logits).sum(axis=2)) - np.diagonal(logits, axis1=1, axis2=2))

    np.testing.assert_allclose(np.sum(blocks.slopes(both, raw) * step), (loss(raw + step) - loss(raw - step)) / 2, 1e-3)


def test_a_narrow_moving_peak_takes_few_coefficients(rng):
    points = rng.uniform(-1, 1, (6000, 1))
    y = np.where(rng.random(6000) < 0.3, rng.normal(points[:, 0], 0.03), rng.normal(size=6000))
    x, powers = np.c_[y, rng.normal(size=6000)].astype(np.float32), powers_for(points, 10)
    terms = terms_at(points.T, powers).astype(np.float32)
    (mixture,) = moving_mixture.fit_mixtures(x, {0: [0], 1: [1]}, points, terms, rng)
    exact = np.log(0.3 * stats.norm.pdf(y[:, None], [0.2, 0.3], 0.03) + 0.7 * stats.norm.pdf(y[:, None]))
    errors = (mixture(x, terms_at(np.array([[[0.2, 0.3]]]), powers))[:, 0] - exact) @ [1, -1]
    assert np.count_nonzero(mixture.coefficients[:, 1:]) <= 4 and errors.std() < 0.1 * (exact @ [1, -1]).std()


@given(st.integers(1, 5), st.integers(0, 100))
def test_a_stencil_gives_the_derivatives_of_a_quadratic(axes, seed):
    rng = np.random.default_rng(seed)
    gradient, root, steps = rng.normal(size=axes), rng.normal(size=(axes, axes)), 0.1 * stencil(axes)
    found = derivatives((steps @ gradient + np.square(steps @ root).sum(axis=1) / 2)[None], axes, 0.1)
    np.testing.assert_allclose(found[0][0], gradient, atol=1e-9)
    np.testing.assert_allclose(found[1][0], root @ root.T, atol=1e-9)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.booleans(), st.sampled_from([5, 1000]))
def test_a_box_maps_its_values_into_the_cube_and_back(start, span, uneven, count):
    values = np.repeat(start + span * np.linspace(0, 1, count) ** (1 + 3 * uneven), 10)[:, None]
    box = Box.around(["a"], values)
    points = box.to_cube(values)
    assert 0.95 < np.abs(points).max() < 1.03 and box.holds(points).all()
    np.testing.assert_allclose(box.from_cube(points), values, atol=1e-6 * span)
