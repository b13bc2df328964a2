"""sbi's neural ratio estimator, with its defaults. `benchmarks.families` runs this file under the peer's Python."""

import sys
import tempfile
import time
from contextlib import chdir

import numpy as np
import torch
from sbi.inference import NRE
from sbi.utils import BoxUniform

given = {name: torch.as_tensor(own, dtype=torch.float32) for name, own in np.load(sys.argv[1]).items()}
torch.manual_seed(0)
with tempfile.TemporaryDirectory() as folder, chdir(folder):  # it writes logs
    start = time.perf_counter()
    trainer = NRE(BoxUniform(*given["box"].T), show_progress_bars=False)
    network = trainer.append_simulations(given["parameters"], given["x"]).train().eval()
    seconds = time.perf_counter() - start
with torch.no_grad():
    log_ratio = network(given["numerators"], given["rows"]) - network(given["denominators"], given["rows"])
np.savez(sys.argv[2], log_ratio=log_ratio.numpy().ravel(), seconds=seconds)
