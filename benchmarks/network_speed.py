"""A training step against eager PyTorch's, and scoring against scikit-learn's MLP. Needs torch."""

import warnings
from itertools import pairwise

import numpy as np
import torch
from sklearn.neural_network import MLPClassifier

import neyman as ny
from benchmarks.timing import fastest
from neyman.learners.neural.batches import Features
from neyman.learners.neural.descent import Program
from neyman.learners.neural.perceptron import Perceptron
from neyman.learners.neural.schedule import Schedule
from neyman.learners.neural.training import Rows, train

SHAPES = [((10, 20), 200, 6400), ((20, 64, 64), 512, 1280), ((784, 300), 256, 1280)]  # layers, batch, steps
ROWS = 20_000


def our_training(layers, batch, steps, x, y):
    """The loop that `Network` runs, with its shuffling, L2 penalty and weight averaging."""
    rng, network = np.random.default_rng(0), Perceptron(layers[1:], "relu")
    parameters = {name: part[None].astype(np.float32) for name, part in network.initial(layers[0], rng).items()}
    rows = Rows(Features(x, network.width(layers[0])), y, np.ones(len(y)), np.zeros((1, len(y)), bool))
    program, schedule = (
        Program(network, ny.Loss.cross_entropy(), True),
        Schedule(batch, 1e-3, 1e-4, 640, steps // 640, None, True),
    )
    return lambda: train(program, parameters, rows, schedule, rng)


def torch_training(layers, batch, steps, x, y):
    modules = [module for pair in pairwise(layers) for module in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    x, y = torch.from_numpy(x), torch.from_numpy(y.astype(np.float32))

    def run():
        network = torch.nn.Sequential(*modules, torch.nn.Linear(layers[-1], 1))
        for module in modules[::2]:
            module.reset_parameters()
        optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
        for rows in torch.randint(len(y), (steps, batch)):
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(network(x[rows])[:, 0], y[rows]).backward()
            optimizer.step()

    return run


def compare(layers, batch, steps):
    rng = np.random.default_rng(0)
    y = np.arange(ROWS) % 2 == 0
    x = (rng.normal(size=(ROWS, layers[0])) + 0.1 * y[:, None]).astype(np.float32)
    name = "×".join(map(str, (*layers, 1)))
    ours, theirs = fastest(*(build(layers, batch, steps, x, y) for build in (our_training, torch_training)))
    print(f"{name}: step {1e6 * ours / steps:.1f} µs, PyTorch {1e6 * theirs / steps:.1f} µs: {theirs / ours:.1f}×")

    model = ny.fit(x[~y], x[y], learner=ny.Network(layers[1:], epochs=1))
    peer = MLPClassifier(layers[1:], max_iter=1).fit(x.astype(float), y)
    for rows in (1000, 20_000_000 // layers[0]):
        new = rng.normal(size=(rows, layers[0]))
        ours, theirs = fastest(lambda new=new: model.log_ratio(new), lambda new=new: peer.predict_proba(new))
        print(f"  scoring {rows:,} rows: {rows / ours:.3g}/s, scikit-learn {rows / theirs:.3g}/s: {theirs / ours:.1f}×")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for shape in SHAPES:
        compare(*shape)
