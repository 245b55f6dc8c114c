"""Outlines and part maps on the CPU."""

from typing import Any

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import cast, fill, load, store
from gpuped.devices.threads import parallel_range
from gpuped.stages.forest.trees import SKIPPED
from gpuped.stages.part_maps.layout import (
    CHANNELS,
    CODES,
    FIRST_FACING,
    LINK_SHIFT,
    LINK_SIZE,
    LONGEST,
    PART_CHANNELS,
    ROOTS,
    TOTAL,
    WEIGHT_BITS,
    first_rank,
)
from gpuped.stages.planes import (
    BAND,
    CELL_ONE,
    CELL_SIDE,
    COLUMNS,
    FIRST_CELL,
    FIRST_ROW,
    FRAME,
    Planes,
)
from gpuped.stages.regions import FIRST_PIXEL, HEIGHT, WIDTH, Regions

Table = np.ndarray
WEIGHT = 1 << WEIGHT_BITS


def trace_outlines(regions: Regions, codes: Table) -> None:
    rows = int(regions.frames[:, HEIGHT].sum())
    maps = regions.labels, regions.ancestors, regions.frames
    parallel_range(_trace_outlines, rows, *maps, first_rank(regions.levels), codes)


def mix_levels(regions: Regions, scores: Table, link: Table, parts: int, gains: Table) -> None:
    parallel_range(_mix_levels, regions.slots, regions.ancestors, scores, link, parts, gains)


def pool(
    regions: Regions, planes: Planes, codes: Table, table: Table, gains: Table, maps: Table
) -> None:
    rows = int(planes.table[-1, FIRST_ROW])
    sources = regions.labels, codes, table, gains
    parallel_range(_pool, rows, planes.table, regions.frames, *sources, ROOTS, maps)


@jit
def _trace_outlines(
    start: int, stop: int, labels: Table, ancestors: Table, frames: Table, rank: int, codes: Table
) -> None:
    levels = ancestors.shape[1]
    first_row = 0
    for image in range(len(frames) - 1):
        height, width = frames[image, HEIGHT], frames[image, WIDTH]
        top, bottom = max(start - first_row, 0), min(stop - first_row, height)
        first_row += height
        if top >= bottom:
            continue
        first = frames[image, FIRST_PIXEL]
        stride = width + 10  # a repeated pixel on each side, and room for a whole last vector
        ring = np.zeros((3, levels, stride), np.int32)
        line = np.empty(stride, np.int32)
        for y in range(top - 1, bottom + 1):
            source = labels[first + min(max(y, 0), height - 1) * width :]
            for level in range(levels):
                row = ring[(y + 3) % 3, level]
                for x in range(np.uint64(width)):
                    row[x + np.uint64(1)] = ancestors[np.uint32(source[x]), level]
                row[0], row[width + 1] = row[1], row[width]
            if y <= top:
                continue
            line[:] = 0
            for level in range(levels):
                up = ((y + 1) % 3 * levels + level) * stride
                middle = ((y + 2) % 3 * levels + level) * stride
                down = (y % 3 * levels + level) * stride
                for x in range(0, width, 8):
                    own = load(ring, middle + x + 1, 8)
                    falling = _differs(ring, down + x + 2, own) - _differs(ring, up + x, own)
                    rising = _differs(ring, up + x + 2, own) - _differs(ring, down + x, own)
                    across = _differs(ring, middle + x + 2, own) - _differs(ring, middle + x, own)
                    along = _differs(ring, down + x + 1, own) - _differs(ring, up + x + 1, own)
                    response = (along * 2 + falling - rising) * 9 + across * 2 + falling + rising
                    code = (response + (rank + level) * 81 + 41) * min(abs(response), 1)
                    store(line, x, max(load(line, x, 8), code))
            target = codes[first + (y - 1) * width :]
            for x in range(np.uint64(width)):
                target[x] = line[x]


@inline
def _differs(ring: Table, index: int, own: Any) -> Any:
    return min(abs(load(ring, index, 8) - own), 1)


@jit
def _mix_levels(
    start: int, stop: int, ancestors: Table, scores: Table, link: Table, parts: int, gains: Table
) -> None:
    for band in range(len(gains)):
        for slot in range(start, stop):
            gain = gains[band, slot]
            person = 0
            for part in range(PART_CHANNELS):
                total = judged = 0
                for level in range(ancestors.shape[1] * (part < parts)):
                    score = scores[band, np.uint32(ancestors[slot, level]), part]
                    entry = min(max((score >> LINK_SHIFT) + LINK_SIZE // 2, 0), LINK_SIZE - 1)
                    total += link[entry] * (score != SKIPPED)
                    judged += score != SKIPPED
                gain[part] = np.uint32(total) // np.uint32(max(judged, 1))
                person += gain[part]
            for channel in range(PART_CHANNELS, CHANNELS):
                gain[channel] = min(person, 255) if FIRST_FACING <= channel < TOTAL else 255


@inline
def _place(pixel: int, cell: int) -> int:
    """Return where a pixel's centre lies, in parts of a cell from the centre of cell −1."""
    return ((2 * pixel + 1) * CELL_ONE + cell << WEIGHT_BITS - 1) // cell


@jit
def _pool(
    start: int,
    stop: int,
    planes: Table,
    frames: Table,
    labels: Table,
    codes: Table,
    table: Table,
    gains: Table,
    roots: Table,
    maps: Table,
) -> None:
    for index in range(len(planes) - 1):
        plane = planes[index]
        top = max(start - plane[FIRST_ROW], 0)
        bottom = min(stop, planes[index + 1, FIRST_ROW]) - plane[FIRST_ROW]
        if top >= bottom:
            continue
        height, width = frames[plane[FRAME], HEIGHT], frames[plane[FRAME], WIDTH]
        first, cell, columns = frames[plane[FRAME], FIRST_PIXEL], plane[CELL_SIDE], plane[COLUMNS]
        first_code, first_gain = plane[BAND] * CODES, plane[BAND] * gains.shape[1]
        shift = 0  # keeps the sums of large cells within 31 bits
        while cell > 4 * CELL_ONE << (shift >> 1):
            shift += 2
        places = np.empty(width, np.int64)
        for x in range(width):
            places[x] = _place(x, cell)
        weights = np.empty(2 * cell // CELL_ONE + 3, np.int32)
        sums = np.empty((columns + 3, CHANNELS), np.int32)
        for row in range(top, bottom):
            low = max(((2 * row - 1) * cell + CELL_ONE) // (2 * CELL_ONE), 0)
            high = min(((2 * row + 3) * cell + CELL_ONE) // (2 * CELL_ONE), height)
            for y in range(low, high):
                weights[y - low] = max(WEIGHT - abs(_place(y, cell) - WEIGHT * (row + 1)), 0)
            sums[:] = 0
            for x in range(width):
                column = fill(0, np.int32, 16)
                pixel = np.uint64(first + low * width + x)
                for step in range(np.uint64(high - low)):
                    adds = cast(load(table, (first_code + codes[pixel]) * CHANNELS, 16), np.uint16)
                    gain = cast(load(gains, (first_gain + labels[pixel]) * CHANNELS, 16), np.uint16)
                    column += cast(adds * gain, np.int32) * weights[step]
                    pixel += np.uint64(width)
                column = column >> shift
                left, share = (places[x] >> WEIGHT_BITS) * CHANNELS, places[x] & WEIGHT - 1
                store(sums, left, load(sums, left, 16) + column * (WEIGHT - share))
                store(sums, left + CHANNELS, load(sums, left + CHANNELS, 16) + column * share)
            for x in range(columns):
                source, target = sums[x + 1], maps[plane[FIRST_CELL] + row * columns + x]
                scale = (1 << 47) // max(source[TOTAL], 1)
                for channel in range(PART_CHANNELS):
                    target[channel] = min(source[channel] * scale >> 40, 127)
                total = 0
                for channel in range(PART_CHANNELS, TOTAL):
                    # An outline's share of the pixels shrinks as cells grow; its length does not.
                    length = (source[channel] * scale >> 31) * cell >> 16
                    target[channel] = roots[np.uint64(min(length, LONGEST))]
                    total += length * (channel < FIRST_FACING)
                target[TOTAL] = roots[np.uint64(min(total >> 1, LONGEST))]
