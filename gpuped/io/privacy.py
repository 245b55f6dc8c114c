"""Hide who is in a picture."""

import numpy as np
from PIL import Image

BLOCKS = 2, 4  # across and down a box


def pixelated(pixels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Return a copy of RGB pixels in which each box is a few blocks of plain colour."""
    picture = Image.fromarray(pixels)
    for x0, y0, x1, y1 in xyxy.tolist():
        box = int(x0), int(y0), int(x1) + 1, int(y1) + 1
        person = picture.crop(box)
        blocks = person.resize(BLOCKS, Image.Resampling.BOX)
        picture.paste(blocks.resize(person.size, Image.Resampling.NEAREST), box)
    return np.array(picture)
