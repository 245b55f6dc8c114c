"""Pictures of what a sliding-window model sees."""

from math import ceil

import numpy as np
from matplotlib import colormaps
from PIL import Image

from gpuped.detectors.model import Model, Run, Search
from gpuped.devices import CPU
from gpuped.stages.batch import Batch
from gpuped.stages.hot import hot_histograms
from gpuped.stages.rows import SCORE, SUBPIXEL, X0, Y1

BLOCK = 8  # pixels
FORMULAS = ("brighter than both neighbours", "brightest", "edgier than both neighbours", "edgiest")


def explain(model: Model, image: np.ndarray, search: Search) -> dict[str, np.ndarray]:
    """Return titled RGB pictures: the response, and the HOT channels under each formula."""
    grey = np.array(Image.fromarray(image).convert("L"))
    pictures = {"Response: the confidence of each window": _response(model, image, grey, search)}
    counts = hot_histograms(np.pad(grey, ((0, BLOCK - 1), (0, BLOCK - 1)), "edge"), BLOCK)
    for formula, name in enumerate(FORMULAS):
        channels = np.moveaxis(counts[:, :, formula], 2, 0)
        shades = _heat(channels / max(np.percentile(channels, 99.5), 1))
        # The eight templates surround the picture, like the neighbours of a pixel.
        small = np.asarray(Image.fromarray(image).resize(channels.shape[:0:-1]))
        tiles = np.pad(np.insert(shades, 4, small, 0), ((0, 0), (1, 1), (1, 1), (0, 0)))
        grid = np.vstack([np.hstack(list(row)) for row in np.split(tiles, 3)])
        pictures[f"HOT formula {formula + 1}, {name}: four lines, then four corners"] = grid
    return pictures


def _response(model: Model, image: np.ndarray, grey: np.ndarray, search: Search) -> np.ndarray:
    """Paint each window that got a final score, before suppression, as a glow about its centre."""
    run = Run(CPU, search)
    model.find(Batch.pack([image], CPU), run)
    lists = dict(run.lists)
    rows = lists.get("rescored", lists["candidates"]).download()
    response = np.zeros(grey.shape, np.float32)
    boxes, confidences = (
        rows[:, X0 : Y1 + 1] / SUBPIXEL,
        model.calibration.confidence(rows[:, SCORE]),
    )
    for (x0, y0, x1, y1), confidence in zip(boxes.tolist(), confidences, strict=True):
        (down, tall), (across, wide) = _arch(y0, y1, grey.shape[0]), _arch(x0, x1, grey.shape[1])
        patch = response[down, across]
        np.maximum(patch, confidence * np.outer(tall, wide), out=patch)
    return (0.7 * _heat(response) + 0.3 * grey[..., None]).astype(np.uint8)


def _arch(start: float, stop: float, size: int) -> tuple[slice, np.ndarray]:
    """Return the pixels of a span, and weights that fall from 1 in its middle to 0 at its ends."""
    first, last = (min(max(ceil(edge), 0), size) for edge in (start, stop))
    return slice(first, last), np.sin(np.pi * (np.arange(first, last) - start) / (stop - start))


def _heat(values: np.ndarray) -> np.ndarray:
    return colormaps["inferno"](values.clip(0, 1), bytes=True)[..., :3]
