"""Every feature's time and peak memory beside its fastest peer. Run: python -m benchmarks.speed"""

import argparse
import json
import os
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

from benchmarks.speed.jobs import JOBS, prepare, prepare_models
from benchmarks.timing import in_own_process, neyman_command

HEADER = ["Job", "Rows", "Warm", "Cold", "Command", "GB", "Peer", "Warm", "Cold", "GB", "Ratio, warm", "Ratio, cold"]


def row(name, rows):
    """Times are in seconds. A ratio is the peer's time over ours, and our memory is the command's."""
    job = JOBS[name]
    (ours, _, _), (theirs, _, peer_peak) = (
        in_own_process(sys.executable, "-m", "benchmarks.speed.once", name, side) for side in ("ours", "peer")
    )
    (cold, warm), (peer_cold, peer_warm) = (json.loads(text.splitlines()[-1]) for text in (ours, theirs))
    _, command, peak = neyman_command(*job.command.split())
    figures = [
        warm,
        cold,
        command,
        peak,
        job.peer_name,
        peer_warm,
        peer_cold,
        peer_peak,
        peer_warm / warm,
        peer_cold / cold,
    ]
    return [name, f"{rows:,}", *(f"{float(f'{own:.2g}'):g}" if isinstance(own, float) else own for own in figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 100_000, 1_000_000])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        prepare_models()
        for rows in options.rows:
            prepare(rows)
            for name in options.jobs:
                print(f"| {' | '.join(row(name, rows))} |", flush=True)


main()
