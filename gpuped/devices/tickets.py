"""Counters by which threads share out work inside one twin, where a wait lasts microseconds."""

from typing import Any

import numpy as np
from numba import types

from gpuped.devices.jit import inline
from gpuped.devices.simd import intrinsic


def _counter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


@intrinsic
def take_ticket(_: Any, counters: Any, index: Any) -> Any:
    """Add 1 to an element of an int64 array, and return what it was."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw(
            "add", _counter(context, builder, signature, args), one, "acq_rel"
        )

    return types.int64(counters, types.int64), build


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
