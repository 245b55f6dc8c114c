"""Pictures of what an RRR model sees, after figures 2 and 4 of the paper."""

import numpy as np
from PIL import Image, ImageDraw

from gpuped.detectors.model import Run, Search
from gpuped.detectors.rrr import Rrr
from gpuped.devices import CPU
from gpuped.stages.batch import Batch
from gpuped.stages.part_maps.layout import PART_CHANNELS
from gpuped.stages.planes import BAND, CELL_ONE, CELL_SIDE
from gpuped.stages.rays import DIRECTIONS, OCTAVE, RAYS, UNUSED, Rays, rays_of
from gpuped.stages.regions import Regions
from gpuped.stages.superpixels import label_maps

RAY_REGIONS = 60  # the largest regions show their rays


def explain(model: Rrr, image: np.ndarray, search: Search) -> dict[str, np.ndarray]:
    """Return titled (H, W, 3) uint8 pictures of each stage, for an RGB image.

    Part probabilities depend on the height being tried; they are shown for the best response's.
    Red is the upper part, green the middle and blue the lower.
    """
    height, width = size = image.shape[0], image.shape[1]
    regions = model.segmenter.segment(Batch.pack([image], CPU))
    rays, maps = rays_of(regions), label_maps(regions, size)
    level = regions.levels // 2
    palette = np.random.default_rng(0).integers(40, 216, (regions.slots, 3), np.uint8)
    superpixels = palette[maps[level]]

    heat, best = np.full(size, -np.inf, np.float32), -np.inf
    verdicts = np.zeros((regions.slots, PART_CHANNELS), np.uint8)
    for response in model.responses(regions, Run(CPU, search)):
        planes = response.planes
        gains = model.classifier.mix(regions, model.classifier.judge(rays, planes))
        for plane, totals in zip(planes.table, planes.split(response.totals), strict=False):
            side = plane[CELL_SIDE] * planes.shrink / CELL_ONE
            rows, columns = (
                np.rint(np.arange(pixels) / side).astype(int).clip(0, cells - 1)
                for pixels, cells in zip(size, totals.shape, strict=True)
            )
            np.maximum(heat, totals.astype(np.float32)[rows][:, columns], out=heat)
            if totals.max() > best:
                best, verdicts = totals.max(), gains[plane[BAND], :, :PART_CHANNELS]
    likeliest = verdicts * (np.arange(PART_CHANNELS) == verdicts.argmax(axis=1)[:, None])
    response_map = np.repeat(image.mean(axis=2, keepdims=True, dtype=np.float32) * 0.4, 3, axis=2)
    response_map[..., 0] += (255 - response_map[..., 0]) * model.calibration.confidence(heat) ** 0.5
    return {
        "Superpixels": superpixels,
        "Rays": _draw_rays(superpixels // 2, regions, rays, level),
        "Part probabilities": verdicts[maps[0]],
        "Likeliest part": likeliest[maps[0]],
        "Response": response_map.astype(np.uint8).reshape(height, width, 3),
    }


def _draw_rays(canvas: np.ndarray, regions: Regions, rays: Rays, level: int) -> np.ndarray:
    picture = Image.fromarray(canvas)
    pen = ImageDraw.Draw(picture)
    slots = np.arange(*regions.starts[0, level : level + 2])
    slots = slots[rays.log_lengths[slots, RAYS] != UNUSED]
    for slot in slots[np.argsort(-rays.log_lengths[slots, RAYS], kind="stable")[:RAY_REGIONS]]:
        centre = (rays.centres[slot] + 0.5) * regions.shrink
        lengths = (2 ** (rays.log_lengths[slot, :RAYS, None] / OCTAVE) - 0.5) * regions.shrink
        for end in (centre + DIRECTIONS * lengths)[::2]:
            pen.line([*centre, *end], "white")
    return np.array(picture)
