"""Threads. Work is spread over our own, and the libraries under it get one each."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from threading import get_ident
from typing import TYPE_CHECKING

from neyman.errors import NeymanError, require_count

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_FIRST_PROCESS = os.getpid()
_held_pools: ContextVar[ThreadpoolController | None] = ContextVar("held_pools", default=None)
_at_work: set[int] = set()  # the threads that are in a job of `in_threads`


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Inside this block, the process computes on at most `count` threads.

    Parameters
    ----------
    count
        None takes it from NEYMAN_THREADS, or else OMP_NUM_THREADS, or else the cores that the process may use.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> with ny.limit_threads(1):
    ...     model = ny.fit(rng.normal(0, 1, 500), rng.normal(1, 1, 500), learner="fisher")
    """
    if count is not None:
        require_count("threads", count)
    with ExitStack() as stack:
        # Libraries that load inside the block read the variables. Those that are loaded have to be told.
        variables = dict.fromkeys(_BLAS_VARIABLES, "1")
        if count := count or _asked_for():
            count = min(int(count), _visible_cores())
            variables |= dict.fromkeys(("NEYMAN_THREADS", "OMP_NUM_THREADS"), str(count))
            if arrow := sys.modules.get("pyarrow"):
                stack.callback(arrow.set_cpu_count, arrow.cpu_count())
                arrow.set_cpu_count(count)
        stack.enter_context(environment(variables))
        stack.enter_context(serial_libraries())
        yield


def cores() -> int:
    """The threads to compute on: no more than the user asks for, nor than a batch node or a container grants."""
    most = _asked_for() or _visible_cores()
    return 1 if most == 1 else min(most, _visible_cores(), _granted_cores())


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16
) -> Iterator[Result]:
    """`map`, with one thread for each core. At most `ahead` results for each thread wait to be taken."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or (threads := _spare_cores()) < 2:
        while first:
            yield function(first.pop(0))
        yield from map(function, items)
        return

    def job(item: Item) -> Result:
        _at_work.add(get_ident())
        try:
            return function(item)
        finally:
            _at_work.discard(get_ident())

    pool = ThreadPoolExecutor(threads, initializer=_hold, initargs=(_held_pools.get(),))
    try:
        first += islice(items, ahead * threads - len(first))
        pending = deque(pool.submit(job, item) for item in first)
        del first
        for item in items:
            yield pending.popleft().result()
            pending.append(pool.submit(job, item))
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, nobody waits for the rest


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Holds the loaded BLAS and OpenMP libraries to one thread, also inside `in_threads`. It serves as a decorator.

    Their sums differ with the number of threads, their idle threads spin, and OpenMP's do not survive a fork.
    """
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    token = _held_pools.set(pools)
    try:
        with pools.limit(limits=1):
            yield
    finally:
        _held_pools.reset(token)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.update(before)
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)


def is_forked() -> bool:
    """Whether this process is a copy of another. It then has the libraries' pools without their threads."""
    import multiprocessing

    is_child = multiprocessing.parent_process() is not None  # which may have imported neyman after the fork
    return os.getpid() != _FIRST_PROCESS or (is_child and multiprocessing.get_start_method(allow_none=True) == "fork")


def _hold(pools: ThreadpoolController | None) -> None:
    """OpenMP's limit belongs to a thread, so a new one has to set it again."""
    if pools:
        _held_pools.set(pools)
        pools.limit(limits=1)


def _spare_cores() -> int:
    """Pools within pools share a limit. With no limit but the cores themselves, the system does the sharing."""
    count = cores()
    return count if count == _visible_cores() else count - len(_at_work - {get_ident()})


def _asked_for() -> int | None:
    if own := os.environ.get("NEYMAN_THREADS", "").strip():
        if not own.isdecimal() or not int(own):
            raise NeymanError(f"NEYMAN_THREADS must be a whole number from 1 up, not {own!r:.80}.")
        return int(own)
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) or None if outermost.isdecimal() else None  # OpenMP too passes over a bad value


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _granted_cores() -> int:
    from joblib import cpu_count  # it knows containers' quotas; a job of one piece never pays for the import

    return cpu_count()
