"""Each tool takes a frame and its classes, and returns a function from rows to each class's log-density."""

from functools import partial

import numpy as np
import pandas as pd

import neyman as ny


def _without_prior(log_posterior, labels):
    return lambda x: log_posterior(x) - np.log(np.bincount(labels))


def _as_columns(raw):
    return raw if raw.ndim == 2 else np.c_[np.zeros(len(raw)), raw]


def _categorical(x):
    """Text as pandas categories, with the codes of these rows."""
    kinds = {name: pd.CategoricalDtype(sorted(x[name].dropna().unique())) for name in x if x[name].dtype == object}
    return lambda rows: rows.assign(
        **{name: pd.Categorical.from_codes(k.categories.get_indexer(rows[name]), dtype=k) for name, k in kinds.items()}
    )


def catboost(x, labels):
    from catboost import CatBoostClassifier

    gaps = {name: "" for name in x if x[name].dtype == object}
    model = CatBoostClassifier(cat_features=list(gaps), verbose=False, allow_writing_files=False)
    model.fit(x.fillna(gaps), labels)
    return _without_prior(lambda rows: _as_columns(model.predict(rows.fillna(gaps), "RawFormulaVal")), labels)


def lightgbm(x, labels):
    """At the rate 0.05, stopped early on a fifth."""
    import lightgbm as lgb

    coded, cut, classes = _categorical(x), len(labels) // 5, labels.max() + 1
    settings = {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    rows, stop = coded(x), [lgb.early_stopping(50, verbose=False)]
    data = lgb.Dataset(rows[cut:], labels[cut:])
    watched = [data.create_valid(rows[:cut], labels[:cut])]
    booster = lgb.train(settings | {"learning_rate": 0.05, "verbose": -1}, data, 2000, watched, callbacks=stop)
    return _without_prior(lambda new: _as_columns(booster.predict(coded(new), raw_score=True)), labels)


def random_trees(x, labels):
    """300 extremely randomised trees on half the features, calibrated out of bag."""
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.linear_model import LogisticRegression

    coded, trees = _categorical(x), 300

    def numbers(rows):
        return coded(rows).apply(lambda own: own.cat.codes if own.dtype == "category" else own).to_numpy(np.float32)

    forest = ExtraTreesClassifier(trees, max_features=0.5, bootstrap=True, oob_score=True, n_jobs=-1, random_state=0)
    votes = forest.fit(numbers(x), labels).oob_decision_function_
    calibration = LogisticRegression(max_iter=1000).fit(np.log(votes + 1 / trees), labels)

    def log_posterior(rows):
        return _as_columns(calibration.decision_function(np.log(forest.predict_proba(numbers(rows)) + 1 / trees)))

    return _without_prior(log_posterior, labels)


def ours(x, labels, effort):
    if labels.max() == 1:
        model = ny.fit(x[labels == 0], x[labels == 1], effort=effort)
    else:
        model = ny.fit_many({str(k): x[labels == k] for k in range(labels.max() + 1)}, effort=effort)

    def score(rows):
        return _as_columns(model.log_ratio(rows)) if labels.max() == 1 else model.log_densities(rows)

    score.megabytes = len(model.graph) / 1e6
    return score


OURS = {effort: partial(ours, effort=effort) for effort in ("quick", "normal", "best")}
PEERS = {tool.__name__: tool for tool in (catboost, lightgbm, random_trees)}
