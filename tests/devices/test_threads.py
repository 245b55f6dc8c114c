"""Helpers that are not waited for."""

import threading
import weakref

import numpy as np

from gpuped.devices import threads


def test_a_busy_pool_neither_holds_up_a_caller_nor_keeps_its_buffers():
    usual, busy, done = threads.get_threads(), threading.Barrier(3), threading.Event()
    threads.set_threads(2)
    other = threading.Thread(
        target=threads.parallel_map, args=(lambda _: (busy.wait(30), done.wait(30)), range(2))
    )
    try:
        other.start()
        busy.wait(30)
        callers, buffer = [], np.zeros(8)
        threads.with_helpers(1, lambda thread, *_: callers.append(thread), buffer)
        alive = weakref.ref(buffer)
        del buffer
        assert callers == [0] and alive() is None
    finally:
        done.set()
        other.join()
        threads.set_threads(usual)
