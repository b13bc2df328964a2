"""Families, against the exact likelihood and against sbi.

python -m benchmarks.families ratios [--peer PYTHON]   the error of log r and the time; PYTHON has sbi installed
python -m benchmarks.families intervals [--grid 7]     coverage and width, in experiments drawn from the true laws
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from itertools import product
from pathlib import Path

import numpy as np
from scipy import optimize, stats

import neyman as ny
from benchmarks.problems.families import FAMILIES, simulate
from benchmarks.problems.known_ratios import errors
from benchmarks.timing import timed

PAIRS, ROWS_OF_A_PAIR = 100, 400
PLACES = (0.1, 0.3, 0.5, 0.7, 0.9)  # along each parameter's range
LEVELS = (0.68, 0.95)


def fitted(x, parameters, box):
    table = {f"x{j}": own for j, own in enumerate(x.T)} | dict(zip(box, parameters.T))
    return ny.fit_family(table, parameters=list(box))


def ratio_task(name, simulations):
    """The first half of the pairs lie anywhere, and the rest a tenth of the range apart. Rows come from both laws."""
    (law, box), rng = FAMILIES[name], np.random.default_rng(0)
    x, parameters = simulate(law, box, simulations, rng)
    low, high = np.transpose(list(box.values()))
    first, second = rng.uniform(0.02, 0.98, (2, PAIRS, len(box)))
    second[PAIRS // 2 :] = (first + np.where(first < 0.5, 0.1, -0.1))[PAIRS // 2 :]
    first, second = low + (high - low) * first, low + (high - low) * second
    pairs = [(law(*a), law(*b)) for a, b in zip(first, second)]
    rows = [np.concatenate([own.draw(rng, ROWS_OF_A_PAIR // 2) for own in pair]) for pair in pairs]
    return {
        "x": x,
        "parameters": parameters,
        "box": np.c_[low, high],
        "rows": np.concatenate(rows),
        "numerators": np.repeat(first, ROWS_OF_A_PAIR, axis=0),
        "denominators": np.repeat(second, ROWS_OF_A_PAIR, axis=0),
        "truth": np.concatenate([a.logpdf(own) - b.logpdf(own) for (a, b), own in zip(pairs, rows)]),
    }


def by_neyman(task, box):
    family, seconds = timed(lambda: fitted(task["x"], task["parameters"], box))
    ends = ([dict(zip(box, own)) for own in task[key][::ROWS_OF_A_PAIR]] for key in ("numerators", "denominators"))
    return np.concatenate(list(map(family.log_ratio, np.split(task["rows"], PAIRS), *ends))), seconds


def by_peer(task, python):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "task.npz"), Path(folder, "answer.npz")
        np.savez(paths[0], **task)
        subprocess.run(
            [python, "-P", Path(__file__).with_name("family_peer.py"), *paths], check=True, stdout=sys.stderr
        )
        with np.load(paths[1]) as answer:
            return answer["log_ratio"], float(answer["seconds"])


def ratios(name, options):
    task = ratio_task(name, options.simulations)
    answers = {"neyman": by_neyman(task, FAMILIES[name][1])}
    if options.peer:
        answers["sbi"] = by_peer(task, options.peer)
    for tool, (estimate, seconds) in answers.items():
        far, near = (errors(*own)[0] ** 0.5 for own in zip(np.split(estimate, 2), np.split(task["truth"], 2)))
        print(f"{name:10} {tool:7} RMS error: any pair {far:.4f}, near pairs {near:.4f}; {seconds:.1f} s", flush=True)


def exact_width(law, box, x, k, start, level):
    """Of the values at which the profile of −2 log L lies within the χ² quantile of its least. Starts from a scan."""
    bounds = np.array(list(box.values()), float)
    low, span, others = bounds[:, 0], np.ptp(bounds, axis=1), np.arange(len(box)) != k

    def cost(unit):
        return -2 * law(*(low + span * unit)).logpdf(x).sum()

    def least(unit, free):
        if not free.any():
            return cost(unit), unit
        axes, bounds = np.eye(len(box))[free], [(0, 1)] * free.sum()
        found = optimize.minimize(lambda own: cost(unit * ~free + own @ axes), unit[free], bounds=bounds, tol=1e-7)
        return found.fun, unit * ~free + found.x @ axes

    if len(box) == 1:
        scan = np.linspace(0, 1, 41)[:, None]
        costs = np.array([cost(own) for own in scan])
        start = scan[costs.argmin()]
    floor, best = least(start, np.ones(len(box), bool))
    limit = stats.chi2.ppf(level, 1)
    inside = [best[k], *(scan[costs < floor + limit, 0] if len(box) == 1 else ())]

    def excess(value):
        return np.sqrt(max(least(np.where(others, best, value), others)[0] - floor, 0)) - np.sqrt(limit)

    ends = [
        edge if excess(edge) < 0 else optimize.brentq(excess, inner, edge, xtol=1e-5)
        for inner, edge in ((min(inside), 0.0), (max(inside), 1.0))
    ]
    return span[k] * (ends[1] - ends[0])


def intervals(name, options):
    (law, box), rng = FAMILIES[name], np.random.default_rng(0)
    names, (low, high) = list(box), np.transpose(list(box.values()))
    if options.grid:
        points = np.array(list(product(*np.linspace(low, high, options.grid).T)))
        each = options.simulations // len(points)
        x, parameters = np.concatenate([law(*own).draw(rng, each) for own in points]), np.repeat(points, each, axis=0)
    else:
        x, parameters = simulate(law, box, options.simulations, rng)
    family = fitted(x, parameters, box)
    for rows in (10, 1000):
        covered, widths = np.zeros((len(PLACES), len(LEVELS))), np.zeros((len(PLACES), 2))
        for j, trial in product(range(len(PLACES)), range(options.experiments)):
            unit = np.array([PLACES[(j + 2 * k) % len(PLACES)] for k in range(len(box))])
            truth, k = low + (high - low) * unit, trial % len(box)  # the parameters take turns
            result = family.measure(data := law(*truth).draw(rng, rows))
            # An interval holds every value whose p-value is above 1 − level, so it covers at least this often.
            covered[j] += result.pvalue({names[k]: truth[k]}) > 1 - np.array(LEVELS)
            if trial < options.widths:
                widths[j] += np.ptp(result.interval(0.68, names[k])), exact_width(law, box, data, k, unit, 0.68)
        shares = covered.T / options.experiments
        for level, own in zip(LEVELS, shares):
            bounds = np.divide(stats.binom.interval(0.99, options.experiments, level), options.experiments)
            print(f"{name:10} {rows:5} rows, {level:.0%}: covers {own.mean():.3f}", own.round(3), "of", bounds.round(3))
        ratio = np.divide(*widths.T)
        print(f"{name:10} {rows:5} rows: width over the exact {ratio.mean():.3f}", ratio.round(3), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["ratios", "intervals"])
    parser.add_argument("--families", nargs="+", choices=list(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--simulations", type=int, default=100_000)
    parser.add_argument("--peer")
    parser.add_argument("--grid", type=int, help="values of each parameter; by default they are scattered")
    parser.add_argument("--experiments", type=int, default=120, help="at each of five places")
    parser.add_argument("--widths", type=int, default=12, help="of those, whose width is compared with the exact one")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ny.NeymanWarning)
    for name in options.families:
        {"ratios": ratios, "intervals": intervals}[options.job](name, options)
