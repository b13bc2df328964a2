"""Balanced log loss and time on real tables, beside CatBoost, LightGBM and randomised trees."""

import argparse
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.problems.real_tables import SUITES, balanced_log_loss, split
from benchmarks.tables.tools import OURS, PEERS
from benchmarks.timing import timed

TOOLS = OURS | PEERS
ROWS_TO_SCORE = 20_000


def measure(table, third, tool):
    """The seconds are those of a fit and its scoring."""
    x, labels, new, truth = split(table, third)
    score, fitting = timed(lambda: TOOLS[tool](x, labels))
    scores, scoring = timed(lambda: score(new))
    many = new.iloc[np.arange(ROWS_TO_SCORE) % len(new)]
    return {
        "loss": balanced_log_loss(scores, truth),
        "seconds": fitting + scoring,
        "scoring": min(timed(lambda: score(many))[1] for _ in range(2)),
        "megabytes": getattr(score, "megabytes", 0),
    }


def report(results):
    for suite, part in results.groupby("suite", sort=False):
        loss, seconds, scoring = (
            part.pivot_table(name, "table", "tool", gmean, sort=False) for name in ("loss", "seconds", "scoring")
        )
        best = loss[loss.columns.intersection(list(PEERS))].idxmin(axis=1)
        shown = loss.div([loss.at[place] for place in best.items()], axis=0).join(seconds.add_suffix(" s"))
        for tool in loss.columns.intersection(list(OURS)):
            shown[f"{tool} scoring"] = [scoring.at[place] for place in best.items()] / scoring[tool]
        shown.loc["geometric mean"], shown.loc["largest"] = shown.apply(gmean), shown.max()
        print(f"\n{suite}: loss over the best peer's; seconds; and speed of scoring over that peer's")
        print(shown.to_string(float_format="{:.3f}".format), f"\nLargest file: {part['megabytes'].max():.1f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=["quick", "normal", *PEERS])
    parser.add_argument("--splits", type=int, choices=(1, 2, 3), default=3)
    parser.add_argument("--log", type=Path, help="a file of results, to add to and to resume from")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    known = list(map(json.loads, options.log.read_text().splitlines())) if options.log and options.log.exists() else []
    cases = [
        {"suite": suite, "table": table, "third": third, "tool": tool}
        for third in range(options.splits)
        for suite in options.suites
        for table in SUITES[suite]
        for tool in options.tools
    ]
    results, warm = [], set()
    for case in cases:
        if not (result := next((own for own in known if case.items() <= own.items()), None)):
            if case["tool"] not in warm:  # imports and compiling are timed in benchmarks.speed
                warm.add(case["tool"])
                TOOLS[case["tool"]](*split("cards")[:2])
            result = case | measure(case["table"], case["third"], case["tool"])
            print(result, file=sys.stderr)
            if options.log:
                with options.log.open("a") as log:
                    print(json.dumps(result), file=log)
        results.append(result)
    report(pd.DataFrame(results))


main()
