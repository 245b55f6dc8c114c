"""Tell from their pixels which images are near copies, or frames of one camera."""

import numpy as np
from PIL import Image
from scipy import ndimage

SIDE = 32  # of a thumbnail
ALIKE = 0.6  # the correlation from which two thumbnails show the same view
BLOCK = 512  # thumbnails compared at once


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """Return a unit vector of an image's coarse edges, which light and compression hardly move."""
    small = Image.fromarray(pixels).convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
    grey = np.asarray(small, np.float32)
    edges = (grey - ndimage.uniform_filter(grey, 5)).ravel()
    return edges / max(np.linalg.norm(edges), np.float32(1))


def nearest_earlier(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each thumbnail the earlier one that is most like it, and their correlation."""
    nearest, likeness = [], []
    for start in range(0, len(thumbnails), BLOCK):
        block = thumbnails[start : start + BLOCK] @ thumbnails[: start + BLOCK].T
        block[~np.tri(len(block), block.shape[1], start - 1, dtype=bool)] = -1
        nearest.append(block.argmax(axis=1))
        likeness.append(block.max(axis=1))
    return np.concatenate(nearest), np.concatenate(likeness)


def usual_distance(thumbnails: np.ndarray) -> float:
    """Return how far apart two frames of one camera are, if they have nothing else in common."""
    sample = thumbnails[:: -(-len(thumbnails) // BLOCK)]
    return float(np.median(1 - (sample @ sample.T)[np.triu_indices(len(sample), 1)]))


def in_time_order(thumbnails: np.ndarray) -> np.ndarray:
    """Return indices that put one camera's frames in order, if their names have not done so.

    Where each frame has a near copy but it is not its neighbour, the names are shuffled. The
    frames are then chained, each time taking the one most like any that is already in the chain.
    """
    count, usual = len(thumbnails), usual_distance(thumbnails)
    to_neighbour = np.median(1 - (thumbnails[1:] * thumbnails[:-1]).sum(axis=1))
    to_nearest = np.median(1 - nearest_earlier(thumbnails)[1])
    if to_nearest > usual / 5 or to_neighbour < 2 * usual / 3:
        return np.arange(count)
    chain = [int((thumbnails @ thumbnails.mean(axis=0)).argmin())]
    likeness = np.full(count, -1, np.float32)
    while len(chain) < count:
        likeness = np.maximum(likeness, thumbnails @ thumbnails[chain[-1]])
        likeness[chain] = -np.inf
        chain.append(int(likeness.argmax()))
    return np.array(chain[::-1])
