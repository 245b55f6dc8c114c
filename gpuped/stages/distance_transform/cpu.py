"""One pass of the distance transform on the CPU."""

import numpy as np

from gpuped.devices.jit import jit
from gpuped.devices.threads import parallel_range
from gpuped.stages.distance_transform.layout import (
    FIRST_LINE,
    FIRST_VALUE,
    LENGTH,
    LINES,
    STIFFNESS,
)

Table = np.ndarray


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
    for index in range(len(table) - 1):
        length, lines = table[index, LENGTH], table[index, LINES]
        stiffness, first = table[index, STIFFNESS], table[index, FIRST_VALUE]
        low, high = start - table[index, FIRST_LINE], stop - table[index, FIRST_LINE]
        if low >= lines or high <= 0:
            continue
        # Less their shared term in p², the parabolas are straight lines. Their envelope is the
        # upper hull of the points (q, value − stiffness · q²), which needs no division.
        hull, lifted = np.empty(length, np.int64), np.empty(length, np.int64)
        for line in range(max(low, 0), min(high, lines)):
            size = 0
            for q in range(length):
                height = values[np.uint64(first + q * lines + line)] - stiffness * q * q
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
                source, target = hull[at] * lines + line, np.uint64(first + line * length + p)
                best[target] = lifted[at] + slope * hull[at] - stiffness * p * p
                argmax[target] = source if first_pass else sources[np.uint64(first + source)]
