"""Set-up time and time for each row, beside alibi-detect's online MMD, which needs alibi-detect and torch."""

import sys
import warnings

import numpy as np
from alibi_detect.cd import MMDDriftOnline

import neyman as ny
from benchmarks.problems.known_changes import CHANGES
from benchmarks.timing import fastest, timed

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
for name in sys.argv[1:] or ["gauss10"]:
    before, after, stream = (
        CHANGES[name].paths(1, n, change, rng)[0][0] for n, change in ((2500, 2500), (2500, 0), (300_000, 300_000))
    )
    ours, our_setup = timed(lambda before=before: ny.fit_detector(before))
    peer, peer_setup = timed(
        lambda before=before: MMDDriftOnline(
            before, ert=1000, window_size=20, backend="pytorch", n_bootstraps=2500, verbose=False
        )
    )
    known = ny.fit_detector(before, after)
    steps = fastest(
        *(
            lambda step=step, rows=stream[:2000]: list(map(step, rows))
            for step in (ours.update, known.update, peer.predict)
        ),
        repeats=3,
    )
    print(f"{name}: set-up {our_setup:.1f} s, alibi-detect {peer_setup:.0f} s: {peer_setup / our_setup:.0f}×")
    print(
        "  update {:.0f} µs, or {:.0f} µs with a known fault; alibi-detect {:.0f} µs:".format(*np.multiply(steps, 500)),
        f"{steps[2] / steps[0]:.1f}×",
    )
    model = ny.fit(before, after, effort="quick")
    scans = fastest(
        *(lambda run=run, stream=stream: run(stream) for run in (ours.scan, known.scan, model.log_ratio)), repeats=3
    )
    print(
        "  rows/s: scan {:,.0f}, or {:,.0f} with a known fault, whose model scores {:,.0f}".format(
            *len(stream) / np.array(scans)
        )
    )
