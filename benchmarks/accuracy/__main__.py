"""Mean squared error of log r, and time to fit, beside the peers. Run: python -m benchmarks.accuracy"""

import argparse
import json
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.accuracy.tools import OURS, PEERS, SMALL_SAMPLE_PEERS
from benchmarks.problems.known_ratios import CHASM, NULL, PROBLEMS, errors
from benchmarks.problems.more_ratios import DEVELOPMENT, SET_ASIDE
from benchmarks.timing import timed

SUITES = {
    "reference": PROBLEMS,
    "development": DEVELOPMENT,
    "aside": SET_ASIDE,
    "special": {"NULL": NULL, "CHASM": CHASM},
}
TOOLS = OURS | PEERS | SMALL_SAMPLE_PEERS


def measure(problem, rows, seed, tool):
    rng = np.random.default_rng([seed, rows])
    (x0, _), (x1, _), *fresh = (problem.sample(h, n, rng) for n in (rows, 10_000) for h in (0, 1))
    x, truth = map(np.concatenate, zip(*fresh))
    estimate, seconds = timed(lambda: TOOLS[tool](x0, x1, seed))
    result = {"error": errors(estimate(x), truth)[0], "seconds": seconds}
    if tool == "normal":
        misses = np.abs(estimate(x) - truth) / estimate.__self__.log_ratio_error(x)
        result |= {"within 1": np.mean(misses < 1), "within 2": np.mean(misses < 2)}
    return result


def report(results):
    for (rows, suite), part in results.groupby(["rows", "suite"], sort=False):
        error, seconds = (part.pivot_table(name, "problem", "tool", sort=False) for name in ("error", "seconds"))
        peers = error.columns.difference(list(OURS))
        if len(peers):
            error["best peer"] = error[peers].min(axis=1)
        error.loc["geometric mean"], error.loc["seconds"] = error.apply(gmean), seconds.apply(gmean)
        if len(peers) and "normal" in error:
            error["normal / best peer"] = error["normal"] / error["best peer"]
        if "normal" in error:
            error = error.join(part.groupby("problem")[["within 1", "within 2"]].mean())
        print(f"\n{suite}, {rows:,} rows a class\n{error.to_string(float_format='{:.3g}'.format, na_rep='')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 20_000])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--log", type=Path, help="a file of results, to add to and to resume from")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    results = (
        list(map(json.loads, options.log.read_text().splitlines())) if options.log and options.log.exists() else []
    )
    cases = [
        {"rows": rows, "suite": suite, "problem": name, "seed": seed, "tool": tool}
        for seed in range(options.seeds)
        for rows in options.rows
        for suite in options.suites
        for name in SUITES[suite]
        for tool in options.tools
        if rows <= 2000 or tool not in SMALL_SAMPLE_PEERS
    ]
    for case in cases:
        if not any(case.items() <= result.items() for result in results):
            problem = SUITES[case["suite"]][case["problem"]]
            results.append(case | measure(problem, case["rows"], case["seed"], case["tool"]))
            print(results[-1], file=sys.stderr)
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps(results[-1]), file=log)
    report(pd.DataFrame(results))


main()
