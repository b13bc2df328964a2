"""Spreading jobs over a Dask cluster. Without one, the same jobs run on this machine."""

import operator
import os
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

from neyman.errors import NeymanError, silenced, warn
from neyman.parallel import in_threads, serial_libraries

if TYPE_CHECKING:
    from distributed import Client, Future
    from distributed.deploy import Cluster

type SchedulerLike = Client | Cluster | str | os.PathLike[str]
_SECONDS_TO_CONNECT = 10
_client: ContextVar[Client | None] = ContextVar("client", default=None)


@contextmanager
def on_cluster(scheduler: SchedulerLike | None) -> Iterator[None]:
    """Inside this block, the stack's members and folds, GLRT refits, and scoring over files run on a Dask cluster.

    Parameters
    ----------
    scheduler
        A `distributed.Client`, a cluster, an address such as "tcp://head:8786", or a scheduler's .json file.
        None keeps the work on this machine. The answers are the same either way.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> scheduler = None  # or "tcp://head:8786"
    >>> with ny.on_cluster(scheduler):
    ...     model = ny.fit(rng.normal(0, 1, 300), rng.normal(1, 1, 300), effort="quick")
    """
    with ExitStack() as stack:
        client = None if scheduler is None else _connected(scheduler, stack)
        stack.callback(_client.reset, _client.set(client))
        yield


def has_cluster() -> bool:
    return _client.get() is not None


def spread[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: bool = True
) -> Iterator[Result]:
    """`map`, on the cluster or else on this machine's cores; without `threads`, for a function that uses them all.

    The function travels once, with all that it holds. So large data belong in it, and not in the items.
    """
    if (client := _client.get()) is not None:
        return _on_workers(client, function, items)
    return in_threads(function, items) if threads else map(function, items)


def _connected(scheduler: SchedulerLike, stack: ExitStack) -> Client:
    from importlib.metadata import version

    try:
        from distributed import Client
    except ImportError:
        raise NeymanError("A scheduler needs Dask: install neyman with its extra, as 'neyman[dask]'.") from None
    if isinstance(scheduler, Client):
        client = scheduler
    else:
        path = os.fspath(scheduler) if isinstance(scheduler, str | os.PathLike) else ""
        is_file = path.endswith(".json")
        is_address = (isinstance(scheduler, str) and scheduler) or hasattr(scheduler, "scheduler_address")
        if not (os.path.isfile(path) if is_file else is_address):  # noqa: PTH113
            raise NeymanError(f"There is no scheduler at {scheduler!r:.80}.")
        where = {"scheduler_file": path} if is_file else {"address": scheduler}
        try:
            client = stack.enter_context(Client(**where, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise NeymanError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    releases = client.run(version, "neyman", on_error="return")
    if odd := [worker for worker, release in releases.items() if release != version("neyman")]:
        raise NeymanError(f"The worker {odd[0]} does not have neyman {version('neyman')} installed.")
    if not releases:
        warn("The scheduler has no workers yet. The work starts when one joins.")
    return client


def _on_workers[Item, Result](
    client: Client, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """The function is a task's result and not scattered, so the scheduler can make it again if its worker dies."""
    import cloudpickle
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    def outcome(future: Future[bytes]) -> Result:
        result, messages = pickle.loads(future.result())
        for message in messages:
            warn(message)
        return result

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps(partial(_job, function)), pure=False)
    pending: deque[Future[bytes]] = deque()
    try:
        for item in items:
            pending.append(client.submit(operator.call, shared, cloudpickle.dumps(item), pure=False))
            # Results wait their turn in the workers' memory, so only so many jobs may run ahead.
            if len(pending) > 8 and len(pending) > 4 * sum(client.nthreads().values()):
                yield outcome(pending.popleft())
        while pending:
            yield outcome(pending.popleft())
    except KilledWorker:
        raise OSError("Workers kept dying on one job. They may need more memory.") from None
    except CancelledError, CommClosedError:
        raise OSError("The Dask scheduler was lost, or cancelled the work.") from None


def _job[Item, Result](function: Callable[[Item], Result], item: bytes) -> bytes:
    import cloudpickle
    from threadpoolctl import threadpool_limits

    argument = pickle.loads(item)
    threadpool_limits(1, "blas")  # for good, or a job that ends would lift the limit of one that goes on
    with serial_libraries(), silenced() as messages:
        return cloudpickle.dumps((function(argument), messages))
