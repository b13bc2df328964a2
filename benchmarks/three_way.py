"""What the additive model's products of three axes gain, on interactions of other forms and on real tables.

No made-up ratio here is a product of three bounded odd functions, which is the term's own form. The real tables need
NEYMAN_DATA. Each figure is the mean change in the default stack's error, over paired fits, and its standard error.
"""

import argparse
import os
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import special

import neyman as ny

# Log-ratios of twelve normal columns.
FORMS = {
    "three cuts at once": lambda z: 2.5 * ((z[:, 0] > 0) & (z[:, 1] > -0.3) & (z[:, 2] < 0.4)),
    "a correlation in one regime": lambda z: np.clip(z[:, 0] * z[:, 1], -3, 3) * (z[:, 2] > 0.5),
    "a triple product of momenta": lambda z: np.tanh(np.linalg.det(z[:, :9].reshape(-1, 3, 3)) / 2),
    "a ratio x·y/z": lambda z: np.tanh(z[:, 0] * z[:, 1] / np.exp(z[:, 2])),
    "a ball": lambda z: 3 * np.exp(-np.square(z[:, :3] - 0.6).sum(axis=1) / 1.5),
    "a wave along three": lambda z: 1.2 * np.sin(1.3 * (z[:, 0] + z[:, 1] - z[:, 2])),
    "a helix": lambda z: 1.2 * np.cos(np.arctan2(z[:, 0], z[:, 1]) - 2 * z[:, 2]),
    "the median of three": lambda z: 1.5 * np.median(z[:, :3], axis=1),
    "a switch between two columns": lambda z: np.where(z[:, 0] > 0, z[:, 1], -z[:, 2]),
    "a table of three factors": lambda z: TABLE[tuple(np.digitize(z[:, :3], [-0.43, 0.43]).T)],
    "no interaction": lambda z: np.tanh(z[:, :4]).sum(axis=1) / 2,
}
TABLE = np.random.default_rng(0).normal(size=(3, 3, 3))


def made_up(form, rows, rng):
    """The samples, and a function that gives a model's squared error."""
    z, fresh = rng.normal(size=(rows, 12)), rng.normal(size=(10_000, 12))
    centre, noise = form(fresh).mean(), rng.logistic(size=rows)
    y, odds = noise < form(z) - centre, special.logit(special.expit(form(fresh) - centre).mean())
    return z[~y], z[y], lambda model: np.mean((model.log_ratio(fresh) - (form(fresh) - centre - odds)) ** 2)


def real(x, y, rows, rng):
    """The same, with the cross-entropy on the other rows."""
    used, rest = np.split(rng.permutation(len(y)), [min(rows, len(y) * 2 // 3)])

    def loss(model):
        scores = model.log_ratio(x[rest])
        return (np.logaddexp(0, scores[~y[rest]]).mean() + np.logaddexp(0, -scores[y[rest]]).mean()) / 2

    return x[used][~y[used]], x[used][y[used]], loss


def tables(folder):
    magic = np.loadtxt(folder / "magic/magic04.data", str, delimiter=",")
    higgs = np.loadtxt(folder / "higgs_uci_subset/binary.train")
    return {"MAGIC": (magic[:, :-1].astype(float), magic[:, -1] == "g"), "HIGGS": (higgs[:, 1:], higgs[:, 0] > 0)}


def change(h0, h1, error):
    """The log of the error with the term, over that without."""
    with mock.patch("neyman.learners.additive.search.triple_candidates", return_value=()):
        without = error(ny.fit(h0, h1, group=False))
    return np.log(error(ny.fit(h0, h1, group=False)) / without)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[2000, 20_000], help="in both classes")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    problems = {name: (made_up, form) for name, form in FORMS.items()}
    if folder := os.environ.get("NEYMAN_DATA"):
        problems |= {name: (real, *table) for name, table in tables(Path(folder)).items()}
    for rows in options.rows:
        found = []
        for name, (draw, *problem) in problems.items():
            found.append([change(*draw(*problem, rows, np.random.default_rng(seed))) for seed in range(options.seeds)])
            print(f"{rows:>7,} {name:30} {np.expm1(np.mean(found[-1])):+.1%}", flush=True)
        forms = np.array(found[: len(FORMS)])
        error = np.sqrt(forms.var(axis=1, ddof=1).sum() / options.seeds) / len(forms)
        print(f"{rows:>7,} {'all made-up forms':30} {np.expm1(forms.mean()):+.1%} ± {error:.1%}")


if __name__ == "__main__":
    main()
