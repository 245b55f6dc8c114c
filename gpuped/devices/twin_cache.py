"""Where Numba keeps the compiled twins.

Numba's own cache notices edits to a twin's file only, though helpers and constants from other
files are compiled in too. So each twin gets a folder named after all the files that it draws on.
"""

import gc
import hashlib
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import dispatcher, event
from numba.core.caching import FunctionCache

from gpuped.devices.cache import announce_compiling, cache_folder

ROOT = Path(__file__).parents[2]
# The rest of `devices` never runs inside a twin.
_COMPILED_IN = tuple(
    f"gpuped.devices.{name}" for name in ("addresses", "instructions", "jit", "simd", "tickets")
)
_IMPORT = re.compile(r"^from (gpuped[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@contextmanager
def caching_for(file: Path) -> Iterator[None]:
    """Within this, `njit(cache=True)` gives a twin in `file` its folder, and a cache that mends."""
    config: Any = numba.config
    maker: Any = dispatcher
    usual = config.CACHE_DIR, maker.FunctionCache
    config.CACHE_DIR, maker.FunctionCache = str(_folder(file)), _MendingCache
    try:
        yield
    finally:
        config.CACHE_DIR, maker.FunctionCache = usual


class _MendingCache(FunctionCache):
    """Numba's own raises for good once a crash or a full disk has cut one of its files short."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (EOFError, ValueError, pickle.UnpicklingError):
            self.flush()
            return None


@cache
def _folder(file: Path) -> Path:
    files = [file]
    for path in files:  # which grows as it goes
        files += [found for found in _imports(path) if found not in files]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    return cache_folder() / "twins" / digest.hexdigest()[:16]


@cache
def _imports(file: Path) -> list[Path]:
    modules = []
    for package, names in _IMPORT.findall(file.read_text("utf-8")):
        modules += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    stems = [
        ROOT.joinpath(*module.split("."))
        for module in dict.fromkeys(modules)
        if module in _COMPILED_IN or not module.startswith("gpuped.devices")
    ]
    paths = (path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py"))
    return [path for path in paths if path.is_file()]


class _Compiling(event.Listener):
    """Numba calls this, under its lock, when it finds nothing in the cache.

    Python's collector rests until the outermost twin is done: it would add a tenth to the wait.
    """

    def __init__(self) -> None:
        self._depth, self._was_collecting = 0, False

    def on_start(self, started: event.Event) -> None:
        if _is_twin(started):
            announce_compiling()
            if not self._depth:
                self._was_collecting = gc.isenabled()
                gc.disable()
            self._depth += 1

    def on_end(self, ended: event.Event) -> None:
        if _is_twin(ended):
            self._depth -= 1
            if not self._depth and self._was_collecting:
                gc.enable()


def _is_twin(compiling: event.Event) -> bool:
    return (compiling.data["dispatcher"].py_func.__module__ or "").startswith("gpuped.")


event.register("numba:compile", _Compiling())
