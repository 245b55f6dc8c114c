"""Region centres and rays on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.threads import parallel_range
from gpuped.stages.rays.layout import (
    LOGS,
    MAX_DISTANCE,
    MAX_STEPS,
    NO_CENTRE,
    RAYS,
    SLOPE_BITS,
    STEPS,
    UNUSED,
)
from gpuped.stages.regions import FIRST_PIXEL, HEIGHT, WIDTH, Regions

Table = np.ndarray


def cast(regions: Regions, centres: Table, features: Table) -> None:
    moments = np.zeros((regions.slots, 3), np.int64)
    nearest = np.full(regions.slots, NO_CENTRE)
    shared = regions.labels, regions.ancestors, regions.frames, regions.starts, nearest
    parallel_range(_find_centres, regions.starts[:, 1:].size, *shared, moments)
    parallel_range(_cast, regions.slots, *shared, STEPS, LOGS, centres, features)


@inline
def _run_starts(row: Table, edges: Table) -> np.int64:
    """List where each run of one label starts, and then the row's end; return how many runs."""
    edges[0] = 0
    runs = np.uint64(1)
    for x in range(np.uint64(1), np.uint64(len(row))):
        edges[runs] = x
        runs += np.uint64(row[x] != row[x - np.uint64(1)])
    edges[runs] = len(row)
    return np.int64(runs)


@jit
def _find_centres(
    start: int,
    stop: int,
    labels: Table,
    ancestors: Table,
    frames: Table,
    starts: Table,
    nearest: Table,
    moments: Table,
) -> None:
    """Each job is one level of one image; a call's levels of an image share their scans."""
    levels = ancestors.shape[1]
    for image in range(start // levels, (stop - 1) // levels + 1):
        low, high = max(start - image * levels, 0), min(stop - image * levels, levels)
        height, width = frames[image, HEIGHT], frames[image, WIDTH]
        edges = np.empty(width + 1, np.int64)
        for y in range(height):
            first = frames[image, FIRST_PIXEL] + y * width
            row = labels[first : first + width]
            for run in range(_run_starts(row, edges)):
                left, length = edges[run], edges[run + 1] - edges[run]
                for level in range(low, high * (row[left] >= 0)):
                    slot = np.uint32(ancestors[np.uint32(row[left]), level])
                    moments[slot, 0] += length * (2 * left + length - 1) >> 1
                    moments[slot, 1] += length * y
                    moments[slot, 2] += length
        for region in range(starts[image, low], starts[image, high]):
            size = max(moments[region, 2], 1)
            moments[region, 0] = (moments[region, 0] + (size >> 1)) // size
            moments[region, 1] = (moments[region, 1] + (size >> 1)) // size
        for y in range(height):
            first = frames[image, FIRST_PIXEL] + y * width
            row = labels[first : first + width]
            for run in range(_run_starts(row, edges)):
                left, right = edges[run], edges[run + 1] - 1
                for level in range(low, high * (row[left] >= 0)):
                    slot = np.uint32(ancestors[np.uint32(row[left]), level])
                    x = min(max(moments[slot, 0], left), right)
                    distance = (x - moments[slot, 0]) ** 2 + (y - moments[slot, 1]) ** 2
                    key = min(distance, MAX_DISTANCE) << 32 | y * width + x
                    nearest[slot] = min(nearest[slot], key)


@jit
def _cast(
    start: int,
    stop: int,
    labels: Table,
    ancestors: Table,
    frames: Table,
    starts: Table,
    nearest: Table,
    steps: Table,
    logs: Table,
    centres: Table,
    features: Table,
) -> None:
    image = 0
    for slot in range(start, stop):
        while starts[image, -1] <= slot:
            image += 1
        if nearest[slot] == NO_CENTRE:
            centres[slot] = -1
            features[slot] = UNUSED
            continue
        level = 0
        while starts[image, level + 1] <= slot:
            level += 1
        height, width = np.uint64(frames[image, HEIGHT]), np.uint64(frames[image, WIDTH])
        first = np.uint64(frames[image, FIRST_PIXEL])
        centre_y, centre_x = divmod(nearest[slot] & 0xFFFFFFFF, frames[image, WIDTH])
        centres[slot, 0], centres[slot, 1] = centre_x, centre_y
        total = 0
        for ray in range(RAYS):
            x, y = (2 * centre_x + 1) << SLOPE_BITS - 1, (2 * centre_y + 1) << SLOPE_BITS - 1
            count = 1
            while count < MAX_STEPS:
                x, y = x + steps[ray, 0], y + steps[ray, 1]
                column, row = np.uint64(x >> SLOPE_BITS), np.uint64(y >> SLOPE_BITS)
                if column >= width or row >= height:
                    break
                label = labels[first + row * width + column]
                if label < 0 or ancestors[np.uint32(label), level] != slot:
                    break
                count += 1
            features[slot, ray] = logs[count] + steps[ray, 2]
            total += count
        # A mean of the lengths, not of their logs; in quarter steps, since most regions are small.
        features[slot, RAYS] = logs[min(total * 4 // RAYS, MAX_STEPS)] - logs[4]
