"""What each of the GLRT's views adds to its power at level 0.05, on problems that copy the form of none.

A view's gain is the power with all views less the power without it, on the same rows and permutations. The others then
take its share of the level, so the gain is net of that cost. Sizes follow a staircase, up after a miss and down after a
rejection, which keeps the power near a half.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np

from benchmarks.problems.natural_differences import differences
from neyman.data.describing.choices import Choices
from neyman.inference.twosample.comparison import encode_both
from neyman.inference.twosample.exchangeable import designs_of
from neyman.inference.twosample.outcomes import evidence_of
from neyman.inference.twosample.permutation_test import checked_generator, described_pair
from neyman.inference.twosample.permuting import strata_of
from neyman.inference.twosample.scoring import combined
from neyman.inference.twosample.views import Basis, make_views

LEVEL, PERMUTATIONS, FIRST_ROWS, LEAST_ROWS = 0.05, 199, 200, 20


def views_and_evidence(reference, sample, seed):
    rng = checked_generator(seed, PERMUTATIONS, LEVEL)
    described = described_pair(reference, sample, None, Choices(group=False, counts=False))
    both = encode_both(described, None, rng)
    (stratum,) = strata_of(both.x, designs_of(described, both.x, rng)[0], True, rng)
    basis = Basis(stratum.x, both.code_counts)
    views = make_views(stratum.x, basis, rng)
    return views, evidence_of(views, basis, [stratum], PERMUTATIONS, rng)


def rejects(views, evidence, without=()):
    kept = [k for k, view in enumerate(views) if view.name not in without]
    statistics = combined([views[k] for k in kept], evidence[kept])[0]
    return int(np.mean(statistics >= statistics[0]) <= LEVEL)


def staircase(difference, repeats, rng):
    """For each repetition: the sample's size, the views and their evidence."""
    rows = FIRST_ROWS
    for seed in range(repeats):
        views, evidence = views_and_evidence(*difference.draw(int(rows), rng), seed)
        yield int(rows), views, evidence
        step = np.exp(max(1 / (2 + seed), 0.05))
        rows = np.clip(rows / step if rejects(views, evidence) else rows * step, LEAST_ROWS, difference.most_rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    options, gains = parser.parse_args(), defaultdict(dict)
    warnings.simplefilter("ignore")
    problems = differences()
    for number, (name, difference) in enumerate(problems.items()):
        runs = list(staircase(difference, options.repeats, np.random.default_rng(number)))
        found = np.array([rejects(*run[1:]) for run in runs])
        print(f"{name:40} {np.median([run[0] for run in runs]):5.0f} rows, power {found.mean():.2f}", flush=True)
        for view in dict.fromkeys(view.name for run in runs for view in run[1]):
            gains[view][name] = 100 * (found - [rejects(*run[1:], without=[view]) for run in runs])
    print(f"\nGain in points of power: the mean over {len(problems)} problems, and the largest")
    for view, own in gains.items():
        means = {name: np.mean(own.get(name, 0)) for name in problems}
        by_draws = np.sqrt(sum(each.var(ddof=1) / len(each) for each in own.values())) / len(problems)
        by_problems = np.std(list(means.values()), ddof=1) / len(problems) ** 0.5
        best = ", ".join(f"{name} {means[name]:+.0f}" for name in sorted(means, key=means.get, reverse=True)[:3])
        print(
            f"{view:28} {np.mean(list(means.values())):+.2f} ± {by_draws:.2f} ({by_problems:.2f} between problems)  {best}"
        )


if __name__ == "__main__":
    main()
