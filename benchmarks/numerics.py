"""Our k-means and ICA beside scikit-learn's: the time of a call at the sizes that fits use, and that of the import."""

import subprocess
import sys
import time
import timeit
import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import fastica
from threadpoolctl import threadpool_limits

from neyman.numerics.ica import independent_directions
from neyman.numerics.kmeans import cluster

# Rows, columns, clusters and steps: a mixture's start, a kernel's landmarks, and the GLRT's clusters.
CLUSTERINGS = [(1000, 5, 4, 6), (4000, 8, 12, 6), (4000, 16, 128, 2), (2000, 10, 40, 4)]


def milliseconds(call):
    return 1e3 * min(timeit.repeat(call, number=1, repeat=7, timer=time.process_time))


def import_seconds(modules):
    code = (
        f"import time, numpy, scipy.special; t = time.process_time(); import {modules}; print(time.process_time() - t)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def clustering(rows, columns, count, steps, rng):
    x, weights = rng.standard_t(5, (rows, columns)).astype(np.float32), np.ones(rows)
    by_column, theirs = np.ascontiguousarray(x.T), KMeans(count, n_init=1, max_iter=steps)
    return lambda: cluster(by_column, weights, count, rng, steps), lambda: theirs.fit(x, sample_weight=weights)


def unmixing(rows, columns, rng):
    white = rng.laplace(0, 0.5**0.5, (rows, columns)) @ np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    white, start = white.astype(np.float32), np.eye(columns, dtype=np.float32)
    return lambda: independent_directions(white), lambda: fastica(
        white, whiten=False, w_init=start, max_iter=30, tol=1e-5
    )


def main():
    rng = np.random.default_rng(0)
    warnings.simplefilter("ignore")
    jobs = {f"k-means, {own[0]:,} × {own[1]} into {own[2]}": clustering(*own, rng) for own in CLUSTERINGS}
    jobs |= {f"ICA, {rows:,} × {columns}": unmixing(rows, columns, rng) for rows, columns in ((2000, 8), (12_000, 20))}
    with threadpool_limits(1):
        for name, calls in jobs.items():
            print("{:32} ours {:6.2f} ms, scikit-learn {:6.2f} ms".format(name, *map(milliseconds, calls)))
    for modules in ("sklearn.cluster", "sklearn.decomposition"):
        print(f"import {modules:25} {import_seconds(modules):.2f} s")


if __name__ == "__main__":
    main()
