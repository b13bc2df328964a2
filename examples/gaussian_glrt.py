"""The GLRT experiment of Moustakides and Basioti: 100 reference rows, 20 tested rows, and no data from H1.

The learned tests are compared with a GLRT that knows the family N(μ, σ²I), and with the exact test.
"""

from pathlib import Path

import numpy as np

import neyman as ny
from neyman.report import plots
from neyman.stats.roc import roc_curve
from neyman.stats.simulators import GaussianPair

REPEATS = 300
pair, rng = GaussianPair(), np.random.default_rng(0)
network = ny.Network((20,), activation="relu", loss="exponential")


def parametric(sample):
    variance = sample.var(axis=0).mean()
    return (np.square(sample).sum() - sample.size * (1 + np.log(variance))) / 2


statistics = {
    "exact": lambda reference, sample: pair.log_ratio(sample).sum(),
    "parametric GLRT": lambda reference, sample: parametric(sample),
    "authors' GLRT": lambda reference, sample: ny.glrt(reference, sample, permutations=19, learner=network).statistic,
    "default GLRT": lambda reference, sample: ny.glrt(reference, sample, permutations=199).statistic,
}
draws = [[(pair.draw(0, 100, rng), pair.draw(h, 20, rng)) for _ in range(REPEATS)] for h in (0, 1)]
curves = {}
for name, statistic in statistics.items():
    null, changed = (np.array([statistic(*draw) for draw in side]) for side in draws)
    curves[name] = roc_curve(null, np.ones(REPEATS), changed, np.ones(REPEATS))
    print(f"{name:16} power {np.mean(changed > np.quantile(null, 0.95)):.2f} at level 0.05")
(Path(__file__).parent / "output").mkdir(exist_ok=True)
plots.save(plots.roc(curves), Path(__file__).parent / "output/gaussian_glrt.png")
