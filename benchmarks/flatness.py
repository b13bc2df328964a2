"""The background's efficiency under a resonance, over its mean, after decorrelation. A star marks a miss.

A miss is further from 1 than both 10% and three standard errors, on a million new background rows. The figures
themselves come from many more rows under the peak, so that they show the model's error and not that of the count.
"""

import argparse
import warnings

import numpy as np

import neyman as ny
from benchmarks.problems.resonances import DEVELOPMENT, PEAK, SET_ASIDE, events

EFFICIENCIES = np.array([0.5, 0.1, 0.01, 0.001])
BACKGROUND, SIGNAL, NEW, UNDER_THE_PEAK = 50_000, 20_000, 1_000_000, 200_000


def with_counterweights(background, features, width, rng):
    """A tenth more rows of each sign, which cancel, and which look more like the signal the heavier they are."""
    sides = [background]
    for _ in range(2):
        mass = events(features, 0, len(background["mass"]) // 10, width, rng)["mass"]
        like_signal = rng.random(len(mass)) < mass / 1000
        ordinary, odd = (features(mass, signal, rng) for signal in (0, 1))
        sides.append({"mass": mass} | {name: np.where(like_signal, odd[name], ordinary[name]) for name in odd})
    weights = np.repeat([1.0, 1.0, -1.0], [len(side["mass"]) for side in sides])
    return {name: np.concatenate([side[name] for side in sides]) for name in background}, weights


def measured(name, features, width, signed, seed, rows):
    rng = np.random.default_rng(seed)
    background, weights = events(features, 0, rows, width, rng), None
    if signed:
        background, weights = with_counterweights(background, features, width, rng)
    learner = ny.Decorrelated(["mass", "pt"] if name == "two" else "mass")
    model = ny.fit(background, events(features, 1, SIGNAL, width, rng), weights, learner=learner)

    def passing(rows):
        return np.mean(model.log_ratio(rows)[:, None] > cuts, axis=0)

    new, reach = events(features, 0, NEW, width, rng), 2 * width * PEAK
    scores, inside = model.log_ratio(new), np.abs(new["mass"] - PEAK) < reach
    cuts = np.quantile(scores, 1 - EFFICIENCIES)
    seen, errors = (
        np.mean(scores[inside, None] > cuts, axis=0),
        np.sqrt(EFFICIENCIES * (1 - EFFICIENCIES) / inside.sum()),
    )
    missed = np.abs(seen - EFFICIENCIES) > np.maximum(0.1 * EFFICIENCIES, 3 * errors)
    mass = rng.choice(new["mass"][inside], UNDER_THE_PEAK)
    ratios = passing({"mass": mass, **features(mass, 0, rng)}) / EFFICIENCIES
    print(
        f"{name:11} width {width:.0%}:",
        *(f"{ratio:.2f}{'*' if miss else ' '}" for ratio, miss in zip(ratios, missed)),
        "signal efficiency",
        *(f"{share:.3f}" for share in passing(events(features, 1, SIGNAL, width, rng))),
        flush=True,
    )


if __name__ == "__main__":
    problems = DEVELOPMENT | SET_ASIDE
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=problems, default=list(SET_ASIDE))
    parser.add_argument("--widths", nargs="+", type=float, default=[0.01, 0.05])
    parser.add_argument("--signed", action="store_true", help="add background rows of both signs")
    parser.add_argument("--rows", type=int, default=BACKGROUND, help="of the background, to train on")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("Cuts that keep", *EFFICIENCIES, "of the background")
    for problem in arguments.problems:
        for own_width in arguments.widths:
            measured(problem, problems[problem], own_width, arguments.signed, arguments.seed, arguments.rows)
