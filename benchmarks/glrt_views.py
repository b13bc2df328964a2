"""What each of the GLRT's views adds to its power at level 0.05, on problems that copy the form of none.

A view's gain is the power with all views less the power without it, on the same rows and permutations. The others then
take its share of the level, so the gain is net of that cost. Sizes follow a staircase, up after a miss and down after a
rejection, which keeps the power near a half.
"""

import argparse
import warnings

import numpy as np

from benchmarks.problems.natural_differences import differences, made_up
from neyman.data.describing.choices import Choices
from neyman.inference.twosample.comparison import encode_both
from neyman.inference.twosample.exchangeable import designs_of
from neyman.inference.twosample.permutation_test import checked_generator, described_pair
from neyman.inference.twosample.permuted import Permuted
from neyman.inference.twosample.permuting import strata_of
from neyman.inference.twosample.scoring import Combination
from neyman.inference.twosample.views import make_views
from neyman.inference.twosample.views.coordinates import Basis

LEVEL, PERMUTATIONS, FIRST_ROWS, LEAST_ROWS = 0.05, 199, 200, 20


def views_and_evidence(reference, sample, seed):
    rng = checked_generator(seed, PERMUTATIONS, LEVEL)
    described = described_pair(reference, sample, (None, None), Choices(group=False, counts=False))
    both = encode_both(described, None, rng)
    (stratum,) = strata_of(both.x, designs_of(described, both.x, rng)[0], True, rng)
    basis = Basis(stratum.x, both.code_counts)
    views = make_views(stratum.x, basis, rng)
    return views, Permuted.of(views, basis, [stratum], PERMUTATIONS, rng).evidence


def rejects(views, evidence, without=()):
    kept = [k for k, view in enumerate(views) if view.name not in without]
    statistics = Combination.of([views[k] for k in kept], evidence[kept])(evidence[kept])
    return int(np.mean(statistics >= statistics[0]) <= LEVEL)


def staircase(difference, repeats, rng):
    """For each repetition: the sample's size, the views and their evidence."""
    rows = FIRST_ROWS
    for seed in range(repeats):
        views, evidence = views_and_evidence(*difference.draw(int(rows), rng), seed)
        yield int(rows), views, evidence
        step = np.exp(max(1 / (2 + seed), 0.05))
        rows = np.clip(rows / step if rejects(views, evidence) else rows * step, LEAST_ROWS, difference.most_rows)


def mean_gain(gains):
    """Of (problem, repetition): the mean in points of power, and its standard error on these problems."""
    return f"{100 * gains.mean():+.1f} ± {100 * np.sqrt(gains.var(axis=1, ddof=1).mean() / gains.size):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options, problems, gains = parser.parse_args(), differences(), {}
    warnings.simplefilter("ignore")
    for number, (name, difference) in enumerate(problems.items()):
        found = []
        runs = staircase(difference, options.repeats, np.random.default_rng([number, options.seed]))
        for repeat, (rows, views, evidence) in enumerate(runs):
            found.append((rows, rejected := rejects(views, evidence)))
            for view in views:
                own = gains.setdefault(view.name, np.zeros((len(problems), options.repeats)))
                own[number, repeat] = rejected - rejects(views, evidence, without=[view.name])
        print("{:40} {:5.0f} rows, power {:.2f}".format(name, *np.mean(found, axis=0)), flush=True)
    real = ~np.isin(list(problems), list(dict(made_up())))
    print(f"\n| View | All {len(real)} | {real.sum()} real | {(~real).sum()} made up | Largest gains |\n|{'---|' * 5}")
    for view, own in gains.items():
        best = ", ".join(f"{list(problems)[k]} {100 * own[k].mean():+.0f}" for k in np.argsort(-own.mean(axis=1))[:3])
        print("|", " | ".join([view, mean_gain(own), mean_gain(own[real]), mean_gain(own[~real]), best]), "|")


if __name__ == "__main__":
    main()
