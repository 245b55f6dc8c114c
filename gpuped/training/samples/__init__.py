"""Training windows, cut by the same stages that detection runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from gpuped.detectors.windows import Windows
from gpuped.devices import Device
from gpuped.devices.threads import parallel_map
from gpuped.evaluation import Progress
from gpuped.io.datasets import Example
from gpuped.stages.batch import Batch
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import CELL, Tiles
from gpuped.training.samples.augment import spoil

CHUNK = 16  # images read at once
SHEET_WINDOWS = 64
LEAST_HEIGHT = 24  # pixels; a smaller person has nothing to teach


@dataclass(frozen=True)
class Variation:
    """How the copies of a person differ."""

    shift: float = 0.5  # cells, either way
    zoom: float = 0.05  # of the height, either way
    stretch: float = 0.12  # of the width, either way
    heights: tuple[float, float] = (48, 260)  # pixels, drawn evenly in the log; never enlarged
    spoilt: float = 0.35  # the share that is degraded
    at_edge: float = 0.1  # the share that touches a side of the picture


def window_integrals(
    windows: Windows, images: Sequence[np.ndarray], places: Sequence[np.ndarray], device: Device
) -> np.ndarray:
    """Return int16 integrals, (N, rows + 1, channels, cols + 1), for windows in some images.

    A place is a row of centre x, centre y and person height, in pixels.
    """

    def cut(span: slice) -> np.ndarray:
        used, source = np.unique(sources[span], return_inverse=True)
        batch = Batch.pack([images[index] for index in used], device)
        x, y, height = rows[span].T
        cell = height / windows.person
        tiles = Tiles.cut(
            batch.sizes,
            source=source,
            scale=cell / CELL,
            top=y / cell - windows.rows / 2,
            left=x / cell - windows.cols / 2,
            rows=windows.rows,
            cols=windows.cols,
        )
        integrals = device.download(windows.sheet(build_octaves(batch), tiles).integrals)
        return np.stack(tiles.split(integrals, extra=1))

    sources = np.repeat(np.arange(len(images)), [len(some) for some in places])
    rows = np.concatenate([np.empty((0, 3)), *places])
    spans = [slice(at, at + SHEET_WINDOWS) for at in range(0, len(rows), SHEET_WINDOWS)]
    none = np.empty((0, windows.rows + 1, windows.channels, windows.cols + 1), np.int16)
    return np.concatenate([none, *(map if device.is_gpu else parallel_map)(cut, spans)])


def places_of(boxes: np.ndarray) -> np.ndarray:
    """Turn (N, 4) boxes into the places of windows that centre on them."""
    return np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 3] - boxes[:, 1]])


def people(
    windows: Windows,
    examples: Sequence[Example],
    count: int,
    variation: Variation,
    *,
    seed: Sequence[int],
    device: Device,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Return about `count` varied windows of people: their integrals, and their boxes in cells.

    Each image has an equal number of copies of each person, but posed photos that one person
    fills get a third as many: they are plentiful, alike, and short of background.
    """
    shares = np.array([1 / 3 if _is_portrait(example) else 1.0 for example in examples])
    total = shares @ [len(example.boxes) for example in examples]
    copies = np.maximum(np.rint(shares * count / total), 1).astype(int)

    def vary(index: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        boxes = examples[index].boxes
        boxes = boxes[boxes[:, 3] - boxes[:, 1] >= LEAST_HEIGHT]
        if not len(boxes):
            return []
        rng = np.random.default_rng([*seed, index])
        picture = Image.fromarray(examples[index].read_image())
        return [
            _copy(windows, picture, box, variation, rng, mirror=bool((copy + index) % 2))
            for box in boxes.astype(np.float64)
            for copy in range(copies[index])
        ]

    integrals, edges = [], []
    for start in range(0, len(examples), CHUNK):
        indices = range(start, min(start + CHUNK, len(examples)))
        made = [copy for some in parallel_map(vary, indices) for copy in some]
        crops, places = [copy[0] for copy in made], [copy[1][None] for copy in made]
        integrals.append(window_integrals(windows, crops, places, device))
        edges += [copy[2] for copy in made]
        progress("cutting people", indices.stop, len(examples))
    return np.concatenate(integrals), np.reshape(edges, (-1, 4))


def _is_portrait(example: Example) -> bool:
    boxes = example.boxes
    return len(boxes) == 1 and boxes[0, 3] - boxes[0, 1] > 0.75 * example.size[0]


def _copy(
    windows: Windows,
    picture: Image.Image,
    box: np.ndarray,
    variation: Variation,
    rng: np.random.Generator,
    mirror: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a crop about one person, a window's place in it, and the box in that window."""
    height, centre = box[3] - box[1], (box[:2] + box[2:]) / 2
    window = np.array([windows.cols, windows.rows])
    reach = (window / 2 + 2 + variation.shift) * height / windows.person * (1 + variation.zoom)
    reach[0] *= 1 + variation.stretch
    crop = np.concatenate([np.maximum(centre - reach, 0), np.minimum(centre + reach, picture.size)])
    if rng.random() < variation.at_edge:
        side = rng.integers(4)
        crop[side] = np.clip(box[side], crop[side % 2], crop[side % 2 + 2])

    shrink = min(np.exp(rng.uniform(*np.log(variation.heights))) / height, 1)
    stretch = 1 + rng.uniform(-1, 1) * variation.stretch
    size = np.maximum(np.rint((crop[2:] - crop[:2]) * shrink * (stretch, 1)), 1).astype(int)
    resized = picture.resize(tuple(size), Image.Resampling.HAMMING, tuple(crop))
    pixels = spoil(np.array(resized), rng, variation.spoilt)
    corners = (box.reshape(2, 2) - crop[:2]) * size / (crop[2:] - crop[:2])
    if mirror:
        pixels = pixels[:, ::-1]
        corners[:, 0] = size[0] - corners[::-1, 0]

    tall = (corners[1, 1] - corners[0, 1]) * (1 + rng.uniform(-1, 1) * variation.zoom)
    cell = tall / windows.person
    middle = corners.mean(axis=0) + rng.uniform(-1, 1, 2) * variation.shift * cell
    return pixels, np.append(middle, tall), ((corners - middle) / cell + window / 2).ravel()
