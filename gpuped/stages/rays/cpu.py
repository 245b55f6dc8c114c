"""Region centres and rays on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import append, cumsum, fill, item, load, store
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
X, Y, SIZE = range(3)  # a region's moments: the sums of its coordinates, later their means


def cast(regions: Regions, wanted: Table | None, centres: Table, features: Table) -> None:
    moments = np.zeros((regions.slots, 4), np.int64)
    nearest = np.full(regions.slots, NO_CENTRE)
    is_wanted = np.ones(regions.slots, bool) if wanted is None else wanted.any(axis=0)
    for frame, starts in zip(regions.frames, regions.starts, strict=False):
        height, width = frame[HEIGHT], frame[WIDTH]
        labels = regions.labels[frame[FIRST_PIXEL] :][: height * width].reshape(height, width)
        edges, lost = np.empty(width + 1, np.int32), np.zeros(starts[1] - starts[0], np.uint8)
        _find_centres(labels, regions.ancestors, starts, is_wanted, edges, lost, moments, nearest)
    shared = regions.labels, regions.ancestors, regions.frames, regions.starts, nearest
    parallel_range(_cast, regions.slots, *shared, STEPS, LOGS, centres, features)


@jit
def _find_centres(
    labels: Table,
    ancestors: Table,
    starts: Table,
    is_wanted: Table,
    edges: Table,
    lost: Table,
    moments: Table,
    nearest: Table,
) -> None:
    """Fill in `nearest` for one image. Most centroids lie in their region, and need no search."""
    height, width = labels.shape
    levels = ancestors.shape[1]
    for y in range(height):
        for run in range(_run_starts(labels[y], edges)):
            left, length = item(edges, run), item(edges, run + 1) - item(edges, run)
            slot = item(labels, y * width + left)
            if slot >= 0:
                moments[slot, X] += length * (2 * left + length - 1) >> 1
                moments[slot, Y] += length * y
                moments[slot, SIZE] += length
    for slot in range(starts[0], starts[1]):
        for level in range(1, levels):
            above = 4 * ancestors[slot, level]
            store(moments, above, load(moments, above, 4) + load(moments, 4 * slot, 4))

    for level in range(levels):
        for slot in range(starts[level], starts[level + 1]):
            size = moments[slot, SIZE]
            if size and is_wanted[slot]:
                x = moments[slot, X] = (moments[slot, X] + (size >> 1)) // size
                y = moments[slot, Y] = (moments[slot, Y] + (size >> 1)) // size
                if labels[y, x] >= 0 and ancestors[labels[y, x], level] == slot:
                    nearest[slot] = y * width + x

    # A finest region gets a bit for each level at which its ancestor has no centre yet.
    for slot in range(starts[0], starts[1]):
        for level in range(levels):
            above = ancestors[slot, level]
            lost[slot - starts[0]] |= (is_wanted[above] & (nearest[above] == NO_CENTRE)) << level
    for y in range(height):
        for run in range(_run_starts(labels[y], edges)):
            left, right = item(edges, run), item(edges, run + 1) - 1
            label = item(labels, y * width + left)
            if label < 0 or not item(lost, label - starts[0]):
                continue
            for level in range(levels):
                if not item(lost, label - starts[0]) >> level & 1:
                    continue
                slot = item(ancestors, label * levels + level)
                x = min(max(moments[slot, X], left), right)
                distance = (x - moments[slot, X]) ** 2 + (y - moments[slot, Y]) ** 2
                nearest[slot] = min(
                    nearest[slot], min(distance, MAX_DISTANCE) << 32 | y * width + x
                )


@inline
def _run_starts(row: Table, edges: Table) -> int:
    """List where each run of one label starts, and then the row's end; return how many runs."""
    edges[0], runs = 0, 1
    whole = 1 + (len(row) - 1) // 16 * 16
    for x in range(1, whole, 16):
        changes = load(row, x, 16) != load(row, x - 1, 16)
        runs = append(edges, runs, cumsum(fill(1, np.int32, 16)) + (x - 1), changes)
    for x in range(whole, len(row)):
        edges[runs] = x
        runs += row[x] != row[x - 1]
    edges[runs] = len(row)
    return runs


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
