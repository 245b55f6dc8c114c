"""How every CPU twin is compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from gpuped.devices.twin_cache import caching_for


def jit(function: Callable[..., Any]) -> Any:
    """Compile a twin: serial, cached on disk, and free of the GIL."""
    with caching_for(Path(function.__code__.co_filename)):
        return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper of twins, which LLVM inlines so that their loops still vectorise.

    It borrows its arrays, and may not make or return one: counting references to them would cost
    ten times the work of a small helper.
    """
    options: Any = {
        "_nrt": False,
        "forceinline": True,
        "no_cpython_wrapper": True,
        "error_model": "numpy",
    }
    return numba.njit(**options)(function)
