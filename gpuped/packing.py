"""Arrays as text, for the JSON of a checkpoint."""

import base64
import zlib

import numpy as np
from numpy.typing import DTypeLike


def pack(array: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()


def unpack(text: str, dtype: DTypeLike) -> np.ndarray:
    """Return what `pack` was given, flat."""
    return np.frombuffer(bytearray(zlib.decompress(base64.b64decode(text))), dtype)
