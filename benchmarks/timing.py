"""Helpers that the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def timed(work):
    """The result and the seconds that it took."""
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def fastest(*works, repeats=5):
    """Each work's least time, taking turns so that all meet the same machine."""
    return [min(times) for times in zip(*([_settled(work) for work in works] for _ in range(repeats)))]


def _settled(work):
    """Waits until the last library's threads stop spinning, and warms the caches of quick work."""
    time.sleep(0.2)
    seconds = timed(work)[1]
    return min(timed(work)[1] for _ in range(5)) if seconds < 0.05 else seconds


def in_own_process(*command):
    """Standard output, seconds and peak gigabytes. A small parent starts it, since a child inherits that peak."""
    starter = (
        "import json, resource, subprocess, sys, time; start = time.perf_counter();"
        "text = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout;"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024);"
        "print(json.dumps([text, time.perf_counter() - start, peak / 1e9]))"
    )
    run = subprocess.run([sys.executable, "-c", starter, *map(str, command)], capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return json.loads(run.stdout)


def neyman_command(*arguments):
    return in_own_process(sys.executable, "-m", "neyman", *arguments)


def public_data():
    if not os.environ.get("NEYMAN_DATA"):
        sys.exit("Skipped: NEYMAN_DATA does not name the folder of public data.")
    return Path(os.environ["NEYMAN_DATA"])
