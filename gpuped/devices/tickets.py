"""Counters by which threads share out work inside one twin, where a wait lasts microseconds."""

from typing import Any

import numpy as np
from numba import types

from gpuped.devices.jit import inline
from gpuped.devices.simd import intrinsic

LINGERING = 2_000_000  # spins: about half a millisecond, which spans the gap between two frames


def _counter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


@intrinsic
def take_tickets(_: Any, counters: Any, index: Any, count: Any) -> Any:
    """Add `count` to an element of an int64 array, and return what it was."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        return builder.atomic_rmw("add", counter, args[2], "acq_rel")

    return types.int64(counters, types.int64, types.int64), build


@intrinsic
def _taken(_: Any, counters: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, args), "acquire", 8)

    return types.int64(counters, types.int64), build


@inline
def wait_for_ticket(counters: np.ndarray, index: int, count: int) -> None:
    """Spin until `count` tickets are taken. What their takers wrote before that is then seen."""
    while _taken(counters, index) < count:
        pass


@inline
def ring(thread: int, bell: np.ndarray) -> None:
    """Call back the helpers that linger. A twin does it, so that they find the GIL free."""
    if thread == 0:
        take_tickets(bell, 0, 1)


@inline
def linger(thread: int, bell: np.ndarray, rings: int) -> None:
    """Keep a helper awake a while, until there is new work: waking it would take 50 µs."""
    for _ in range(LINGERING if thread else 0):
        if _taken(bell, 0) > rings:
            break
