import hashlib
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from sklearn.base import BaseEstimator, ClassifierMixin

import neyman as ny
from neyman.cli import main

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # two workers' spinning threads would starve each other
# Numba would keep a step whose own file is unchanged, though a part that it calls has been edited.
_STEPS = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(ny.__file__).parent.glob("monitoring/**/*.py")))))
os.environ["NUMBA_CACHE_DIR"] = str(Path(tempfile.gettempdir(), f"neyman-steps-{_STEPS.hexdigest()[:16]}"))
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("NEYMAN_DATA"):
        pytest.skip("NEYMAN_DATA does not name the folder of public data")
    return Path(os.environ["NEYMAN_DATA"])


@pytest.fixture(scope="session")
def shift_model():
    """N(0, 1) against N(1, 1), whose log-ratio is x − ½."""
    rng = np.random.default_rng(1)
    return ny.fit(rng.normal(0, 1, 10_000), rng.normal(1, 1, 10_000))


class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, x, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, x):
        return x[:, 0]


@pytest.fixture
def with_no_onnx_form():
    return FirstColumn()


class Command:
    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        main([str(argument) for argument in arguments])
        return self.capsys.readouterr().out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def error(self, *arguments):
        with pytest.raises(SystemExit) as stop:
            self(*arguments)
        assert stop.value.code == 2
        return self.capsys.readouterr().err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command line, run in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Command(capsys)
