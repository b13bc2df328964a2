"""Draws the README's picture: two samples, and the ratio learned from them beside the exact one."""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import neyman as ny

rng, rows = np.random.default_rng(0), 10_000
background, peak = stats.gamma(2), stats.norm(4, 0.35)
h0 = background.rvs(rows, random_state=rng)
h1 = np.where(rng.random(rows) < 0.25, peak.rvs(rows, random_state=rng), background.rvs(rows, random_state=rng))
model, x = ny.fit(h0, h1), np.linspace(0.05, 8, 500)
learned, error = model.log_ratio(x), model.log_ratio_error(x)

figure = Figure((8, 2.7), layout="constrained")
left, right = figure.subplots(1, 2)
for sample, name in ((h0, "H0"), (h1, "H1")):
    left.hist(sample, 60, range=(0, 8), histtype="stepfilled", alpha=0.5, label=name)
left.set(title=f"Two samples of {rows:,} rows", xlabel="x", ylabel="rows")
right.plot(x, np.log(0.75 + 0.25 * peak.pdf(x) / background.pdf(x)), "k--", label="exact")
right.plot(x, learned, "C3", label="ny.fit(h0, h1)")
right.fill_between(x, learned - 2 * error, learned + 2 * error, color="C3", alpha=0.2, linewidth=0, label="two errors")
right.set(title="Their log-likelihood ratio", xlabel="x", ylabel="log f1(x) / f0(x)")
for axes in (left, right):
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
figure.savefig(sys.argv[1] if sys.argv[1:] else "picture.png", dpi=120)
