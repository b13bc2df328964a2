"""Reweighting and decorrelation on held-out rows, beside hep_ml."""

import argparse
import warnings

import numpy as np
import pandas as pd
from hep_ml import gradientboosting, losses, reweight, uboost
from scipy.stats import gmean
from sklearn.tree import DecisionTreeClassifier

import neyman as ny
from benchmarks.problems.known_ratios import PROBLEMS
from benchmarks.timing import public_data, timed
from neyman.stats.closure import mismatch
from neyman.stats.sculpting import cut_at_efficiency, sculpting

TUNED = {
    "n_estimators": 200,
    "learning_rate": 0.1,
    "max_depth": 3,
    "min_samples_leaf": 400,
    "gb_args": {"subsample": 0.4},
}


def known_ratios(rows=20_000):
    def theirs(source, target, **settings):
        fitted = reweight.GBReweighter(**settings).fit(source, target)
        return lambda x: fitted.predict_weights(x)

    def ours(source, target):
        model = ny.reweight(source, target).model
        return lambda x: ny.apply_weights(model, x)

    tools, results = {"neyman": ours, "default": theirs, "tuned": lambda *samples: theirs(*samples, **TUNED)}, []
    for seed, problem in enumerate(PROBLEMS.values()):
        rng = np.random.default_rng(seed)
        (source, _), (target, _), (fresh, truth) = (problem.sample(h, rows, rng) for h in (0, 1, 0))
        fits = [timed(lambda tool=tool, source=source, target=target: tool(source, target)) for tool in tools.values()]
        results.append([(np.mean((np.log(w(fresh) / w(source).mean()) - truth) ** 2), seconds) for w, seconds in fits])
    for name, (error, seconds) in zip(tools, gmean(results)):
        print(f"known ratios, {name}: mean squared error of log weight {error:.4f}, {seconds:.1f} s")


def zjets():
    """The last column leaves out where NLO is not positive as a target, or where LO has no rows."""
    lo, nlo = (ny.read(public_data() / f"zjets/{name}.parquet") for name in ("lo", "nlo"))
    for title, source, target in (("LO to NLO", lo, nlo), ("NLO to LO", nlo, lo)):
        result = ny.reweight(source, target, "weight", "weight")
        print(
            title,
            f"effective size {result.effective_size:,.0f}; χ²/ndf before, after, and after where it can close",
        )
        inside = [
            (side["partons"] != 1) | (side["z_pt"] > lo["z_pt"][lo["partons"] == 1].min()) for side in (source, target)
        ]
        if target is nlo:
            inside = [
                rows & ((side["partons"] < 2) | (side["z_pt"] < 12)) for rows, side in zip(inside, (source, target))
            ]
        for name, before in result.closure["before"].items():
            there = mismatch(
                source[name][inside[0]], result.weights[inside[0]], target[name][inside[1]], target["weight"][inside[1]]
            )
            figures = before["chi2"], result.closure["after"][name]["chi2"], there["chi2"]
            print(f"  {name:11}", *(f"{chi2:7.2f}" for chi2 in figures), f"(p = {there['pvalue']:.2g})")


def four_leptons():
    sides = [
        pd.DataFrame(dict(ny.read(public_data() / f"cms_h4l/{name}*.root").columns)).drop(columns=["run", "Weight"])
        for name in ("ZZ", "SMHiggs")
    ]
    held, training = [side[::3] for side in sides], [side.drop(side.index[::3]) for side in sides]
    x, y = pd.concat(training, ignore_index=True), np.repeat([0, 1], [len(side) for side in training])
    features, mass = [name for name in x if name != "Higgs_mass"], ["Higgs_mass"]

    def ours(learner, **options):
        return lambda: ny.fit(*training, learner=learner, **options).log_ratio

    def theirs(classifier):
        return lambda: (lambda fitted: lambda rows: fitted.predict_proba(rows)[:, 1])(classifier.fit(x, y))

    def flatness_boosting(strength):
        loss = losses.BinFlatnessLossFunction(mass, uniform_label=0, n_bins=20, fl_coefficient=strength)
        return gradientboosting.UGradientBoostingClassifier(
            loss, n_estimators=100, max_depth=4, subsample=0.6, train_features=features
        )

    def knn_boosting(strength):
        loss = losses.KnnFlatnessLossFunction(mass, uniform_label=0, fl_coefficient=strength)
        return gradientboosting.UGradientBoostingClassifier(
            loss, n_estimators=100, max_depth=4, subsample=0.6, train_features=features
        )

    tools = {
        "not decorrelated": ours(None, exclude=mass),
        "quantile": ours(ny.Decorrelated(mass)),
        **{f"quantile, flatness {f}": ours(ny.Decorrelated(mass, flatness=f)) for f in (0.02, 0.16, 0.4)},
        "adversarial": ours(ny.Decorrelated(mass, method="adversarial")),
        **{f"bin flatness boosting {s}": theirs(flatness_boosting(s)) for s in (10, 100)},
        **{f"knn flatness boosting {s}": theirs(knn_boosting(s)) for s in (10, 100)},
        "uBoost": theirs(
            uboost.uBoostClassifier(
                mass, 0, train_features=features, efficiency_steps=7, base_estimator=DecisionTreeClassifier(max_depth=4)
            )
        ),
    }
    for name, tool in tools.items():
        scorer, seconds = timed(tool)
        scores0, scores1 = map(scorer, held)
        passed = scores0 > cut_at_efficiency(scores1, np.ones(len(scores1)))
        divergence, floor = sculpting(held[0]["Higgs_mass"].to_numpy(), np.ones(len(passed)), passed)
        print(
            f"{name:27} divergence {divergence:.4f} (floor {floor:.4f}),",
            f"rejection {1 / passed.mean():.1f}, {seconds:.1f} s",
            flush=True,
        )


parts = {part.__name__: part for part in (known_ratios, zjets, four_leptons)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
warnings.simplefilter("ignore")
for part in parser.parse_args().parts:
    parts[part]()
