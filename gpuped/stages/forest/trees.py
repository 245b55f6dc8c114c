"""A forest of complete binary trees, as flat arrays."""

from dataclasses import dataclass

import numpy as np

CLASSES = 4  # up to three body parts and the background; unused ones score 0
MAX_FEATURES = 64
MAX_DEPTH = 14
SKIPPED = -(2**15)  # every score of a region that was not judged


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose every node asks `x[i] − x[j] > t`; yes leads from node n to 2n + 2, no to 2n + 1.

    `x` is a row of features followed by one more value, the height being tried.
    """

    nodes: np.ndarray  # (trees, 2**depth − 1) int32: t << 16 | j << 8 | i
    leaves: np.ndarray  # (trees, 2**depth, CLASSES) int16, summed over the trees
    features: int  # in a row, without the height

    def __post_init__(self) -> None:
        if self.nodes.dtype != np.int32 or self.nodes.ndim != 2 or not self.nodes.size:
            raise ValueError("the forest's nodes must be a 2-D int32 array")
        if self.nodes.shape[1] != 2**self.depth - 1 or self.depth > MAX_DEPTH:
            raise ValueError(f"the forest's trees must be complete, and at most {MAX_DEPTH} deep")
        shape = len(self.nodes), 2**self.depth, CLASSES
        if self.leaves.dtype != np.int16 or self.leaves.shape != shape:
            raise ValueError(f"the forest's leaves must be int16 of shape {shape}")
        asked = max((self.nodes & 255).max(), (self.nodes >> 8 & 255).max())
        if not asked <= self.features < MAX_FEATURES:
            raise ValueError("a node of the forest asks for a feature that does not exist")
        if (self.nodes >> 16).max() == 2**15 - 1:  # a saturated difference would not exceed it
            raise ValueError("a threshold of the forest is out of range")
        if np.abs(self.leaves.astype(np.int64)).max(axis=1).sum(axis=0).max() >= -SKIPPED:
            raise ValueError("the forest's scores could overflow 16 bits")

    @property
    def depth(self) -> int:
        return self.nodes.shape[1].bit_length()
