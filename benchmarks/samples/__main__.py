"""Every procedure against every kind of sample: its errors under the null, and its power under an alternative."""

import argparse
import warnings

import numpy as np

from benchmarks.samples.kinds import KINDS
from benchmarks.samples.procedures import PROCEDURES, most_errors, trials


def cell(procedure, kind, repeats):
    null, power = trials(procedure.null, kind, repeats), trials(procedure.power, kind, repeats)
    answered = np.count_nonzero(~np.isnan(null))
    if not answered:
        return "refuses"
    over = procedure.has_level and np.nansum(null) > most_errors(answered)
    refusals = f" ({repeats - answered} refused)" if answered < repeats else ""
    return f"{np.nanmean(null):.3f}{'!' * bool(over)} / {np.nan_to_num(power).mean():.2f}{refusals}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=300, help="for a level or a test's power")
    parser.add_argument("--fits", type=int, default=10, help="for a learned ratio")
    parser.add_argument("--procedures", nargs="+", choices=PROCEDURES, default=list(PROCEDURES))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chosen = [PROCEDURES[name] for name in options.procedures]
    print("Each cell is null / power. A level past its binomial bound is marked with !.\n")
    print("| Sample |", " | ".join(f"`{name}`" for name in options.procedures), "|\n|---|" + "---|" * len(chosen))
    for name in options.kinds:
        cells = (cell(own, KINDS[name], options.repeats if own.has_level else options.fits) for own in chosen)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
