"""The default learner's time and peak memory as rows grow, each size in a process of its own."""

import resource
import subprocess
import sys

import numpy as np

import neyman as ny
from benchmarks.timing import timed


def log_ratio(x):
    return 0.5 * x[:, 0] + np.tanh(x[:, 1] * x[:, 2]) + np.sin(2 * x[:, 3] + x[:, 4] - x[:, 5]) + np.sign(x[:, 6]) / 2


def draw(rows, rng):
    """Labels drawn with these log-odds. They are odd in (x0, x1, x3..x6), so the classes are equally common."""
    x = rng.normal(size=(rows, 30))
    y = rng.logistic(size=rows) < log_ratio(x)
    return x[~y], x[y]


if len(sys.argv) == 1:
    for rows in (100_000, 300_000, 1_000_000):
        subprocess.run([sys.executable, "-m", "benchmarks.scale", str(rows)], check=True)
else:
    rng = np.random.default_rng(0)
    samples, fresh = draw(int(sys.argv[1]), rng), rng.normal(size=(50_000, 30))
    model, seconds = timed(lambda: ny.fit(*samples))
    error, peak = (
        np.mean((model.log_ratio(fresh) - log_ratio(fresh)) ** 2),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(f"{int(sys.argv[1]):,} rows by 30: {seconds:.1f} s, peak {peak / 1e6:.2f} GB, error {error:.4f}")
