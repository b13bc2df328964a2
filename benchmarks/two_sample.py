"""The GLRT's level under the null, and its power at level 0.05."""

import argparse
import warnings

import numpy as np
from scipy import signal, stats

import neyman as ny
from benchmarks.problems.known_ratios import PROBLEMS, Problem, columns, mixture, normal
from benchmarks.problems.more_ratios import DEVELOPMENT, SET_ASIDE
from benchmarks.problems.two_samples import ALTERNATIVES

OUR_ALTERNATIVES = {
    "ring2": (PROBLEMS["ring2"], 150, 150),
    "cuts5": (PROBLEMS["cuts5"], 200, 25),
    "triple16": (DEVELOPMENT["triple16"], 200, 200),
    "copula7": (SET_ASIDE["copula7"], 60, 60),
    "heavier_tails": (Problem(columns(*[stats.norm()] * 5), columns(*[stats.t(6, scale=0.85)] * 5)), 400, 400),
    "small_cluster": (
        Problem(normal(np.zeros(4)), mixture([0.97, 0.03], [normal(np.zeros(4)), normal([1, -1, 1, 1], 0.05)])),
        3000,
        600,
    ),
}


def _dependent(rng, rows):
    return signal.lfilter([1], [1, -0.9], rng.normal(size=(rows + 100, 2)), axis=0)[100:]


def _tilted(rng):
    x = rng.normal(size=(1500, 2))
    return x, rng.normal([0.7, 0], 1, (150, 2)), {"reference_weights": np.exp(0.7 * x[:, 0])}


def _heavy(rng):
    """Weights with a Pareto tail, where the reference has few rows."""
    x = rng.exponential(size=(1000, 2))
    return x, rng.exponential([1.6, 1], (300, 2)), {"reference_weights": np.exp(x[:, 0] * (1 - 1 / 1.6))}


def _signed(rng):
    negative = rng.random(1000) < 0.15
    surplus = rng.random(1000) < 0.15 / 0.85  # as many positive rows as negative ones follow the other law
    x = rng.normal(size=(1000, 2)) + 1.5 * (negative | surplus)[:, None]
    return x, rng.normal(size=(200, 2)), {"reference_weights": np.where(negative, -1, 1)}


def _with_weights(law):
    """Weights that do not go with the columns."""
    return lambda rng: (rng.normal(size=(2000, 2)), rng.normal(size=(200, 2)), {"reference_weights": law(rng, 2000)})


def _joined(rng):
    """Three processes, one after another. The largest has the fewest rows, and runs out in the others' tails."""
    events, rows, scales, shifts = np.array([240, 50, 10]), np.array([400, 800, 800]), [1, 1.5, 2], [0, 1, -1]

    def drawn(sizes):
        each = zip(sizes, scales, shifts)
        return np.vstack([np.c_[rng.exponential(s, n), rng.normal(shift, 1, n)] for n, s, shift in each])

    sample = rng.permutation(drawn(rng.multinomial(300, events / 300)))
    return drawn(rows), sample, {"reference_weights": np.repeat(events / rows, rows)}


def _subtracted(rng):
    """The sample holds a background, which as many rows of a sideband take away again."""
    signal, background = rng.poisson(300), rng.poisson(150, 2)
    sample = np.r_[rng.normal(size=(signal, 2)), rng.normal(1, 1.5, (background.sum(), 2))]
    order, weights = rng.permutation(len(sample)), np.repeat([1, -1], [signal + background[0], background[1]])
    return rng.normal(size=(2000, 2)), sample[order], {"sample_weights": weights[order], "expected": 300}


def _corrected(rng):
    """Each event is weighted by one over its efficiency, which falls in the tail."""
    x = rng.exponential(size=1500)
    efficiency = 0.05 + 0.95 * np.exp(-x)
    kept = rng.random(len(x)) < efficiency
    return rng.exponential(size=2000), x[kept], {"sample_weights": 1 / efficiency[kept]}


def _few_heavy(rng):
    """A quarter of the events rest on five rows."""
    reference, sample = (
        np.r_[rng.normal(size=a), rng.normal(3, 1, b)] for a, b in ((2000, 5), rng.poisson([300, 100]))
    )
    return reference, rng.permutation(sample), {"reference_weights": np.repeat([0.15, 20], [2000, 5]), "expected": 400}


def _counted(rng):
    return rng.exponential(size=(2000, 2)), rng.exponential(size=(rng.poisson(100), 2)), {"expected": 100}


NULLS = {
    "continuous": lambda rng: (rng.normal(size=(100, 3)), rng.normal(size=(100, 3)), {}),
    "tied": lambda rng: (rng.poisson(0.5, (100, 3)), rng.poisson(0.5, (100, 3)), {}),
    "unequal": lambda rng: (rng.lognormal(size=(600, 2)), rng.lognormal(size=(12, 2)), {}),
    "weighted": _tilted,
    "Pareto weights": _heavy,
    "signed": _signed,
    "lognormal noise": _with_weights(lambda rng, rows: rng.lognormal(0, 1.5, rows)),
    "Pareto noise": _with_weights(lambda rng, rows: 1 + rng.pareto(1.5, rows)),
    "joined": _joined,
    "subtracted": _subtracted,
    "corrected": _corrected,
    "few heavy rows": _few_heavy,
    "expected": _counted,
    "AR(1), blocks given": lambda rng: (_dependent(rng, 1500), _dependent(rng, 1000), {"block": 50}),
    "AR(1), blocks found": lambda rng: (_dependent(rng, 1500), _dependent(rng, 1000), {}),
}


def null_pvalues(name, repeats, permutations=199):
    rng = np.random.default_rng(1)
    draws = (NULLS[name](rng) for _ in range(repeats))
    return np.array(
        [ny.glrt(a, b, seed, permutations=permutations, **more).pvalue for seed, (a, b, more) in enumerate(draws)]
    )


def by_column(reference, sample):
    return stats.ks_2samp(reference, sample, method="asymp").pvalue.min() * reference.shape[1]


def by_classifier(reference, sample):
    from lightgbm import LGBMClassifier

    x, y = np.r_[reference, sample], np.arange(len(reference) + len(sample)) >= len(reference)
    scores = LGBMClassifier(num_leaves=8, verbose=-1, n_jobs=1).fit(x[::2], y[::2]).predict_proba(x[1::2])[:, 1]
    return stats.mannwhitneyu(scores[y[1::2]], scores[~y[1::2]], alternative="greater").pvalue


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--null-repeats", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--nulls", nargs="+", choices=NULLS, default=list(NULLS))
    options, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    tests = {
        "glrt": lambda a, b: ny.glrt(a, b, permutations=299).pvalue,
        "Kolmogorov-Smirnov": by_column,
        "classifier": by_classifier,
    }
    for suite in (ALTERNATIVES, OUR_ALTERNATIVES) if options.repeats else ():
        powers = []
        for name, (problem, *sizes) in suite.items():
            draws = ([problem.sample(h, size, rng)[0] for h, size in enumerate(sizes)] for _ in range(options.repeats))
            powers.append(np.mean([[test(*draw) <= 0.05 for test in tests.values()] for draw in draws], axis=0))
            print(
                f"{name:14}", *(f"{tool} {power:.2f}" for tool, power in zip(tests, powers[-1])), sep="  ", flush=True
            )
        print("mean", np.mean(powers, axis=0).round(2))
    for name in options.nulls if options.null_repeats else ():
        pvalues = null_pvalues(name, options.null_repeats)
        counts = {
            level: (int(np.sum(pvalues <= level)), stats.binom.interval(0.99, len(pvalues), level))
            for level in (0.05, 0.01)
        }
        print(
            f"{name:20}",
            *(f"at {level}: {n} (99% range {low:.0f} to {high:.0f})" for level, (n, (low, high)) in counts.items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
