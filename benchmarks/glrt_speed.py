"""The GLRT beside hyppo's MMD and a loop of PyTorch fits, and at a large size. Needs hyppo and torch."""

import resource
import warnings

import numpy as np

import neyman as ny
from benchmarks.timing import fastest, timed

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)

for rows in (20_000, 200_000):
    _, seconds = timed(lambda rows=rows: ny.glrt(rng.normal(size=(rows, 10)), rng.normal(size=(rows // 10, 10))).pvalue)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{rows:,} + {rows // 10:,} rows by 10: {seconds:.1f} s, peak {peak:.2f} GB")


def beside_hyppo():
    from hyppo.ksample import MMD

    reference, sample = rng.normal(size=(2, 1000, 10))
    MMD().test(reference[:50], sample[:50], reps=5, auto=False)  # its compilation is not counted
    (ours,), theirs = (
        fastest(lambda: ny.glrt(reference, sample)),
        timed(lambda: MMD().test(reference, sample, reps=999, auto=False))[1],
    )
    print(f"1,000 + 1,000 rows, 999 permutations: {ours:.2f} s, hyppo {theirs:.0f} s: {theirs / ours:.0f}×")


def beside_torch(steps=200):
    import torch

    reference, sample = rng.normal(size=(100, 10)), rng.normal(size=(20, 10))
    x = torch.tensor(np.r_[reference, sample], dtype=torch.float32)

    def refit():
        order = torch.randperm(120)
        network = torch.nn.Sequential(torch.nn.Linear(10, 20), torch.nn.ReLU(), torch.nn.Linear(20, 1))
        optimizer, rows = torch.optim.Adam(network.parameters(), 0.01, fused=True), x[order]
        signs, weights = (
            torch.where(torch.arange(120) < 100, 1.0, -1.0),
            torch.where(torch.arange(120) < 100, 0.01, 0.05),
        )
        for _ in range(steps):
            optimizer.zero_grad()
            (torch.nn.functional.softplus(signs * network(rows)[:, 0]) @ weights).backward()
            optimizer.step()

    learner = ny.Network((20,), activation="relu", epochs=steps)
    cold, warm = (timed(lambda: ny.glrt(reference, sample, learner=learner))[1] for _ in range(2))
    theirs = timed(lambda: [refit() for _ in range(1000)])[1]
    print(f"Authors' form, 999 refits: {warm:.2f} s ({cold:.1f} s cold), PyTorch {theirs:.0f} s: {theirs / warm:.0f}×")


beside_torch()
beside_hyppo()
