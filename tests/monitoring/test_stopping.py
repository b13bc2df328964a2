"""A new stopping rule takes one new file and one line elsewhere."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import neyman as ny

SHIRYAEV_ROBERTS = """
import math

from neyman.numerics.compiled import inlined


@inlined
def carried(total: float) -> float:
    return max(total, 0.0) + math.log1p(math.exp(-abs(total)))
"""
TRIAL = """
import numpy as np
import neyman as ny

rng = np.random.default_rng(0)
before, after, stream = rng.normal(size=5000), rng.normal(1, 1, 5000), rng.normal(size=200_000)
for faults in (None, after):
    cusum, new = (ny.fit_detector(before, faults, 0, 500, rule=rule) for rule in ("cusum", "shiryaev_roberts"))
    new.save("new.onnx")
    period = len(stream) / len(ny.load("new.onnx").scan(stream))
    print(cusum.threshold, new.threshold, period)
    assert new.threshold > cusum.threshold + 0.5 and 350 < period < 1500
loaded, total = ny.load("new.onnx"), 0.0
for increment, value in zip(loaded.evidence(stream[:20, None] - 1)[:, 0], loaded.trace(stream[:20] - 1)[1]):
    total = np.logaddexp(total, 0) + increment
    assert abs(value - total) < 1e-4
"""


@pytest.mark.long
def test_a_new_rule_reaches_the_threshold_the_step_and_the_file(tmp_path):
    package = shutil.copytree(Path(ny.__file__).parent, tmp_path / "neyman", ignore=shutil.ignore_patterns("__pyc*"))
    folder = package / "monitoring/rule/stopping"
    (folder / "shiryaev_roberts.py").write_text(SHIRYAEV_ROBERTS)
    listed = (folder / "__init__.py").read_text(encoding="utf-8")
    (folder / "__init__.py").write_text(listed.replace('("cusum",', '("cusum", "shiryaev_roberts",'), encoding="utf-8")
    subprocess.run([sys.executable, "-c", TRIAL], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, check=True)
    with pytest.raises(ny.NeymanError, match="Upgrade neyman"):
        ny.load(tmp_path / "new.onnx")


def test_an_unknown_rule_is_refused():
    with pytest.raises(ny.NeymanError, match="no rule 'best', only 'cusum'"):
        ny.fit_detector(np.zeros(100), rule="best")
