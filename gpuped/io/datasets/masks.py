"""Images with masks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from gpuped.io.datasets.files import Folder
from gpuped.io.datasets.labels import Label, Picture, Sheet


def read(folder: Folder) -> Iterator[Sheet]:
    for path in folder.images:
        if "mask" not in path.parent.name.lower():
            continue
        labels = []
        for number, found in enumerate(
            ndimage.find_objects(np.array(Image.open(path), np.int32)), 1
        ):
            if found:
                box = found[1].start, found[0].start, found[1].stop, found[0].stop
                labels.append(
                    Label(
                        None, box, f"value {number}", read_mask=partial(read_instance, path, number)
                    )
                )
        yield Sheet(
            path, Picture.of(folder.image_for(path, path.stem.removesuffix("_mask"))), labels
        )


def read_instance(path: Path, number: int) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image, np.int32) == number
