"""One setting bounds every pool, and changes no answer."""

import os
import subprocess
import sys
import threading

import joblib
import numpy as np
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_info

import neyman as ny
from neyman import parallel
from neyman.cli import app
from neyman.fitting.estimators import boosting
from neyman.parallel import _granted_cores, cores, in_threads

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    for name in ("NEYMAN_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(parallel, "_visible_cores", lambda: 8)
    monkeypatch.setattr(parallel, "_granted_cores", lambda: 8)


@pytest.mark.parametrize(
    "own, openmp, count", [("", "", 8), ("", "3", 3), ("", "4,2", 4), ("", "x", 8), ("5", "1", 5), ("99", "", 8)]
)
def test_the_environment_sets_the_count(own, openmp, count, monkeypatch):
    monkeypatch.setenv("NEYMAN_THREADS", own)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert cores() == count


def test_a_containers_quota_bounds_the_count(monkeypatch):
    monkeypatch.setattr(parallel, "_granted_cores", _granted_cores.__wrapped__)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    with ny.limit_threads(6):
        assert cores() == 3


def test_a_bad_variable_is_named(cli, monkeypatch):
    monkeypatch.setenv("NEYMAN_THREADS", "many")
    assert "NEYMAN_THREADS must be a whole number" in cli.error("demo")


def test_the_block_bounds_the_libraries_and_then_restores_them():
    def state():
        return cores(), pa.cpu_count(), {pool["num_threads"] for pool in threadpool_info()}, dict(os.environ)

    before = state()
    with ny.limit_threads(1):
        assert state()[:3] == (1, 1, {1})
        assert set(in_threads(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}
    assert state() == before


def test_pools_within_a_pool_share_the_limit():
    together = threading.Barrier(3, timeout=60)

    def inner_threads(_):
        together.wait()
        found = set(in_threads(lambda _: threading.get_ident(), range(9)))
        together.wait()
        return found

    with ny.limit_threads(3):
        assert len(set().union(*in_threads(inner_threads, range(3)))) == 3


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_every_command_takes_the_option(command, cli):
    assert "--threads" in cli(command, "--help")
    files = ["a", "b"] * (command != "demo")
    assert "threads must be a whole number" in cli.error(command, *files, "--threads", 0)


def test_a_wrapped_classifier_gets_one_thread_in_each_fold(rng):
    seen = set()

    class Watched(BaggingClassifier):
        def fit(self, x, y):
            inner = self.estimator.n_jobs
            seen.add((self.n_jobs, inner, max(pool["num_threads"] for pool in threadpool_info())))
            return super().fit(x, y)

    h0, h1 = rng.normal(0, 1, (200, 2)), rng.normal(1, 1, (200, 2))
    ny.fit(h0, h1, learner=Watched(LGBMClassifier(n_estimators=2, verbose=-1), 1, n_jobs=-1))
    assert seen == {(1, 1, 1)}
    seen.clear()
    ny.fit(h0, h1, learner=Watched(KNeighborsClassifier(), 1))  # some of scikit-learn warns of any n_jobs
    assert seen == {(1, None, 1)}


@pytest.mark.parametrize("learner", ["stack", "boosting", HistGradientBoostingClassifier(max_iter=5)], ids=str)
def test_the_count_changes_no_fit(learner, rng, monkeypatch):
    monkeypatch.setattr(boosting, "_VALUES_FOR_A_THREAD", 3000)
    h0, h1 = rng.normal(0, 1, (1200, 3)), rng.normal(0.5, 1, (1200, 3))
    with ny.limit_threads(1):
        alone = ny.fit(h0, h1, learner=learner).log_ratio(h0)
    np.testing.assert_array_equal(ny.fit(h0, h1, learner=learner).log_ratio(h0), alone)


def threads_left_by(script):
    """The names of a new process's threads, after the script."""
    ending = "\nfrom pathlib import Path\nfor own in Path('/proc/self/task').glob('*/comm'): print(own.read_text())"
    run = subprocess.run([sys.executable, "-c", script + ending], capture_output=True, text=True, check=True)
    return run.stdout.split()


SAMPLES = "import numpy as np, neyman as ny\nh0, h1 = np.random.default_rng(0).normal(size=(2, 600, 3))\n"
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")


@needs_linux
@pytest.mark.long
def test_a_small_boosting_fit_starts_no_openmp_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "40")  # far more than all other pools have, while those are held to one
    for name in ("OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    assert len(threads_left_by(SAMPLES + "ny.fit(h0, h1, learner='boosting')")) < 40


@needs_linux
@pytest.mark.long
def test_jax_starts_with_the_count(monkeypatch):
    monkeypatch.setenv("NEYMAN_THREADS", "1")
    assert threads_left_by(SAMPLES + "ny.fit(h0, h1, learner=ny.Network(4, epochs=1))").count("tf_XLAEigen") == 1
