"""What the launches of the region stages share."""

from types import ModuleType

import numpy as np

THREADS = 256


def blocks(items: int) -> int:
    """Return how many blocks give each item a thread."""
    return -(-items // THREADS)


def first_blocks(counts: np.ndarray) -> np.ndarray:
    """Return the block at which each job starts, for `find_row`, and then the total."""
    return np.concatenate([[0], counts.cumsum()], dtype=np.int64)


def constants(*modules: ModuleType) -> dict[str, int]:
    """Return the integer constants of these modules, for kernels to know by the same names."""
    found = {"THREADS": THREADS}
    for module in modules:
        found |= {k: v for k, v in vars(module).items() if k.isupper() and isinstance(v, int)}
    return found
