"""The GLRT of Moustakides and Basioti with an unknown mean: are 20 rows from N(0, I), or from N(μ, I) for some μ?

The rows have ten columns, and μ has equal components. The learned family has only seen simulated rows, each with the
length of its μ. The exact parametric GLRT knows the density.
"""

from pathlib import Path

import numpy as np
from scipy import stats

import neyman as ny
from neyman.report import plots
from neyman.stats.roc import roc_curve

COLUMNS, ROWS, SHIFT, REPEATS = 10, 20, 0.5, 500
rng = np.random.default_rng(0)


def draw(means):
    return rng.normal(size=(len(means), COLUMNS)) + means[:, None] / COLUMNS**0.5


means = rng.uniform(-2, 2, 30_000)
family = ny.fit_family(np.c_[draw(means), means], parameters=COLUMNS)
pvalues = {
    "exact": lambda rows: 2 * stats.norm.sf(abs(rows.sum()) / rows.size**0.5),
    "learned family": lambda rows: family.measure(rows).pvalue(0),
}
draws = [[draw(np.full(ROWS, mean)) for _ in range(REPEATS)] for mean in (0, SHIFT)]
curves = {}
for name, pvalue in pvalues.items():
    null, shifted = (np.array(list(map(pvalue, side))) for side in draws)
    curves[name] = roc_curve(-null, np.ones(REPEATS), -shifted, np.ones(REPEATS))
    print(f"{name:15} at level 0.05 rejects {np.mean(null < 0.05):.3f} of H0, and {np.mean(shifted < 0.05):.3f} of H1")

rows = draws[1][0]
exact = rows.mean() * COLUMNS**0.5 + np.array([-1, 1]) * stats.norm.ppf(0.84) / ROWS**0.5
print("One 68% interval: learned", np.round(family.measure(rows).interval(0.68), 3), "and exact", exact.round(3))
(Path(__file__).parent / "output").mkdir(exist_ok=True)
plots.save(plots.roc(curves), Path(__file__).parent / "output/unknown_mean.png")
