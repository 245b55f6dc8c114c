"""Turn whatever users call an image into RGB bytes."""

from typing import Any

import numpy as np
from PIL import Image


def as_rgb(image: Any) -> np.ndarray:
    """Return a path, PIL image or host array as (H, W, 3) uint8."""
    if isinstance(image, np.ndarray):
        return image
    with Image.open(image) as opened:
        return np.array(opened.convert("RGB"))
