"""The one thread pool that drives every CPU twin."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count, pairwise
from typing import Any, TypeVar

import numpy as np

from gpuped.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_count: int
_pool: ThreadPoolExecutor
_local = threading.local()
BELL = np.zeros(1, np.int64)  # goes up whenever there is new work for the pool


def set_threads(threads: int | None = None) -> None:
    """Set how many CPU threads detection uses; None means every core open to this process."""
    global _thread_count, _pool
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        threads = len(affinity(0)) if affinity else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    _thread_count = threads
    _pool = ThreadPoolExecutor(max(threads - 1, 1), "gpuped")


def get_threads() -> int:
    """Return how many CPU threads detection uses."""
    return _thread_count


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map over `items` on the pool and the calling thread. A nested call runs serially."""
    helpers = min(_thread_count, len(items)) - 1
    if helpers < 1 or getattr(_local, "busy", False):
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    tickets = count()
    failed = False

    def work() -> None:
        nonlocal failed
        _local.busy = True
        try:
            while not failed and (index := next(tickets)) < len(items):
                results[index] = function(items[index])
        except BaseException:
            failed = True
            raise
        finally:
            _local.busy = False

    futures = [_pool.submit(work) for _ in range(helpers)]
    BELL[0] += 1
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    return results


def with_helpers(helpers: int, twin: Callable[..., None], *args: Any) -> None:
    """Call `twin(0, BELL, rings, *args)` here, and with 1, 2 and so on in other threads.

    Those are not waited for: a twin must share its work by ticket, and return only once all of it
    is done. It should `ring` the bell first and `linger` last; see `devices.tickets`.
    """
    held = [(BELL, int(BELL[0]) + 1, *args)]  # emptied, so that a busy pool keeps no buffer alive

    def assist(thread: int) -> None:
        for arguments in held.copy():
            twin(thread, *arguments)

    for helper in range(0 if getattr(_local, "busy", False) else helpers):
        _pool.submit(assist, 1 + helper)
    try:
        assist(0)
    finally:
        held.clear()


def parallel_range(twin: Callable[..., Result], size: int, *args: Any) -> list[Result]:
    """Call `twin(start, stop, *args)` over slices of `range(size)`; results come in order."""
    slices = min(size, 1 if _thread_count == 1 else 4 * _thread_count)
    edges = [size * index // slices for index in range(slices + 1)] if slices else []
    return parallel_map(lambda span: twin(*span, *args), list(pairwise(edges)))


set_threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: set_threads(_thread_count))
