"""The testing experiment of Moustakides and Basioti: each loss's ROC curve beside the exact test's.

A 10×20×1 network learns from 100 rows a class by full-batch descent, behind the authors' output units.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import neyman as ny
from neyman.report import plots
from neyman.stats.roc import area_under_roc, roc_curve
from neyman.stats.simulators import GaussianPair

LOSSES = ["mean_square", "exponential", "cross_entropy", "hinge", "linear"]
pair, rng = GaussianPair(), np.random.default_rng(0)
training, fresh = ([pair.draw(h, rows, rng) for h in (0, 1)] for rows in (100, 200_000))

scores = {"exact": [pair.log_ratio(x) for x in fresh]}
for loss in LOSSES:
    network = ny.Network(
        (20,), activation="relu", loss=loss, output="authors", optimizer="full_batch", learning_rate=0.02
    )
    model = ny.fit(*training, learner=network)
    scores[loss] = [model.raw_score(x) for x in fresh]

figure = Figure(figsize=(10, 4.2), layout="constrained")
for ax, block in zip(figure.subplots(1, 2), (1, 20)):
    curves, weights = {}, np.ones(len(fresh[0]) // block)
    for name, both in scores.items():
        sums0, sums1 = (side.reshape(-1, block).sum(axis=1) for side in both)
        curves[name] = roc_curve(sums0, weights, sums1, weights)
        print(f"block of {block:2}  {name:14} AUC {area_under_roc(sums0, weights, sums1, weights)[0]:.3f}")
    plots.roc(curves, ax).set_title("Single rows" if block == 1 else f"Sums over {block} rows")

output = Path(__file__).parent / "output"
output.mkdir(exist_ok=True)
figure.savefig(output / "gaussian.png", dpi=90)
