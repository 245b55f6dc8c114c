"""A store of windows whose size is fixed, however much data there is."""

import numpy as np

from gpuped.training.boosting.sampling import priority_sample


class Bank:
    """Each cutout has cells, a weight, and a row of notes that its recipe gives meaning to."""

    def __init__(self, capacity: int, notes: int) -> None:
        self.capacity, self.count = capacity, 0
        self._cells = np.empty((0, 0, 0, 0), np.uint8)
        self._notes, self._weights = np.empty((capacity, notes)), np.empty(capacity)

    @property
    def cells(self) -> np.ndarray:
        return self._cells[: self.count]

    @property
    def notes(self) -> np.ndarray:
        return self._notes[: self.count]

    @property
    def weights(self) -> np.ndarray:
        return self._weights[: self.count]

    @property
    def is_full(self) -> bool:
        return self.count == self.capacity

    def add(self, cells: np.ndarray, notes: np.ndarray, weights: np.ndarray | float = 1.0) -> None:
        """Append as many of these as there is room for."""
        if not len(self._cells):
            self._cells = np.empty((self.capacity, *cells.shape[1:]), np.uint8)
        taken = min(len(cells), self.capacity - self.count)
        new = slice(self.count, self.count + taken)
        self._cells[new], self._notes[new] = cells[:taken], notes[:taken]
        self._weights[new] = np.broadcast_to(weights, len(cells))[:taken]
        self.count += taken

    def thin(self, worth: np.ndarray, count: int, rng: np.random.Generator) -> None:
        """Keep about `count`, by weight times `worth`; they take on the weight of those dropped."""
        kept, chances = priority_sample(self.weights * worth, count, rng)
        self._weights[kept] /= chances
        self.keep(kept)

    def keep(self, kept: np.ndarray) -> None:
        """Drop all but these rising indices. Survivors from the end fill the holes."""
        holes = np.setdiff1d(np.arange(len(kept)), kept)
        for hole, source in zip(holes.tolist(), kept[kept >= len(kept)].tolist(), strict=True):
            for array in (self._cells, self._notes, self._weights):
                array[hole] = array[source]
        self.count = len(kept)
