"""Time and error on 20,000 rows a class by 4 columns, in clusters, beside scikit-learn's default MLP."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.accuracy.tools import OURS, mlp_default
from benchmarks.timing import timed

ROWS, COLUMNS, CLUSTERS = 20_000, 4, (2, 3, 5, 8)
TOOLS = {"normal": OURS["normal"], "mlp": mlp_default}


def clusters(count, rng):
    """Equally likely normal laws, with random centres and covariances."""
    covariances = stats.wishart(4 * COLUMNS, np.eye(COLUMNS) / (4 * COLUMNS)).rvs(count, rng)
    return [stats.multivariate_normal(rng.normal(0, 1.5, COLUMNS), own) for own in covariances]


def drawn(laws, rows, rng):
    return rng.permutation(np.concatenate([law.rvs(rows // len(laws), rng) for law in laws]))


def measure(count, rng):
    sides = clusters(count, rng), clusters(count, rng)
    h0, h1 = (drawn(laws, ROWS, rng) for laws in sides)
    x = np.concatenate([drawn(laws, 5000, rng) for laws in sides])
    below, above = (special.logsumexp([law.logpdf(x) for law in laws], axis=0) for laws in sides)
    result = {}
    for name, tool in TOOLS.items():
        estimate, seconds = timed(partial(tool, h0, h1, 0))
        result |= {f"{name} seconds": seconds, f"{name} error": np.mean((estimate(x) - above + below) ** 2)}
    return result | {"ratio of times": result["normal seconds"] / result["mlp seconds"]}


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for tool in TOOLS.values():  # imports are timed in benchmarks.speed
        tool(*rng.normal(size=(2, 200, COLUMNS)), 0)
    results = pd.DataFrame({f"{count} clusters": measure(count, rng) for count in CLUSTERS}).T
    results.loc["geometric mean"] = results.apply(stats.gmean)
    print(results.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
