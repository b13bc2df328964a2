"""A new learner takes one new file and one line elsewhere."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import neyman as ny

CENTROIDS = """
from dataclasses import dataclass

import numpy as np

from neyman.fitting.learner import Learner
from neyman.learners.cross_fitting import cross_fit_forward
from neyman.learners.linear.line import Line


@dataclass(eq=False, repr=False)
class Centroids(Learner):
    def learn(self, task):
        def without(fold):
            rest = task.without_fold(fold)
            mean0, mean1 = (np.average(rest.x[side], 0, rest.weights[side]) for side in (~rest.y, rest.y))
            return Line(mean1 - mean0, -float((mean1 - mean0) @ (mean0 + mean1)) / 2, np.arange(len(mean0)))

        return cross_fit_forward(task, without, is_log_ratio=False)
"""
TRIAL = """
import numpy as np
import neyman as ny
from neyman.cli import main

for k in (0, 1):
    np.save(f"h{k}.npy", np.random.default_rng(k).normal(k, 1, (5000, 2)))
main(["fit", "h0.npy", "h1.npy", "--learner", "centroids", "--output", "m.onnx"])
for model in (ny.load("m.onnx"), ny.fit("h0.npy", "h1.npy", learner=ny.Centroids())):
    np.testing.assert_allclose(model.log_ratio([[0, 0], [1, 1]]), [-1, 1], atol=0.1)
"""


@pytest.mark.long
def test_a_new_learner_reaches_python_the_command_and_the_file(tmp_path):
    package = shutil.copytree(Path(ny.__file__).parent, tmp_path / "neyman", ignore=shutil.ignore_patterns("*.nb?"))
    (package / "fitting/estimators/centroids.py").write_text(CENTROIDS)
    with (package / "__init__.pyi").open("a") as names:
        print("from .fitting.estimators.centroids import Centroids as Centroids", file=names)
    subprocess.run([sys.executable, "-c", TRIAL], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, check=True)
