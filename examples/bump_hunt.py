"""A bump hunt: 50 resonant events hidden among 5,000, found with no model of the signal."""

from pathlib import Path

import numpy as np

import neyman as ny
from neyman.report import plots

rng = np.random.default_rng(0)


def background(rows):
    return {"mass": 200 + rng.exponential(120, rows), "angle": rng.uniform(-1, 1, rows), "jets": rng.poisson(2, rows)}


data = background(5000)
data["mass"][rng.choice(5000, 50, replace=False)] = rng.normal(750, 12, 50)
result = ny.glrt(background(50_000), data, permutations=9999)
print(result)
(Path(__file__).parent / "output").mkdir(exist_ok=True)
plots.save(plots.excess(result), Path(__file__).parent / "output/bump_hunt.png")
