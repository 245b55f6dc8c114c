"""Check that a result can be written, before the long work that makes it."""

import os
from pathlib import Path

from gpuped.errors import InputError


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse a file that exists, unless `overwrite`, and one that could not be made."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file; name the file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; name another file, or replace it with --overwrite")
    home = next(folder for folder in path.absolute().parents if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise InputError(f"cannot write {path}: {home} is not a writable folder")
