"""Launches for the segmenter."""

from pathlib import Path

import numpy as np

from gpuped.devices import Array, device_of
from gpuped.devices.kernels import Kernels
from gpuped.stages import regions as frame_layout
from gpuped.stages.region_kernels import THREADS, blocks, constants
from gpuped.stages.regions import WIDTH, Regions
from gpuped.stages.superpixels import layout
from gpuped.stages.superpixels.layout import FIRST_TILE, TILE_EDGES, TILE_REGIONS

IMAGE_THREADS = 1024
KERNELS = Kernels(
    Path(__file__).with_name("kernels.cu"),
    IMAGE_THREADS=IMAGE_THREADS,
    **constants(layout, frame_layout),
)


def segment(pixels: Array, tiling: np.ndarray, thresholds: np.ndarray, regions: Regions) -> None:
    device, labels = regions.device, regions.labels
    images, tiles = len(tiling) - 1, int(tiling[-1, FIRST_TILE])
    nodes = tiles * TILE_REGIONS
    tables = device.upload(tiling), device.upload(regions.frames)
    graph = device.zeros((nodes, 4), np.uint64), device.zeros((tiles * TILE_EDGES, 2), np.uint32)
    KERNELS.launch("merge_tiles", tiles, THREADS, pixels, *tables, images, labels, *graph)
    finest = device.empty(nodes, np.int32)
    KERNELS.launch(
        "merge_images",
        images,
        IMAGE_THREADS,
        *(*tables, device.upload(regions.starts), device.upload(thresholds), regions.levels),
        *(labels, *graph),
        *(device.empty(nodes, kind) for kind in [np.uint64] * 2 + [np.uint32] * 3),
        *(device.empty(regions.slots, np.uint32), finest, regions.ancestors),
    )
    KERNELS.launch("label_pixels", blocks(labels.size), THREADS, *tables, images, finest, labels)


def subsample(labels: Array, count: int, shrink: int, shrunk: Array) -> None:
    kind = labels.dtype.itemsize, labels.dtype.kind == "i"
    sizes = labels.shape[1], count, shrink, shrunk.shape[1], shrunk.size
    KERNELS.launch("subsample", blocks(shrunk.size), THREADS, labels, *kind, *sizes, shrunk)


def expand(regions: Regions, maps: Array) -> None:
    levels, height, width = maps.shape
    KERNELS.launch(
        "expand",
        blocks(height * width),
        THREADS,
        *(regions.labels, regions.ancestors, device_of(maps).upload(regions.starts), levels),
        *(regions.shrink, regions.frames[0, WIDTH], width, height * width, maps),
    )
