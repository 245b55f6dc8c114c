"""Lists whose length only the device knows, and the columns of a list of candidate boxes."""

import threading
from collections.abc import Sequence

import numpy as np

from gpuped.devices import Device

# A candidate is one int32 row. Coordinates are in 1/SUBPIXEL of an image pixel; PARTS starts
# three (x, y) pairs, top down, of which a model fills as many as it has, and zeroes the rest.
IMAGE, SCORE, X0, Y0, X1, Y1, PARTS = range(7)
CANDIDATE_COLUMNS = 12
SUBPIXEL = 16
COLUMNS = {  # the same names, for kernels
    **{"IMAGE": IMAGE, "SCORE": SCORE, "X0": X0, "Y0": Y0, "X1": X1, "Y1": Y1, "PARTS": PARTS},
    **{"CANDIDATE_COLUMNS": CANDIDATE_COLUMNS, "SUBPIXEL": SUBPIXEL},
}


class Rows:
    """A list of int32 rows, in no particular order.

    A kernel appends with `slot = atomicAdd(count, 1)`, writes only if `slot < capacity`, and
    reads `min(count, capacity)` rows. A count past the capacity makes the detector grow the list
    and run again, so no row is ever dropped. A CPU twin calls `extend`, which grows it at once.
    """

    def __init__(self, device: Device, capacity: int, columns: int) -> None:
        self.device = device
        self.data = device.empty((capacity if device.is_gpu else 0, columns), np.int32)
        self.count = device.zeros(1, np.int32)
        self._extending = threading.Lock()

    @classmethod
    def of(cls, device: Device, host: np.ndarray) -> "Rows":
        """Return a full list of the rows of an int32 array."""
        rows = cls(device, 0, host.shape[1])
        rows.data, rows.count = device.upload(host), device.upload(np.array([len(host)], np.int32))
        return rows

    @property
    def capacity(self) -> int:
        return self.data.shape[0]

    def extend(self, blocks: Sequence[np.ndarray]) -> None:
        """Append blocks of rows, on the CPU, where `data` holds exactly the list."""
        with self._extending:
            self.data = np.concatenate([self.data, *blocks], dtype=np.int32)
            self.count[0] = len(self.data)

    def length(self) -> int:
        """Wait for the count, which is past the capacity if the list has overflowed."""
        return int(self.device.download(self.count)[0])

    def download(self) -> np.ndarray:
        """Return the rows on the host, sorted so that every device gives the same order."""
        rows = self.device.download(self.data)[: self.length()]
        return rows[np.lexsort(rows.T[::-1])]
