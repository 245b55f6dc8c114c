"""A matrix of bytes, laid out for its products with rows of byte features."""

from functools import cached_property

import numpy as np

MAX_FEATURES = 1 << 14  # squared distances then fit 31 bits
PANEL = 64  # a matrix is padded to multiples of this, each way


class Matrix:
    def __init__(self, rows: np.ndarray) -> None:
        self.padded = np.pad(rows, [(0, -side % PANEL) for side in rows.shape])

    @cached_property
    def interleaved(self) -> np.ndarray:
        """(M / 16, D / 2, 16, 2), for the CPU's paired multiply-add."""
        count, length = self.padded.shape
        return self.padded.reshape(count // 16, 16, length // 2, 2).transpose(0, 2, 1, 3).copy()
