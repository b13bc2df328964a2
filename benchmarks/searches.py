"""The GLRT's significance for added events, and what weights on the reference cost it in power."""

import argparse
import warnings

import numpy as np

import neyman as ny
from benchmarks.problems.searches import SEARCHES
from benchmarks.timing import timed
from neyman.stats.weights import effective_size

NPLM = {"tail": 2.43, "bulk": 2.82, "broad": 3.04}  # median Z in Letizia et al. (2022)
ROWS, EVENTS = 4000, 200
WEIGHTS = {
    "lognormal": lambda rng: rng.lognormal(0, 1.2, ROWS),
    "Pareto": lambda rng: 1 + rng.pareto(1.8, ROWS),
    "signed": lambda rng: np.where(rng.random(ROWS) < 0.25, -1.0, 1.0),
    "joined": lambda rng: np.repeat([10, 1, 0.1], [ROWS // 8, 3 * ROWS // 8, ROWS // 2]),
    "one heavy row": lambda rng: np.r_[85, np.ones(ROWS - 1)],
}
CHANGES = {
    "shift": lambda x: x + np.array([0.2, 0]),
    "bump": lambda x: np.r_[x[:12] * 0.15 + np.array([2, 0]), x[12:]],
}


def significance(name, repeats, strength):
    """Each sample meets a reference of its own."""
    search, rng, found = SEARCHES[name], np.random.default_rng(0), []
    for seed in range(repeats):
        rows = search.reference(rng), search.sample(rng, strength)
        result, seconds = timed(lambda: ny.glrt(*rows, seed, expected=search.expected))  # noqa: B023
        found.append((result.z, seconds))
    z, seconds = np.transpose(found)
    peer = f" (NPLM {NPLM[name]})" if name in NPLM else ""
    print(
        f"{name:12} median Z {np.median(z):.2f}{peer}, mean {z.mean():.2f}; {np.median(seconds):.1f} s, at most {seconds.max():.1f}",
        flush=True,
    )


def power(name, repeats):
    """Beside that with the reference's first rows, as many as the weighted ones are worth. The changes take turns."""
    rng, rejected = np.random.default_rng(0), []
    for seed in range(repeats):
        reference, weights = rng.normal(size=(ROWS, 2)), WEIGHTS[name](rng)
        sample = rng.permutation(list(CHANGES.values())[seed % len(CHANGES)](rng.normal(size=(EVENTS, 2))))
        each = (reference, weights), (reference[: round(effective_size(weights))], None)
        rejected.append([ny.glrt(x, sample, seed, reference_weights=w, permutations=199).rejects for x, w in each])
    weighted, plain = np.transpose(rejected).astype(float)
    error = np.std(weighted - plain) / repeats**0.5
    print(
        f"{name:14} power {weighted.mean():.2f}, and unweighted {plain.mean():.2f}; the gap's error is {error:.2f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", nargs="*", choices=SEARCHES, default=list(SEARCHES))
    parser.add_argument("--weights", nargs="*", choices=WEIGHTS, default=list(WEIGHTS))
    parser.add_argument("--repeats", type=int, default=100, help="of each search; the powers take three times as many")
    parser.add_argument("--strength", type=float, default=1, help="a factor on the signals")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.searches:
        significance(name, options.repeats, options.strength)
    for name in options.weights:
        power(name, 3 * options.repeats)


if __name__ == "__main__":
    main()
