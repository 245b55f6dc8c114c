"""gpuped signs its drawings inside the file, so that a search can tell them from footage."""

import os

SIGNATURE = "Drawn by gpuped"
_SUFFIXES = (".jpg", ".jpeg", ".png", ".mp4")
_REACH = 2048  # bytes; a picture's comment is at its start, and a video's at either end


def is_drawing(name: str) -> bool:
    """Return whether a regular file bears the signature."""
    if not name.lower().endswith(_SUFFIXES):
        return False
    try:
        with open(name, "rb", buffering=0) as file:  # noqa: PTH123 (a Path would double the cost)
            ends = file.read(_REACH)
            if name.endswith(".mp4") and len(ends) == _REACH:
                file.seek(-_REACH, os.SEEK_END)
                ends += file.read(_REACH)
    except OSError:
        return False
    return SIGNATURE.encode() in ends
