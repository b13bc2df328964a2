import numpy as np
import pytest

import neyman as ny
from neyman.learners.neural.batches import Features
from neyman.learners.neural.descent import Program
from neyman.learners.neural.perceptron import Perceptron
from neyman.learners.neural.schedule import Schedule
from neyman.learners.neural.training import Rows, train
from neyman.model.activations import ACTIVATIONS
from neyman.model.graph import argument, serialize
from neyman.model.runtime import Runtime

GRID = np.linspace(-0.5, 1.5, 21)


def error_on_shift(rng, learner, rows=4000):
    model = ny.fit(rng.normal(0, 1, rows), rng.normal(1, 1, rows), learner=learner)
    return np.abs(model.log_ratio(GRID) - (GRID - 0.5)).mean()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_graph_computes_what_was_trained(activation, rng):
    import jax.numpy as jnp

    network = Perceptron((7, 5, 3), activation)
    parameters = {k: v.astype(np.float32) for k, v in network.frozen(network.initial(4, rng), 4).items()}
    x, symbol = rng.normal(size=(50, 4)), argument("x", np.float64, 4)
    output = network(parameters, symbol.__array_namespace__().astype(symbol, np.float32))
    from_graph = Runtime(serialize({"s": output})).run("s", x, x[:, :0])
    np.testing.assert_allclose(from_graph, network(parameters, jnp.asarray(x, jnp.float32)), atol=1e-3)


@pytest.mark.parametrize("optimizer, epochs", [("full_batch", 1500), ("paired", 10)])
@pytest.mark.parametrize("loss", ["mean_square", "exponential", "cross_entropy"])
def test_the_authors_training(optimizer, epochs, loss, rng):
    settings = {"activation": "relu", "output": "authors", "validation": 0, "l2": 0}
    assert error_on_shift(rng, ny.Network((20,), loss=loss, optimizer=optimizer, epochs=epochs, **settings)) < 0.25


def test_one_full_batch_step_is_the_gradient_of_the_two_weighted_means(rng):
    x, y, weights = rng.normal(size=(30, 12)).astype(np.float32), np.arange(30) < 10, rng.uniform(1, 3, 30)
    start = {"weight0": rng.normal(size=(2, 1, 12)).astype(np.float32) / 9, "bias0": np.zeros((2, 1, 1), np.float32)}
    held = np.zeros((2, 30), bool)
    held[1, ::5] = True
    program = Program(Perceptron((), "relu"), ny.Loss.cross_entropy(), adaptive=False)
    trained = train(
        program,
        start,
        Rows(Features(x, x.shape[1]), y, weights, held),
        Schedule(None, 0.5, 0.1, 1, 1, None, False),
        rng,
    )
    for k, beta in enumerate(start["weight0"][:, 0]):
        slopes = (1 / (1 + np.exp(-x @ beta)) - y)[:, None] * x
        gradient = sum(np.average(slopes, 0, weights * side * ~held[k]) for side in (y, ~y)) / 2 + 0.1 * beta
        np.testing.assert_allclose(trained.parameters["weight0"][k, 0], beta - 0.5 * gradient, atol=1e-3)


def test_weights_shape_the_ratio(rng):
    x0, x1 = rng.normal(size=(2, 30_000))
    model = ny.fit(x0, x1, weights1=np.exp(x1), learner=ny.Network((20,)))  # which tilts N(0, 1) to N(1, 1)
    np.testing.assert_allclose(model.log_ratio(GRID), GRID - 0.5, atol=0.12)


def test_the_penalty_flattens_the_fit(rng):
    model = ny.fit(rng.normal(0, 1, 999), rng.normal(1, 1, 999), learner=ny.Network((20,), l2=10.0, patience=None))
    assert np.ptp(model.log_ratio(GRID)) < 0.05


def test_early_stopping_keeps_the_best_round_of_each_network(rng):
    learner = ny.Network((64, 64), ensemble=5, validation=0.2, l2=0)
    model = ny.fit(rng.normal(size=(300, 10)), rng.normal(size=(300, 10)), learner=learner)
    curves = model.summary["learning_curves"]
    held_out = np.array(curves["held_out"])
    assert held_out.shape == np.shape(curves["training"]) == (len(curves["steps"]), 5)
    assert held_out[-1].mean() > held_out.min(axis=0).mean() + 0.1
    # The printed figure also pays for having chosen that round.
    assert 0 <= model.summary["held_out"]["cross_entropy"] - held_out.min(axis=0).mean() < 0.02


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"loss": "huber"}, "Unknown loss"),
        ({"hidden": (0,)}, "width"),
        ({"activation": "step"}, "activation"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"loss": "hinge", "validation": 0}, "held-out"),
    ],
)
def test_bad_settings_are_named(settings, cause, rng):
    with pytest.raises(ny.NeymanError, match=cause):
        error_on_shift(rng, ny.Network(**settings), rows=50)
