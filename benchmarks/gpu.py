"""Training and the GLRT's refits on JAX's default device. Run it again with JAX_PLATFORMS=cpu to compare."""

import warnings

import jax
import numpy as np

import neyman as ny
from benchmarks.problems.known_ratios import PROBLEMS
from benchmarks.timing import timed


def fitting(learner, rows, rng):
    problem = PROBLEMS["mixed5"]
    (h0, _), (h1, _), (fresh, truth) = (problem.sample(h, n, rng) for h, n in ((0, rows), (1, rows), (1, 10_000)))
    return lambda: f"squared error {np.mean((ny.fit(h0, h1, learner=learner).log_ratio(fresh) - truth) ** 2):.4f}"


def images(rng):
    """Faint strokes, flat or upright, anywhere in 28 × 28 pixels of noise."""
    drawn = rng.normal(size=(2, 7000, 28, 28)).astype(np.float32)
    for upright, side in enumerate(drawn):
        for image, (row, column) in zip(side, rng.integers(0, 20, (len(side), 2))):
            image[row : row + (8 if upright else 1), column : column + (1 if upright else 8)] += 1.5
    return lambda: f"AUC {ny.evaluate(ny.fit(*drawn[:, :6000]), *drawn[:, 6000:]).auc:.3f}"


def refitting(rows, rng):
    reference, sample = rng.normal(size=(5 * rows, 10)), rng.normal(1 / rows**0.5, 1, (rows, 10))
    learner = ny.Network((20,), activation="relu", epochs=200)
    return lambda: f"p = {ny.glrt(reference, sample, learner=learner).pvalue:.3f}"


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    jobs = {
        "64 × 64, 500,000 rows a class": fitting(ny.Network(), 500_000, rng),
        "512 × 512, 100,000": fitting(ny.Network((512, 512), learning_rate=0.002), 100_000, rng),
        "12,000 images": images(rng),
        "999 refits, 100 + 20 rows": refitting(20, rng),
        "999 refits, 5,000 + 1,000": refitting(1000, rng),
    }
    for name, job in jobs.items():
        (_, cold), (result, warm) = timed(job), timed(job)
        print(f"{jax.default_backend()}  {name:30} {warm:6.2f} s, {cold:6.2f} s at first; {result}", flush=True)


if __name__ == "__main__":
    main()
