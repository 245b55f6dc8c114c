"""The folder that keeps compiled code between runs."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from gpuped.atomic import atomic_path

logger = logging.getLogger("gpuped")


@cache
def cache_folder() -> Path:
    """Return `$GPUPED_CACHE_DIR`, else the user's cache folder, else one for this process only."""
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home
        folder = Path(
            os.environ.get("GPUPED_CACHE_DIR")
            or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gpuped")
        )
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    logger.warning(
        "Cannot keep compiled code between runs; set GPUPED_CACHE_DIR to a writable folder."
    )
    scratch, owner = tempfile.mkdtemp(prefix="gpuped-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            shutil.rmtree(scratch, ignore_errors=True)

    return Path(scratch)


def cached_file(suffix: str, recipe: object, build: Callable[[Path], object]) -> Path:
    """Return the file that `build` writes, built once per `recipe`. Processes may race for it."""
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:32] + suffix
    path = cache_folder() / "kernels" / name
    if not path.exists():
        announce_compiling()
        path.parent.mkdir(exist_ok=True)
        with atomic_path(path) as draft:
            build(draft)
    return path


@cache
def announce_compiling() -> None:
    """Say, once, why this run is slow."""
    logger.warning("Compiling for this machine; later runs start faster.")
