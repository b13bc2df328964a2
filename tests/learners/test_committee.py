from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neyman.learners.committee.inputs import fit_inputs
from neyman.learners.committee.layers import Shape, Weights, find_gradient, outputs
from neyman.learners.committee.optimizer import evened
from neyman.learners.committee.rounds import Course, train
from neyman.learners.task import Task
from neyman.model.graph import evaluated


@pytest.mark.parametrize("classes", [1, 4])
def test_the_gradient_is_that_of_the_saved_forward_pass(classes, rng):
    shape = Shape(networks=2, inputs=5, width=6, depth=3, outputs=classes)
    flat = shape.initial(np.ones(5), rng)
    weights, found = shape.views(flat + rng.normal(0, 0.3, len(flat)).astype(np.float32)), shape.views(0 * flat)
    x = rng.normal(size=(2, 5, 7)).astype(np.float32)
    find_gradient(weights, x, np.cos, found)
    exact = jax.grad(lambda own: jax.numpy.sin(outputs(Weights(*own), x)).sum())(tuple(weights))
    for own, wanted in zip(found, exact, strict=True):
        np.testing.assert_allclose(own, wanted, rtol=1e-3, atol=1e-3)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 2**32 - 1), st.floats(1e-6, 1e6))
def test_evening_keeps_the_directions_and_levels_the_values(rows, columns, seed, size):
    matrix = size * np.random.default_rng(seed).normal(size=(rows, columns))
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    seen = left.T @ evened(matrix) @ right.T
    levelled = np.diag(seen)[values > 0.01 * np.linalg.norm(values)]
    np.testing.assert_allclose(seen, np.diag(np.diag(seen)), atol=1e-9)
    assert levelled.min() > 0.72
    assert levelled.max() < 1 + 1e-9


def test_ramps_pass_over_flags_and_are_the_same_in_a_graph(rng):
    x = np.c_[rng.integers(2, size=900), rng.exponential(size=900), np.ones(900)].astype(np.float32)
    inputs = fit_inputs(x, np.arange(3), ramps=4, most_features=2)
    assert inputs.features[:-1].tolist() == [1] * 4
    np.testing.assert_allclose(inputs(x)[:, 3:].mean(axis=0), [0, 0, 0, 0, 1], atol=1e-5)
    mix = rng.normal(size=(8, 1)).astype(np.float32)
    in_graph = evaluated(lambda own: own.__array_namespace__().reshape(inputs(own) @ mix, (-1,)), x)
    np.testing.assert_allclose(in_graph, inputs(x) @ mix[:, 0], atol=1e-5)


def test_weights_and_unequal_classes_leave_no_offset(rng):
    """H0 is N(0, 1), drawn from N(0.5, 1) and weighted back; H1 is N(1, 1), so log r = x − ½."""
    labels = np.repeat([0, 1], [8000, 1000])
    x = rng.normal(np.where(labels, 1, 0.5), 1)[:, None].astype(np.float32)
    task = Task.of(x, labels, np.where(labels, 1, np.exp(-x[:, 0] / 2)), seed=0)
    inputs = fit_inputs(x, np.zeros(0, int), 0, 0)
    group = train(task, inputs, np.ones(2), Course(16, 2, 256, 320, 0.03), range(2))
    for fold, scores in enumerate(group.held_out):
        assert np.mean((scores - (x[task.fold == fold, 0] - 0.5)) ** 2) < 0.04


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_may_be_empty_or_lack_a_class(classes, rng):
    labels = np.arange(900) % classes
    x = rng.normal(2 * labels, 1)[:, None].astype(np.float32)
    position = np.where(labels == 0, rng.uniform(0, 0.8, 900), rng.uniform(0, 0.6, 900))
    task = replace(Task.of(x, labels, np.ones(900), seed=0), position=position)
    group = train(task, fit_inputs(x, np.zeros(0, int), 0, 0), np.ones(2), Course(8, 2, 64, 160, 0.03), range(5))
    first = task.take(task.fold == 0)
    assert [len(own) for own in group.held_out] == np.bincount(task.fold, minlength=5).tolist()
    assert first.loss(group.held_out[0]) < 0.65 * first.loss(0 * group.held_out[0])
