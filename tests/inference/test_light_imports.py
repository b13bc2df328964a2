import subprocess
import sys

import numpy as np
import pytest

import neyman as ny

APPLYING = """
test = ny.load("test.onnx")
assert ny.fit_test(np.linspace(-2, 2, 99), [3.0], 0.2, model=test.model, group=False).power == 1
assert test.rejects([-3.0, 5.0]).tolist() == [False, True] and test.pvalue([5.0]) < 0.05
assert ny.score_files("model.onnx", "rows.npy", "scores.csv") == 20
assert ny.reweight_files("model.onnx", "rows.npy", "weights.csv") == len(ny.apply_weights("model.onnx", "rows.npy"))
"""
FINDING_NOTHING = """
rng = np.random.default_rng(0)
reference, sample = rng.normal(size=(500, 3)), rng.normal(size=(50, 3))
for result in (ny.glrt(reference, sample), ny.CalibratedGlrt(reference, 50).test(sample)):
    assert "No difference" in repr(result) and not result.to_dict()["rejects"]
"""


@pytest.mark.parametrize("work", [APPLYING, FINDING_NOTHING], ids=["applying", "a GLRT that finds nothing"])
def test_no_training_library_is_imported(work, shift_model, rng, tmp_path):
    shift_model.save(tmp_path / "model.onnx")
    ny.fit_test(rng.normal(0, 1, 500), rng.normal(1, 1, 500), model=shift_model).save(tmp_path / "test.onnx")
    np.save(tmp_path / "rows.npy", rng.normal(size=20))
    script = f"import sys, numpy as np, neyman as ny\n{work}\nprint(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert not {"sklearn", "lightgbm", "jax"} & set(run.stdout.split())
