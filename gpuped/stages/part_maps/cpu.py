"""Outlines and part maps on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import (
    Lanes,
    cast,
    cumsum,
    fill,
    gather,
    item,
    last,
    load,
    lookup,
    sqrt,
    store,
    view,
    where,
)
from gpuped.devices.threads import parallel_range
from gpuped.stages.forest.trees import CLASSES, SKIPPED
from gpuped.stages.part_maps.layout import (
    CHANNELS,
    FIRST_FACING,
    GAINS,
    LINK_SHIFT,
    LINK_SIZE,
    LONGEST,
    PART_CHANNELS,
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
    ROWS,
    Planes,
)
from gpuped.stages.regions import FIRST_PIXEL, HEIGHT, WIDTH, Regions

Table = np.ndarray
Sources = tuple[Table, Table, Table, Table]  # labels, codes, the outline table, and gains
WEIGHT = 1 << WEIGHT_BITS
# Which of a region's gains scales each channel, and 255 for the channels that none does.
GAIN_OF = np.minimum(np.arange(CHANNELS), PART_CHANNELS).astype(np.uint8)
UNGAINED = np.zeros(CHANNELS, np.uint8)
UNGAINED[PART_CHANNELS:FIRST_FACING] = UNGAINED[TOTAL] = 255


def trace_outlines(regions: Regions, codes: Table) -> None:
    rows = int(regions.frames[:, HEIGHT].sum())
    maps = regions.labels, regions.ancestors, regions.frames
    parallel_range(_trace_outlines, rows, *maps, first_rank(regions.levels), codes)


def mix_levels(regions: Regions, scores: Table, link: Table, parts: int, gains: Table) -> None:
    parallel_range(_mix_levels, regions.slots, regions.ancestors, scores, link, parts, gains)


def pool(
    regions: Regions,
    planes: Planes,
    codes: Table,
    table: Table,
    gains: Table,
    wanted: Table | None,
    maps: Table,
) -> None:
    rows = int(planes.table[-1, FIRST_ROW])
    wanted = np.ones(planes.cells, np.uint8) if wanted is None else wanted
    sources = regions.labels, codes, table, gains.view(np.uint32)
    parallel_range(_pool, rows, planes.table, regions.frames, sources, wanted, maps)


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
def _differs(ring: Table, index: int, own: Lanes) -> Lanes:
    return min(abs(load(ring, index, 8) - own), 1)


@jit
def _mix_levels(
    start: int, stop: int, ancestors: Table, scores: Table, link: Table, parts: int, gains: Table
) -> None:
    slots, levels = ancestors.shape
    is_part = fill(parts, np.int32, 4) >= cumsum(fill(1, np.int32, 4))
    for band in range(len(gains)):
        for slot in range(start, stop):
            totals, judged = fill(0, np.int32, 4), 0
            for level in range(levels):
                at = (band * slots + item(ancestors, slot * levels + level)) * CLASSES
                if item(scores, at) != SKIPPED:
                    entry = (load(scores, at, 4) >> LINK_SHIFT) + LINK_SIZE // 2
                    totals += cast(gather(link, min(max(entry, 0), LINK_SIZE - 1)), np.int32)
                    judged += 1
            means = where(is_part, cast(cast(totals, np.float32) / max(judged, 1), np.int32), 0)
            store(gains, (band * slots + slot) * GAINS, cast(means, np.uint8))
            gains[band, slot, PART_CHANNELS] = min(last(cumsum(means)), 255)


@inline
def first_past(index: int, cell: int, size: int) -> int:
    """Return the first pixel whose centre is past the centre of cell `index`, or else `size`."""
    return min(max(((2 * index + 1) * cell + CELL_ONE) // (2 * CELL_ONE), 0), size)


@inline
def _lay_gaps(cell: int, edges: Table, shares: Table) -> None:
    """List the pixel at which each gap starts, and each pixel's weight in the cell at its end."""
    for gap in range(len(edges) - 1):
        edges[gap + 1] = first_past(gap, cell, len(shares))
        for pixel in range(edges[gap], edges[gap + 1]):
            place = ((2 * pixel + 1) * CELL_ONE + cell << WEIGHT_BITS - 1) // cell
            shares[pixel] = place - WEIGHT * gap


@jit
def _pool(
    start: int,
    stop: int,
    planes: Table,
    frames: Table,
    sources: Sources,
    wanted: Table,
    maps: Table,
) -> None:
    """Visit each pixel once, by the gaps between the cells' centres.

    Gap g lies between cells g − 1 and g, and is shared between them. What is owed to cell g is
    carried on to the next gap, both down the columns of pixels and along the row of cells.
    """
    for index in range(len(planes) - 1):
        plane = planes[index]
        top = max(start - plane[FIRST_ROW], 0)
        bottom = min(stop, planes[index + 1, FIRST_ROW]) - plane[FIRST_ROW]
        cell, columns, first_cell = plane[CELL_SIDE], plane[COLUMNS], plane[FIRST_CELL]
        if not _is_any(wanted, first_cell + top * columns, first_cell + bottom * columns):
            continue
        frame = frames[plane[FRAME]]
        height, width = frame[HEIGHT], frame[WIDTH]
        shift = 0  # keeps the sums of large cells within 31 bits
        while cell > 4 * CELL_ONE << (shift >> 1):
            shift += 2
        edges = np.zeros(max(plane[ROWS], columns) + 2, np.int32)
        shares = np.zeros(max(height, width), np.int32)
        _lay_gaps(cell, edges, shares)
        from_above = np.zeros(width * CHANNELS, np.int32)
        sums = np.zeros((columns + 1) * CHANNELS, np.int32)
        is_needed = np.zeros(columns + 2, np.int32)  # in the row above a gap or below it
        labels, codes, table, gains = sources
        first, band = frame[FIRST_PIXEL], plane[BAND]
        inputs = labels[first:], codes[first:], table[band], gains[band]

        for down in range(top, bottom + 1):
            above = first_cell + max(down - 1, top) * columns
            below = first_cell + min(down, bottom - 1) * columns
            if not _is_any(wanted, above, below + columns):
                continue
            for x in range(columns):
                is_needed[np.uint64(x + 1)] = item(wanted, above + x) | item(wanted, below + x)
            span = min(edges[down], height), min(edges[down + 1], height)
            from_left = fill(0, np.int32, 16)
            for across in range(columns + 1):
                if not item(is_needed, across) | item(is_needed, across + 1):
                    continue
                whole = onward = fill(0, np.int32, 16)
                for x in range(item(edges, across), min(item(edges, across + 1), width)):
                    upper, lower = _sum_column(inputs, x, width, span, shares)
                    column = load(from_above, x * CHANNELS, 16) + upper >> shift
                    store(from_above, x * CHANNELS, lower)
                    whole, onward = whole + column, onward + column * item(shares, x)
                store(sums, across * CHANNELS, from_left + whole * WEIGHT - onward)
                from_left = onward
            # In a loop of their own, the cells' long chains of arithmetic overlap.
            for x in range(columns if down > top else 0):
                if item(wanted, above + x):
                    finished = finish_cell(load(sums, (x + 1) * CHANNELS, 16), cell)
                    store(maps, (above + x) * CHANNELS, finished)


@inline
def _is_any(mask: Table, start: int, stop: int) -> bool:
    found = np.uint8(0)
    for index in range(start, stop):
        found = max(found, item(mask, index))
    return bool(found)


@inline
def _sum_column(
    sources: Sources, x: int, width: int, span: tuple[int, int], shares: Table
) -> tuple[Lanes, Lanes]:
    """Return what a span of a column of pixels adds to the cells above it, and to those below."""
    labels, codes, table, gains = sources
    whole = lower = fill(0, np.int32, 16)
    for y in range(span[0], span[1]):
        pixel = y * width + x
        adds = load(table, item(codes, pixel) * CHANNELS, 16)
        verdict = fill(item(gains, item(labels, pixel)), np.uint32, 4)
        gain = lookup(view(verdict, np.uint8), load(GAIN_OF, 0, 16)) | load(UNGAINED, 0, 16)
        product = cast(cast(adds, np.uint16) * cast(gain, np.uint16), np.int32)
        whole, lower = whole + product, lower + product * item(shares, y)
    return whole * WEIGHT - lower, lower


@inline
def finish_cell(sums: Lanes, cell: int) -> Lanes:
    """Turn a cell's sums into its bytes."""
    channel = cumsum(fill(1, np.int32, 16)) - 1
    scale = (1 << 47) // max(last(sums), 1)
    means = cast(cast(sums, np.int64) * scale >> 31, np.int32)
    # An outline's share of the pixels shrinks as cells grow; its length does not.
    lengths = cast(cast(means, np.int64) * cell >> 16, np.int32)
    outlines = where((channel >= PART_CHANNELS) ^ (channel >= FIRST_FACING), lengths, 0)
    lengths = min(where(channel != TOTAL, lengths, last(cumsum(outlines)) >> 1), LONGEST)
    twice_roots = cast(sqrt(cast(lengths, np.float32) / (LONGEST / 254**2)), np.int32)
    return cast(
        where(channel >= PART_CHANNELS, twice_roots + 1 >> 1, min(means >> 9, 127)), np.int8
    )
