"""One pass of the distance transform on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import bits, cast, fill, item, load, store, where
from gpuped.devices.threads import parallel_range
from gpuped.stages.distance_transform.layout import (
    FIRST_LINE,
    FIRST_VALUE,
    LENGTH,
    LINES,
    STIFFNESS,
)

Table = np.ndarray
Shape = tuple[int, int, int]  # a map's length, its lines, and its first value
LANES = 16
NEARBY = 16  # the longest reach at which trying every place beats the envelope


def sweep(
    table: Table, values: Table, sources: Table, first_pass: bool, best: Table, argmax: Table
) -> None:
    lines = int(table[-1, FIRST_LINE])
    parallel_range(_sweep, lines, table, values, sources, first_pass, best, argmax)


@jit
def _sweep(
    start: int,
    stop: int,
    table: Table,
    values: Table,
    sources: Table,
    first_pass: bool,
    best: Table,
    argmax: Table,
) -> None:
    nearby = np.empty(2 * LANES, np.int32)
    for index in range(len(table) - 1):
        length, lines = table[index, LENGTH], table[index, LINES]
        stiffness, first = table[index, STIFFNESS], table[index, FIRST_VALUE]
        low, high = start - table[index, FIRST_LINE], stop - table[index, FIRST_LINE]
        if low >= lines or high <= 0:
            continue
        hull, lifted = np.empty(length, np.int64), np.empty(length, np.int64)
        # A last vector of lines may overlap the one before it.
        low, high = max(low, 0), min(high, lines)
        for line in range(low, high, LANES):
            group = max(min(line, high - LANES), low)
            shape = length, lines, first
            if high - low < LANES or not _try_nearby(
                shape, stiffness, group, values, nearby, best, argmax
            ):
                for one in range(line, min(line + LANES, high)):
                    _take_envelope(shape, stiffness, one, values, hull, lifted, best, argmax)
        if not first_pass:
            for place in range(first + low * length, first + high * length):
                argmax[np.uint64(place)] = item(sources, first + item(argmax, place))


@inline
def _take_envelope(
    shape: Shape,
    stiffness: int,
    line: int,
    values: Table,
    hull: Table,
    lifted: Table,
    best: Table,
    argmax: Table,
) -> None:
    """Transform one line.

    Less their shared term in p², the parabolas are straight lines. Their envelope is the upper
    hull of the points (q, value − stiffness · q²), which needs no division.
    """
    length, lines, first = shape
    size = 0
    for q in range(length):
        height = item(values, first + q * lines + line) - stiffness * q * q
        while size >= 2:
            u, v = np.uint64(size - 2), np.uint64(size - 1)
            rise, run = lifted[v] - lifted[u], hull[v] - hull[u]
            if rise * (q - hull[v]) > (height - lifted[v]) * run:
                break
            size -= 1
        hull[np.uint64(size)], lifted[np.uint64(size)] = q, height
        size += 1
    at, one = np.uint64(0), np.uint64(1)
    for p in range(length):
        slope = 2 * stiffness * p
        while at + one < np.uint64(size) and (
            lifted[at + one] + slope * hull[at + one] > lifted[at] + slope * hull[at]
        ):
            at += one
        target = np.uint64(first + line * length + p)
        best[target] = lifted[at] + slope * hull[at] - stiffness * p * p
        argmax[target] = hull[at] * lines + line


@inline
def _try_nearby(
    shape: Shape,
    stiffness: int,
    line: int,
    values: Table,
    nearby: Table,
    best: Table,
    argmax: Table,
) -> bool:
    """Transform a vector of lines by trying each place in reach, unless that reach is long.

    No value can win from so far away that its cost exceeds the spread of its line's values.
    """
    length, lines, first = shape
    lowest = highest = load(values, first + line, 16)
    for q in range(length):
        value = load(values, first + q * lines + line, 16)
        lowest, highest = min(lowest, value), max(highest, value)
    spread = cast(highest, np.int64) - cast(lowest, np.int64)
    if bits(spread >= min(stiffness * NEARBY**2, 2**29)) or bits(lowest >= -(2**29)) != 0xFFFF:
        return False
    reach = 0
    while reach < NEARBY and bits(spread >= stiffness * (reach + 1) * (reach + 1)):
        reach += 1
    for p in range(length):
        top = fill(-(2**31), np.int32, 16)
        source = top
        for q in range(max(p - reach, 0), min(p + reach + 1, length)):
            value = load(values, first + q * lines + line, 16) - stiffness * (p - q) * (p - q)
            source = where(value > top, fill(q * lines + line, np.int32, 16), source)
            top = max(top, value)
        store(nearby, 0, top)
        store(nearby, LANES, source)
        for lane in range(LANES):
            target = np.uint64(first + (line + lane) * length + p)
            best[target], argmax[target] = item(nearby, lane), item(nearby, LANES + lane) + lane
    return True
