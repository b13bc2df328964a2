"""The CUSUM experiment of Moustakides and Basioti: delay against false-alarm period, learned and exact.

Before the change the rows are independent N(0, 1). After it, each has the mean sign(x)·√|x| of the one before.
"""

from pathlib import Path

import numpy as np

import neyman as ny
from neyman.monitoring.rule.run_lengths import simulate
from neyman.monitoring.rule.statistic import Statistic
from neyman.report import plots

rng = np.random.default_rng(0)


def mean_after(previous):
    return np.sign(previous) * np.sqrt(np.abs(previous))


def changed(runs, rows):
    x = rng.normal(size=(runs, rows))
    for t in range(1, rows):
        x[:, t] += mean_after(x[:, t - 1])
    return x


def exact(x):
    mean = mean_after(x[:-1])
    return mean * x[1:] - mean**2 / 2


def curve(increments_of):
    def runs(streams):
        increments = [increments_of(stream[:, None]) for stream in streams]
        cusum = Statistic.of_increments(["after"], np.zeros(1))
        return simulate(cusum, lambda run, *_: (increments[run], 0), len(increments[0]), len(streams), seed=0)

    false_alarms, detections = runs(quiet), runs(faulty)
    return [detections.mean_length(false_alarms.threshold(period)) for period in periods]


quiet, faulty, periods = rng.normal(size=(3000, 1000)), changed(3000, 150), np.geomspace(30, 10_000, 12)
ax = plots.new_axes()
for rows in (500, 2500):
    learner = ny.Network((20,), activation="relu", loss="exponential")
    detector = ny.fit_detector(rng.normal(size=rows), changed(1, rows)[0], 1, 500, learner=learner)
    ax.semilogx(periods, curve(detector.evidence), label=f"20 units, {rows} rows a class")
ax.semilogx(periods, curve(exact), "k--", label="exact")
ax.set(xlabel="false-alarm period", ylabel="mean delay", title="CUSUM on a Markov change")
ax.legend()
(Path(__file__).parent / "output").mkdir(exist_ok=True)
plots.save(ax, Path(__file__).parent / "output/markov_cusum.png")
