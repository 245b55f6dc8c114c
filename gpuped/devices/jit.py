"""How every CPU twin is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral

from gpuped.devices.twin_cache import caching_for

SHARED: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}
BORROWING = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}


class Helper(CPUDispatcher):
    """Compiled once for all constants, where Numba would compile a copy for each that is passed."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(unliteral, args)), kws)


def jit(function: Callable[..., Any]) -> Any:
    """Compile a twin: serial, cached on disk, and free of the GIL."""
    with caching_for(Path(function.__code__.co_filename)):
        return numba.njit(nogil=True, cache=True, **SHARED)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper of twins, which LLVM inlines so that their loops still vectorise.

    It borrows its arrays, and may not make or return one: counting references to them would cost
    ten times the work of a small helper.
    """
    return Helper(function, targetoptions={"nopython": True, **BORROWING, **SHARED})


def outline(function: Callable[..., Any]) -> Any:
    """Like `inline`, for a helper whose loops need all the registers, and so stay a call."""
    options = {"nopython": True, **BORROWING, **SHARED, "forceinline": False}
    return Helper(function, targetoptions=options)
