"""A learned test beside the exact one, where the exact one is known."""

import numpy as np

from neyman import fitting
from neyman.errors import require_count, require_seed
from neyman.inference.fixed_test import fit_test
from neyman.stats.simulators import GaussianPair

ALPHA, CONFIDENCE = 0.05, 0.99
_FRESH_ROWS = 200_000


def learned_beside_exact(rows: int, seed: int) -> list[dict[str, float | str]]:
    """The false-positive rate and power of both tests, for single rows and for blocks of five."""
    require_count("rows", rows, least=200, most=10**6)
    require_seed(seed)
    pair, rng = GaussianPair(), np.random.default_rng(seed)
    training, held, fresh = ([pair.draw(h, n, rng) for h in (0, 1)] for n in (rows // 2, rows - rows // 2, _FRESH_ROWS))
    model = fitting.fit(training[0], training[1], seed=seed)
    results: list[dict[str, float | str]] = []
    for block in (1, 5):
        test = fit_test(held[0], held[1], ALPHA, CONFIDENCE, block, model=model, seed=seed)
        sums = [pair.log_ratio(x).reshape(-1, block).sum(axis=1) for x in fresh]
        decisions = {
            "learned": [test.rejects(x) for x in fresh],
            "exact": [s > np.quantile(sums[0], 1 - ALPHA) for s in sums],
        }
        for name, (under_h0, under_h1) in decisions.items():
            rates = {"false_positive_rate": round(under_h0.mean(), 4), "power": round(under_h1.mean(), 4)}
            results.append({"test": name, "block": block, **rates})
    return results
