"""Tell apart the people in a mask that gives them all one value."""

import numpy as np

SPECK = 8  # pixels: a lone piece shorter than this is a slip of the brush
REACH = 0.2  # of a figure's height: a piece this near its box belongs to it
MAX_PIECES = 10_000


def split_figures(mask: np.ndarray) -> np.ndarray:
    """Number the separate figures of one class. A strap or a post may cut one into pieces."""
    from scipy import ndimage

    pieces, count = ndimage.label(mask, np.ones((3, 3)))
    if count > MAX_PIECES:
        raise ValueError(f"it has {count} separate pieces, and so is not a mask of people")
    spans = ndimage.find_objects(pieces)
    boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in spans])
    largest_first = np.argsort(-np.bincount(pieces.ravel())[1:], kind="stable")
    owners, figures = _gather(boxes[largest_first])
    # A figure that has grown may now take in a piece that seemed to stand beside it.
    owners = np.append(0, _gather(figures)[0])[owners]
    return np.append(0, owners[np.argsort(largest_first)]).astype(np.int32)[pieces]


def _gather(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the figure of each piece, from 1 (0 for a speck), and the figures' boxes."""
    owners, figures = np.zeros(len(boxes), np.int32), np.empty((0, 4))
    for piece, box in enumerate(boxes):
        (width, height), heights = box[2:] - box[:2], figures[:, 3] - figures[:, 1]
        gaps = np.maximum(figures[:, :2] - box[2:], box[:2] - figures[:, 2:])  # across, down
        # A neighbour is upright, and either stands clear or is nearly as tall.
        clear = (gaps[:, 0] > 0) & (height > 0.25 * heights)
        tall = (gaps[:, 0] > -width / 2) & (height > 0.6 * heights)
        neighbour = (clear | tall) & (height > 1.5 * width)
        near = np.flatnonzero((gaps.max(axis=1) <= REACH * heights) & ~neighbour)
        if len(near):
            nearest = near[gaps[near].max(axis=1).argmin()]
            figure = figures[nearest]
            figure[:2], figure[2:] = np.minimum(figure, box)[:2], np.maximum(figure, box)[2:]
            owners[piece] = nearest + 1
        elif height >= SPECK:
            figures = np.vstack([figures, box])
            owners[piece] = len(figures)
    return owners, figures
