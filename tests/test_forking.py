"""A forked child fits as its parent did."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

import neyman as ny
from neyman.errors import require_count
from neyman.learners.neural.fresh_process import in_fresh_process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")

AFTER_OUR_FITS = """
import multiprocessing, numpy as np, neyman as ny
from sklearn.ensemble import HistGradientBoostingClassifier
from neyman.fitting.estimators import boosting

boosting._VALUES_FOR_A_THREAD = 1000  # so that the parent starts OpenMP's threads
h0, h1 = np.random.default_rng(0).normal([[[0]], [[1]]], size=(2, 1500, 2))

def answers():
    learners = None, "boosting", HistGradientBoostingClassifier(max_iter=3)
    found = [ny.fit(h0, h1, learner=own).log_ratio(h0) for own in learners]
    return [*found, ny.glrt(h0[:99], h1[:50], permutations=9, learner=ny.Network(4, epochs=5)).null]

first = answers()
with multiprocessing.get_context("fork").Pool(1) as pool:
    np.testing.assert_equal(pool.apply(answers), first)
"""

AFTER_THE_USERS_JAX = """
import multiprocessing, jax, numpy as np

def fit():
    import neyman as ny
    ny.fit(*np.random.default_rng(0).normal(size=(2, 300, 2)), learner=ny.Network(4, epochs=1))

(jax.numpy.ones((500, 500)) @ jax.numpy.ones((500, 500))).block_until_ready()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply(fit)
"""


@pytest.mark.parametrize("script", [AFTER_OUR_FITS, AFTER_THE_USERS_JAX], ids=["our fits", "the user's JAX"])
@pytest.mark.long
def test_a_pools_worker_fits_after_its_parent(script):
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as run:
        try:
            assert run.wait(timeout=240) == 0
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            raise


def test_a_fresh_process_is_kept_passes_errors_on_and_is_replaced_if_it_dies():
    first = in_fresh_process(os.getpid)
    with pytest.raises(ny.NeymanError, match="trees must be"):
        in_fresh_process(partial(require_count, "trees", 0))
    assert in_fresh_process(lambda: print("noise", flush=True) or os.getpid()) == first != os.getpid()
    with pytest.raises(OSError, match="has died"):
        in_fresh_process(partial(os._exit, 1))
    assert in_fresh_process(os.getpid) != first
