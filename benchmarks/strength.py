"""A signal's strength: its error against the exact likelihood's, its coverage, pyhf's answers, and the time.

Experiments come from the true laws, with each nuisance drawn from its constraint. Every variation is an independent
sample of every process, also of those that it does not change.
"""

import argparse
import warnings
from dataclasses import replace
from functools import lru_cache

import lightgbm
import numpy as np
import pyhf
from scipy import special, stats

import neyman as ny
from benchmarks.problems.experiments import DEVELOPMENT, SET_ASIDE
from benchmarks.timing import timed
from neyman.data.describing.choices import Choices
from neyman.inference.analysis.building import Learned, sides_of
from neyman.inference.analysis.simulated_rows import Simulation

STRENGTHS, LEVELS = (0, 1, 3), np.array([0.68, 0.95])
FILLS_OF_A_FIT = 100  # simulations that share their observables, where each experiment has its own


def simulated(experiment, rows, rng, signed=False):
    """The processes and the systematics. Signed weights have the mean 1, and up to 30% of them are negative."""

    def process(name, **shifts):
        x, expected = experiment.simulate(name, rows, rng, **shifts)
        negative = 0.3 * special.expit(x[:, -1] + x[:, 1] / (1 + np.abs(x[:, 1])))
        weights = np.where(rng.random(rows) < negative, -1, 1) / (1 - 2 * negative)
        return ny.Process(x, weights if signed else None, expected)

    def processes(**shifts):
        return {name: process(name, **shifts) for name in experiment.processes()}

    return processes(), {k: ny.Variation(processes(**{k: 1}), processes(**{k: -1})) for k in experiment.nuisances}


def error_by_hand(processes, systematics):
    """LightGBM on half of the rows, and 15 bins of equal signal from the rest, in pyhf."""
    half = len(processes["signal"].rows) // 2
    x, y = (
        np.vstack([own.rows[:half] for own in processes.values()]),
        np.repeat([k == "signal" for k in processes], half),
    )
    weights = np.repeat([own.expected for own in processes.values()], half).astype(float)
    weights /= np.where(y, weights[y].mean(), weights[~y].sum() / half)
    trees = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(x, y, weight=weights))
    edges = np.quantile(trees.predict(x[y]), np.linspace(0, 1, 16)[1:-1])

    def filled(own):
        bins = np.searchsorted(edges, trees.predict(own.rows[half:]))
        return np.bincount(bins, minlength=15) * own.expected / len(bins)

    samples = []
    for name, own in processes.items():
        yields = filled(own)
        errors = np.sqrt(yields * own.expected / half)
        modifiers = [{"name": "stat", "type": "staterror", "data": errors.tolist()}]
        modifiers += [{"name": "mu", "type": "normfactor", "data": None}] * (name == "signal")
        for k, varied in systematics.items():
            data = {"hi_data": filled(varied.up[name]).tolist(), "lo_data": filled(varied.down[name]).tolist()}
            modifiers.append({"name": k, "type": "histosys", "data": data})
        samples.append({"name": name, "data": yields.tolist(), "modifiers": modifiers})
    model = pyhf.Model({"channels": [{"name": "score", "samples": samples}]}, poi_name="mu")
    pyhf.set_backend("numpy", "minuit")
    fitted = pyhf.infer.mle.fit(model.expected_data(model.config.suggested_init()), model, return_uncertainties=True)
    return fitted[model.config.poi_index, 1]


def by_pyhf(result):
    """μ, Z and the limit."""
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-9))
    workspace = pyhf.Workspace(result.workspace())
    data = workspace.data(model := workspace.model())
    z = stats.norm.isf(pyhf.infer.hypotest(0, data, model, test_stat="q0"))
    around = result.limit() * np.array([0.97, 1, 1.03])
    limit = np.interp(-np.log(0.05), [-np.log(pyhf.infer.hypotest(mu, data, model)) for mu in around], around)
    return np.array([pyhf.infer.mle.fit(data, model)[model.config.poi_index], z, limit])


def covered(analysis, experiment, rng, toys):
    """(strength, level), for one draw of the nuisances and of the background."""
    shifts = dict(zip(experiment.nuisances, rng.normal(size=len(experiment.nuisances))))
    (expected, law), *_ = experiment.processes(**shifts).values()
    samples = [
        experiment.observe(0, rng, **shifts),
        *(law.draw(rng, 2 + rng.poisson(mu * expected))[2:] for mu in STRENGTHS),
    ]
    bins = np.split(analysis.bins_of(np.vstack(samples)), np.cumsum([len(own) for own in samples])[:-1])
    background, *signals = (np.bincount(own, minlength=len(analysis.binning)) for own in bins)
    results = (analysis.measure_counts(background + own, int(rng.integers(2**31)), toys=toys) for own in signals)
    return [result.test(mu) >= 1 - LEVELS for result, mu in zip(results, STRENGTHS)]


def show_coverage(name, found):
    counts = zip(LEVELS, np.mean(found, axis=0).T, *stats.binom.interval(0.99, len(found), LEVELS))
    parts = (
        f"{level:.0%} ({low / len(found):.1%} to {high / len(found):.1%}): " + " ".join(f"{own:.1%}" for own in shares)
        for level, shares, low, high in counts
    )
    print(f"{name:7} at μ = 0, 1, 3 covers", "; ".join(parts), flush=True)


def large(name, experiment, given, rng):
    processes, systematics = simulated(experiment, given.rows or 500_000, rng, given.signed)
    analysis, seconds = timed(lambda: ny.fit_analysis(processes, "signal", systematics, effort=given.effort))
    exact = experiment.least_error()
    print(f"{name:7} error {analysis.expected_error / exact:.3f} of the exact {exact:.3f}, in {seconds:.0f} s")
    if not given.signed:
        print(f"{name:7} LightGBM, 15 bins and pyhf: {error_by_hand(processes, systematics) / exact:.3f}")
    result = analysis.measure(experiment.observe(1.5, rng), toys=0)
    print(f"{name:7} pyhf's μ, Z and limit over ours:", by_pyhf(result) / [result.value, result.z, result.limit()])
    if given.experiments:
        show_coverage(name, [covered(analysis, experiment, rng, given.toys) for _ in range(given.experiments)])


def small(name, experiment, given, rng):
    """Here the simulation's noise is much of the error, so each experiment has a simulation of its own."""
    found, errors = [], []
    for k in range(given.experiments):
        processes, systematics = simulated(experiment, given.rows or 5000, rng, given.signed)
        simulation = Simulation.read(sides_of(processes, "signal"), systematics, Choices(group=False, counts=False), k)
        if not k % FILLS_OF_A_FIT:
            learned = Learned.of(simulation, effort=given.effort)
        found.append(covered(analysis := learned.filled(simulation), experiment, rng, given.toys))
        errors.append(analysis.expected_error)
    show_coverage(name, found)
    print(f"{name:7} error {np.mean(errors) / experiment.least_error():.2f} of the exact")


def many(name, experiment, given, rng):
    """The experiment's variations, over and over."""
    processes, some = simulated(experiment, given.rows or 100_000, rng)
    data = experiment.observe(1, rng)
    for count in (0, 5, 10, 20):
        systematics = {f"nuisance {k}": own for k, own in zip(range(count), [*some.values()] * count)}
        analysis, built = timed(lambda own=systematics: ny.fit_analysis(processes, "signal", own, effort=given.effort))
        measured = timed(lambda own=analysis: repr(own.measure(data)))[1]
        print(f"{name:7} {count:2} systematics: built in {built:.0f} s, measured in {measured:.1f} s", flush=True)


if __name__ == "__main__":
    problems, parts = DEVELOPMENT | SET_ASIDE, {part.__name__: part for part in (large, small, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--problems", nargs="+", choices=problems, default=list(problems))
    parser.add_argument("--rows", type=int, help="in each simulated sample")
    parser.add_argument("--signed", action="store_true")
    parser.add_argument("--experiments", type=int, default=1000)
    parser.add_argument("--toys", type=int)
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for problem in arguments.problems:
        cached = replace(
            problems[problem], processes=lru_cache(problems[problem].processes)
        )  # SciPy's laws are slow to make
        parts[arguments.part](problem, cached, arguments, np.random.default_rng(arguments.seed))
