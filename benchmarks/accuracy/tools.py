"""Each tool takes two samples and a seed, and returns its estimate of log r as a function."""

from importlib.util import find_spec

import numpy as np
from scipy import special

import neyman as ny


def _joined(x0, x1, seed):
    order = np.random.default_rng(seed).permutation(len(x0) + len(x1))
    return np.r_[x0, x1][order], np.r_[np.zeros(len(x0), int), np.ones(len(x1), int)][order]


def _logit(classifier):
    return lambda x: special.logit(np.clip(classifier.predict_proba(x)[:, 1].astype(float), 1e-6, 1 - 1e-6))


def _scaled(classifier, x0, x1, seed):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return _logit(make_pipeline(StandardScaler(), classifier).fit(*_joined(x0, x1, seed)))


def qda(x0, x1, seed):
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    return _scaled(QuadraticDiscriminantAnalysis(tol=1e-12), x0, x1, seed)


def mlp_default(x0, x1, seed):
    from sklearn.neural_network import MLPClassifier

    return _scaled(MLPClassifier(random_state=seed), x0, x1, seed)


def mlp_stopped(x0, x1, seed):
    from sklearn.neural_network import MLPClassifier

    return _scaled(MLPClassifier((64, 64), early_stopping=True, random_state=seed), x0, x1, seed)


def histogram_boosting(x0, x1, seed):
    from sklearn.ensemble import HistGradientBoostingClassifier

    return _logit(HistGradientBoostingClassifier(early_stopping=True, random_state=seed).fit(*_joined(x0, x1, seed)))


def lightgbm(x0, x1, seed):
    import lightgbm as lgb

    x, y = _joined(x0, x1, seed)
    cut = len(y) // 5
    settings = {"objective": "binary", "num_leaves": 8, "learning_rate": 0.05, "verbose": -1, "seed": seed}
    watched, stop = [lgb.Dataset(x[:cut], y[:cut])], [lgb.early_stopping(50, verbose=False)]
    booster = lgb.train(settings, lgb.Dataset(x[cut:], y[cut:]), 2000, watched, callbacks=stop)
    return lambda new: booster.predict(new, raw_score=True)


def hep_ml(x0, x1, seed):
    from hep_ml.reweight import GBReweighter

    reweighter = GBReweighter(gb_args={"random_state": seed}).fit(x0, x1)
    mean = reweighter.predict_weights(x0).mean()
    return lambda x: np.log(reweighter.predict_weights(x) / mean)


def densratio(x0, x1, seed):
    """At most 2,000 rows a class and a 5 × 3 grid, since its search is slow."""
    import densratio as package

    np.random.seed(seed)  # noqa: NPY002  (its only source of randomness)
    centre, scale = x0.mean(axis=0), x0.std(axis=0)
    sample1, sample0 = ((x[:2000] - centre) / scale for x in (x1, x0))
    widths = list(np.sqrt(x0.shape[1]) * np.geomspace(0.15, 2.4, 5))
    fitted = package.densratio(sample1, sample0, sigma_range=widths, lambda_range=[0.001, 0.03, 1], verbose=False)
    return lambda x: np.log(np.maximum(fitted.compute_density_ratio((x - centre) / scale), 1e-6))


def realmlp(x0, x1, seed):
    from pytabkit import RealMLP_TD_Classifier

    settings = {"use_ls": False, "val_metric_name": "cross_entropy", "verbosity": 0, "random_state": seed}
    return _logit(RealMLP_TD_Classifier(**settings).fit(*_joined(x0, x1, seed)))


def tabm(x0, x1, seed):
    from pytabkit import TabM_D_Classifier

    settings = {"val_metric_name": "cross_entropy", "verbosity": 0, "random_state": seed}
    return _logit(TabM_D_Classifier(**settings).fit(*_joined(x0, x1, seed)))


def _ours(effort):
    return lambda x0, x1, seed: ny.fit(x0, x1, effort=effort, seed=seed).log_ratio


OURS = {effort: _ours(effort) for effort in ("quick", "normal", "best")}
PEERS = {f.__name__: f for f in (qda, mlp_default, mlp_stopped, histogram_boosting, lightgbm, hep_ml, densratio)}
SMALL_SAMPLE_PEERS = {"realmlp": realmlp, "tabm": tabm} if find_spec("pytabkit") else {}  # minutes a fit at 20,000
