"""Time and peak memory of the commands on files that are larger than the memory allowed. Needs 6 GB of disk."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot

import neyman as ny
from benchmarks.timing import neyman_command

COLUMNS, ROWS_IN_A_FILE, FILES = [f"c{k}" for k in range(30)], 1_000_000, 20


def log_ratio(x):
    """Symmetric about 0, so that labels drawn with these log-odds are equally common."""
    return 0.5 * x[:, 0] + np.tanh(x[:, 1] * x[:, 2]) + np.sin(2 * x[:, 3] + x[:, 4] - x[:, 5]) + np.sign(x[:, 6]) / 2


def write(path, rng):
    x = rng.normal(size=(len(COLUMNS), ROWS_IN_A_FILE))
    columns = dict(zip(COLUMNS, x)) | {"label": (rng.logistic(size=ROWS_IN_A_FILE) < log_ratio(x.T)).astype(np.int8)}
    if path.suffix == ".parquet":
        pq.write_table(pa.table(columns), path, use_dictionary=False)
        return
    with uproot.recreate(path, compression=None) as file:
        tree = file.mktree("events", {name: column.dtype for name, column in columns.items()})
        for start in range(0, ROWS_IN_A_FILE, 50_000):
            tree.extend({name: column[start : start + 50_000] for name, column in columns.items()})


def measure(job, *arguments):
    _, seconds, peak = neyman_command(*arguments)
    print(f"{job}: {seconds:.0f} s, peak {peak:.2f} GB", flush=True)


def main(folder, suffix):
    files = [folder / f"{k:02}.{suffix}" for k in range(FILES)]
    for seed, path in enumerate(files):
        if not path.exists():
            write(path, np.random.default_rng(seed))
    fresh, model = np.random.default_rng(FILES).normal(size=(200_000, len(COLUMNS))), folder / "model.onnx"
    for millions, source in ((1, files[0]), (FILES, folder / f"[0-9][0-9].{suffix}")):
        measure(f"fit, {millions} million rows", "fit", source, "--label", "label", "-o", model)
        print(f"  squared error of log r: {np.mean((ny.load(model).log_ratio(fresh) - log_ratio(fresh)) ** 2):.4f}")
    for millions in (5, 50):
        paths = (files * 3)[:millions]
        measure(f"score, {millions} million rows", "score", model, *paths, "-o", folder / "scores.parquet")
    every = folder / f"[0-9][0-9].{suffix}"
    measure(f"reweight, {FILES} million rows", "reweight", model, every, "-o", folder / "weights.root")
    ny.fit_detector(dict(zip(COLUMNS[:5], fresh[:20_000].T)), false_alarm_period=1e6).save(folder / "detector.onnx")
    for millions, source in ((1, files[0]), (10, folder / f"0[0-9].{suffix}")):
        measure(f"watch, {millions} million rows", "watch", folder / "detector.onnx", source)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=["parquet", "root"], default="parquet")
    parser.add_argument("--folder", type=Path, help="where to keep the files, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.folder or Path(scratch), options.format)
