"""How often one standard error from a reweighting's replicas covers the true efficiency of a cut. It should be 68%."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy import signal, special

import neyman as ny
from benchmarks.timing import public_data

ROWS_FOR_TRUTH, OTHER_ROWS = 1_000_000, 20_000
CUTS = ("half", "tail", "last", "window", "unused")


@dataclass(frozen=True)
class Problem:
    draw: Callable  # from (rng, rows, 0 for the source or 1 for the target) to rows, or to rows and their weights
    rows: tuple[int, int] = (4000, 1000)
    group: int = 0  # adjacent rows that form a unit
    twins: bool = False
    counts: bool = False
    text: bool = False  # whether the last column is given as a category
    options: dict = field(default_factory=dict)

    def sample(self, rng, rows, side):
        drawn = self.draw(rng, rows, side)
        return drawn if isinstance(drawn, tuple) else (drawn, np.ones(rows))

    def table(self, x):
        columns = {f"x{j}": own for j, own in enumerate(x.T)}
        return (
            columns | {f"x{x.shape[1] - 1}": np.char.add("kind ", x[:, -1].astype(int).astype(str))}
            if self.text
            else columns
        )


def normal(shifts, scales=1.0):
    return lambda rng, rows, side: rng.normal(side * np.array(shifts), np.array(scales) ** side, (rows, len(shifts)))


def correlated(rng, rows, side):
    x = rng.normal(0.2 * side, 1 - 0.1 * side, (rows, 4))
    return x + 0.3 * side * np.roll(x, 1, axis=1) * [0, 1, 0, -1]


def clusters(rng, rows, side):
    centres = np.array([[0, 0, 0], [2.5, 1, -1], [-1, 2.5, 1], [1, -2, 2]])
    return centres[rng.choice(4, rows, p=[0.1, 0.4, 0.15, 0.35] if side else None)] + rng.normal(0, 0.8, (rows, 3))


def accepted(chance, columns):
    """The target is the source, less the rows that fail by this chance."""

    def draw(rng, rows, side):
        x = rng.normal(size=(rows * (1 + 4 * side), columns))
        return x[rng.random(len(x)) < chance(x)][:rows] if side else x

    return draw


def weighted_tails(rng, rows, side):
    return rng.lognormal(0.2 * side, 0.7, (rows, 3)), rng.lognormal(0, 0.7, rows)


def signed(share, shift):
    def draw(rng, rows, side):
        x = rng.normal(side * shift, 1, (rows, 2))
        return x, np.where(rng.random(rows) < share * special.expit(x[:, 0]), -1.0, 1.0)

    return draw


def grouped(size, share):
    def draw(rng, rows, side):
        common = np.repeat(rng.normal(size=(rows // size, 2)), size, axis=0)
        return 0.3 * side + share**0.5 * common + (1 - share) ** 0.5 * rng.normal(size=(rows, 2))

    return draw


def varied(log_factor):
    def draw(rng, rows, side):
        x = rng.normal(size=(rows, 3))
        return x, np.exp(side * (log_factor(x) + rng.normal(0, 0.2, rows)))

    return draw


def banana(rng, rows, side):
    x = rng.normal(size=(rows, 3))
    x[:, 1] += (0.5 - 0.2 * side) * x[:, 0] ** 2
    return x + side * np.array([0.2, 0, 0.2])


def peak(rng, rows, side):
    mass = np.where(rng.random(rows) < 0.1 + 0.1 * side, rng.normal(2, 0.15, rows), rng.gamma(2, 1, rows))
    return np.c_[mass, rng.gamma(3, 1 + 0.15 * side, rows), rng.beta(2 + side / 2, 2, rows)]


def categories(rng, rows, side):
    shares = np.exp(side * 0.5 * np.sin(np.arange(12) ** 2) - np.arange(12) / 8)
    kind = rng.choice(12, rows, p=shares / shares.sum())
    return np.c_[rng.normal(kind / 12 + 0.25 * side), rng.normal(size=rows), kind]


def cells(rng, rows, side):
    return rng.binomial([5, 3], [0.4 + 0.08 * side, 0.5 - 0.06 * side], (rows, 2)).astype(float)


def in_time(rng, rows, side):
    return 0.3 * side + signal.lfilter([0.6], [1, -0.8], rng.normal(size=(rows + 50, 2)), axis=0)[50:]


@cache
def _telescope():
    return np.loadtxt(public_data() / "magic/magic04.data", delimiter=",", usecols=range(10))


def telescope(rng, rows, side):
    """Real events, blurred a little so that none occurs twice. The target favours long, faint images."""
    x = _telescope()
    ranks = x.argsort(axis=0).argsort(axis=0) / len(x)
    chance = special.expit(side * (3 * ranks[:, 0] - 2 * ranks[:, 2] - 2 * ranks[:, 8] * ranks[:, 9]))
    return rng.choice(x, rows, p=chance / chance.sum()) * rng.normal(1, 0.02, (rows, 10))


SUITES = {
    # The method was chosen on these.
    "development": {
        "shift": Problem(normal([0.5, 0.3, 0]), (10_000, 1000)),
        "faint": Problem(normal([0.15, 0.08, 0.04])),
        "correlated": Problem(correlated),
        "clusters": Problem(clusters),
        "step": Problem(accepted(lambda x: 0.3 + 0.5 * (x[:, 0] > 0.3) + 0.15 * np.sin(2 * x[:, 1]), 2)),
        "tails": Problem(weighted_tails),
        "signed": Problem(signed(0.3, 0.3)),
        "groups": Problem(grouped(10, 0.5), (3000, 1500), group=10),
        "twins": Problem(varied(lambda x: 0.1 * x[:, 0]), (2000, 2000), twins=True),
    },
    "case": {"20,000 to 2,000": Problem(normal([0.3, 0.3], [1, 0.9]), (20_000, 2000))},
    "aside": {
        "banana": Problem(banana),
        "peak": Problem(peak, (5000, 2000)),
        "12 columns": Problem(normal(0.4 * 0.75 ** np.arange(12))),
        "small source": Problem(normal([0.4, -0.3]), (700, 5000)),
        "interaction": Problem(accepted(lambda x: special.expit(x[:, 0] * x[:, 1] + np.abs(x[:, 2]) - 1), 3)),
        "categories": Problem(categories, text=True),
        "telescope": Problem(telescope),
        "cancelling": Problem(signed(0.45, -0.4), (4000, 2000)),
        "60 groups": Problem(grouped(25, 0.3), (3000, 1500), group=25),
        "time order": Problem(in_time, (4000, 2000)),
        "same rows": Problem(varied(lambda x: 0.3 * np.tanh(x[:, 0] + x[:, 1])), (2000, 2000), twins=True),
        "counts": Problem(cells, (3000, 2000), counts=True),
        "capped": Problem(normal([0.5, 0.2]), options={"cap": 4}),
    },
}


class Cuts:
    """Five cuts, placed by a large sample of the target. The last is on a column that the reweighting never sees."""

    def __init__(self, problem):
        rng = np.random.default_rng(0)
        x, weights = problem.sample(rng, ROWS_FOR_TRUTH, 1)
        self.scales = x[:, :2].std(axis=0)
        levels = (0.5, 0.9, 0.7, 0.25, 0.7), (1, 1, 1, 0.75, 1)
        self.low, high = (np.array(list(map(np.quantile, self.variables(x, rng), own))) for own in levels)
        self.high = np.where(np.equal(levels[1], 1), np.inf, high)
        self.truth = self.passed(x, rng) @ weights / weights.sum()

    def variables(self, x, rng):
        first, second = (x[:, :2] / self.scales).T
        return np.array([first, first, x[:, -1], first + second, first + second / 2 + rng.normal(size=len(x))])

    def passed(self, x, rng):
        values = self.variables(x, rng)
        return 1.0 * ((values > self.low[:, None]) & (values <= self.high[:, None]))


def pulls(name, problem, cuts, seed, replicas, effort):
    """(2, cut): misses in standard errors, of the source's own rows and of others."""
    rng, options = np.random.default_rng([seed, *name.encode()]), dict(problem.options)
    (source, ours), (target, theirs) = (
        problem.sample(np.random.default_rng([seed, 0 if problem.twins else side, *name.encode()]), rows, side)
        for side, rows in enumerate(problem.rows)
    )
    if problem.group:
        options["group"] = [np.arange(rows) // problem.group + 10**6 * k for k, rows in enumerate(problem.rows)]
    if problem.counts:
        target, theirs = np.unique(target, axis=0, return_counts=True)
    tables = map(problem.table, (source, target))
    result = ny.reweight(*tables, ours, theirs, replicas=replicas, effort=effort, seed=seed, **options)

    def missed(passed, weights, sets, noise=0.0):
        variance = np.var(passed @ sets.T / sets.sum(axis=1), axis=1, ddof=1) + noise
        return (passed @ weights / weights.sum() - cuts.truth) / np.sqrt(variance)

    # Other rows add noise of their own. Of adjacent rows that depend on each other, one is taken.
    stride = problem.group or (25 if problem.draw is in_time else 1)
    other, old = (own[::stride] for own in problem.sample(rng, OTHER_ROWS * stride, 0))
    new, sets = (ny.apply_weights(result.model, problem.table(other), old, replicas=own) for own in (False, True))
    passed = cuts.passed(other, rng)
    noise = np.square((passed - cuts.truth[:, None]) * new).sum(axis=1) / new.sum() ** 2
    return missed(cuts.passed(source, rng), result.weights, result.replicas), missed(passed, new, sets, noise)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=["case", "aside"])
    parser.add_argument("--only", nargs="+", help="the names of some problems")
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--replicas", type=int, default=50)
    parser.add_argument("--effort", default="normal")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'':16}", *(f"{name:>7}" for name in (*CUTS, "all", "others")))
    for name, problem in (entry for suite in given.suites for entry in SUITES[suite].items()):
        if given.only and name not in given.only:
            continue
        cuts = Cuts(problem)
        found = [pulls(name, problem, cuts, seed, given.replicas, given.effort) for seed in range(given.repeats)]
        own, others = np.mean(np.abs(found) <= 1, axis=0)
        print(f"{name:16}", *(f"{share:7.1%}" for share in (*own, own.mean(), others.mean())), flush=True)


if __name__ == "__main__":
    main()
