"""MOT text, beside frames or a video."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gpuped.io.datasets.files import Folder
from gpuped.io.datasets.frames import Frames
from gpuped.io.datasets.labels import Label, Picture, Sheet


def read(folder: Folder) -> Iterator[Sheet]:
    for path in folder.files:
        if path.name != "gt.txt":
            continue
        video = Frames(folder.ending(".avi", ".mp4")[0])
        sheets = [
            Sheet(path, Picture(f"{video.path}#{n}", video.size, partial(video.read, n)))
            for n in range(video.count)
        ]
        for line, (frame, _, x, y, w, h, *_) in enumerate(
            np.loadtxt(path, delimiter=",").tolist(), 1
        ):
            sheets[int(frame) - 1].labels.append(
                Label(None, (x - 1, y - 1, x - 1 + w, y - 1 + h), f"line {line}", amodal=True)
            )
        yield from sheets
