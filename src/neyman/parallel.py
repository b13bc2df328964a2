"""Threads for work that releases the interpreter's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """The cores that this process may use, which on a batch node are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16) -> Iterator[Result]:
    """`map`, with one thread for each core. At most `ahead` results for each core wait to be taken."""
    items = iter(items)
    if len(first := list(islice(items, ahead * cores()))) < 2:
        yield from map(function, first)
        return
    pool = ThreadPoolExecutor(cores())
    try:
        pending = deque(pool.submit(function, item) for item in first)
        del first
        for item in items:
            yield pending.popleft().result()
            pending.append(pool.submit(function, item))
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, nobody waits for the rest
