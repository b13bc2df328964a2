"""The terms on which JAX computes for us. The user's own JAX settings stay as they are."""

import os
from collections.abc import Callable
from functools import cache, partial, wraps
from threading import Lock

import jax

from neyman.learners.neural.fresh_process import in_fresh_process
from neyman.parallel import cores, environment, is_forked

_starting = Lock()


def on_jax[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For every way into JAX. The function may run in another process, so it takes and gives no JAX arrays."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        # JAX hangs after a fork, and its pool cannot shrink.
        if is_forked() or _pool_size() > cores():
            return in_fresh_process(partial(call, *arguments, **keywords))
        with (
            jax.enable_x64(False),
            jax.default_matmul_precision("highest"),  # a GPU would round to TF32, unlike the saved graph
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):
            return function(*arguments, **keywords)

    return call


def _pool_size() -> int:
    with _starting:
        return _start()


@cache
def _start() -> int:
    """XLA reads these once. Left alone, it takes every core, and 75% of a GPU that other workers may share."""
    variables = {"PJRT_NPROC": str(cores()), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with environment({name: value for name, value in variables.items() if name not in os.environ}):
        jax.devices()
    return cores()
