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

CHECKSUM_BYTES = 8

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
    """Return the file that `build` writes, built once per `recipe`. Processes may race for it.

    A checksum is appended, which loaders ignore. A file that a crash or a full disk has damaged
    is built again.
    """
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:32] + suffix
    path = cache_folder() / "kernels" / name
    if not (path.exists() and path.read_bytes().endswith(_checksum(contents(path)))):
        announce_compiling()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as draft:
            build(draft)
            built = draft.read_bytes()
            draft.write_bytes(built + _checksum(built))
    return path


def contents(path: Path) -> bytes:
    """Return what was built into a cached file."""
    return path.read_bytes()[:-CHECKSUM_BYTES]


def _checksum(built: bytes) -> bytes:
    return hashlib.sha256(built).digest()[:CHECKSUM_BYTES]


@cache
def announce_compiling() -> None:
    """Say, once, why this run is slow."""
    logger.warning("Compiling for this machine; later runs start faster.")
