"""AUC on public data, and scoring speed, beside LightGBM with 300 trees. Each third of the rows is held out in turn."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

import neyman as ny
from benchmarks.timing import fastest, public_data, timed

magic = np.loadtxt(public_data() / "magic/magic04.data", delimiter=",", converters={10: lambda label: label == "g"})
higgs = np.concatenate([np.loadtxt(public_data() / f"higgs_uci_subset/binary.{part}") for part in ("train", "test")])


def compare(name, x, y, first):
    held = np.arange(len(y)) % 3 == first
    model, seconds = timed(lambda: ny.fit(x[~held & ~y], x[~held & y]))
    peer = LGBMClassifier(n_estimators=300, learning_rate=0.03, verbose=-1).fit(x[~held], y[~held])
    ours, theirs = (roc_auc_score(y[held], s) for s in (model.log_ratio(x[held]), peer.predict_proba(x[held])[:, 1]))
    many = np.resize(x, (100_000, x.shape[1]))
    times = fastest(lambda: model.log_ratio(many), lambda: peer.predict_proba(many), repeats=3)
    print(
        f"{name}, rows {first}, {first + 3}, ... held out: AUC {ours:.4f} in {seconds:.1f} s, LightGBM {theirs:.4f}; "
        f"scoring {len(many) / times[0]:,.0f} rows/s, {times[1] / times[0]:.1f}× LightGBM's"
    )


for name, x, y in (("MAGIC", magic[:, :10], magic[:, 10] > 0), ("HIGGS", higgs[:, 1:], higgs[:, 0] > 0)):
    for first in range(3):
        compare(name, x, y, first)
