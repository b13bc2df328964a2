"""One job in a new process: prints the seconds of its first run, imports included, and of its best later one."""

import inspect
import json
import sys
import warnings

import numpy as np

from benchmarks.speed.jobs import JOBS
from benchmarks.timing import timed

warnings.simplefilter("ignore")
function = getattr(JOBS[sys.argv[1]], sys.argv[2])
arrays = [np.load(f"{name}.npy") for name in inspect.signature(function).parameters]
cold = timed(lambda: function(*arrays))[1]
repeats = 3 if cold < 2 else 1 if cold < 60 else 0  # past a minute, the start is lost in the noise
print(json.dumps([cold, min((timed(lambda: function(*arrays))[1] for _ in range(repeats)), default=cold)]))
