"""Close-ups on the CPU."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, every, fill, load, reverse, where
from gpuped.stages.box_head.cpu import edge_of, output_of
from gpuped.stages.box_head.head import BoxHead
from gpuped.stages.close_ups.formulas import (
    FIT_ONE,
    LEAST_MERIT,
    MISFIT,
    NEAR_COLS,
    NEAR_ROWS,
    Framing,
)
from gpuped.stages.network_input.cpu import PIXELS, store_cells
from gpuped.stages.network_input.formulas import BLOCK, NO_CHROMA
from gpuped.stages.pyramid.resample import patch, resample
from gpuped.stages.pyramid.tiles import HEIGHT, OCTAVES, ONE, STEP, VIEW_COLUMNS, WIDTH, X, Y
from gpuped.stages.rows import IMAGE, SCORE, SUBPIXEL, X0, X1, Y0, Y1, Rows

UNIT = ONE // SUBPIXEL
CELLS = PIXELS // BLOCK  # of a line, that are taken at once
Numbers = tuple[int, int, int, int]


def close_up_input(
    octaves: np.ndarray,
    layout: np.ndarray,
    boxes: Rows,
    span: range,
    framing: Framing,
    out: np.ndarray,
) -> None:
    _fill_cells(octaves, layout, boxes.data[span.start : span.stop], framing.numbers, out)


def reconsider(
    features: np.ndarray,
    stride: int,
    head: BoxHead,
    layout: np.ndarray,
    boxes: Rows,
    span: range,
    framing: Framing,
    margin: int,
    least: int,
    out: Rows,
) -> None:
    rows = boxes.data[span.start : span.stop].copy()
    _reconsider(features, stride, head.weights, layout, framing.numbers, margin, rows)
    out.extend([rows[rows[:, SCORE] >= least]])


@inline
def _place(box: np.ndarray, framing: Numbers) -> Numbers:
    """Return a close-up's left and top, and a pixel's width and height, in 1/ONE of the image's."""
    rows, cols, height, width = framing
    down = max((box[Y1] - box[Y0]) * UNIT // height, 1)
    across = max((box[X1] - box[X0]) * UNIT // width, down)
    left = ((box[X0] + box[X1]) * UNIT - cols * across) >> 1
    return left, ((box[Y0] + box[Y1]) * UNIT - rows * down) >> 1, across, down


@inline
def _aim(layout: np.ndarray, place: Numbers, finest: int, view: np.ndarray) -> int:
    """Fill a view with a sample for every 2**finest pixels. Return its step down."""
    left, top, across, down = place
    across, down, octave = across << finest, down << finest, finest
    while across >> octave >= 2 * ONE and octave < OCTAVES - 1:
        octave += 1
    across, down = across >> octave, max(down >> octave, 1)
    for column in range(X):
        view[column] = layout[octave, column]
    view[X], view[STEP] = (left >> octave) + ((across - ONE) >> 1), across
    view[Y] = (top >> octave) + ((down - ONE) >> 1)
    return down


@inline
def _is_inside(start: int, step: int, cell: int, side: int) -> bool:
    return 0 <= start + (BLOCK * cell + 1) * step < side * ONE


@inline
def _luma(plane: np.ndarray, y: int, x: int, is_shown: Lanes) -> Lanes:
    return cast(reverse(where(is_shown, load(plane, y * plane.shape[1] + x, PIXELS), 0)), np.uint8)


@inline
def _chroma(plane: np.ndarray, y: int, x: int, is_shown: Lanes) -> Lanes:
    samples = load(plane, y // BLOCK * plane.shape[1] + x // BLOCK, CELLS)
    return cast(reverse(where(is_shown, samples, NO_CHROMA)), np.uint32) * 0x01010101


@jit
def _fill_cells(
    octaves: np.ndarray, layouts: np.ndarray, boxes: np.ndarray, framing: Numbers, out: np.ndarray
) -> None:
    rows, cols, at = framing[0], framing[1], 0
    view, shown = np.empty(VIEW_COLUMNS, np.int64), np.empty(cols, np.int16)
    for index in range(len(boxes)):
        layout = layouts[boxes[index, IMAGE]]
        left, top, across, down = place = _place(boxes[index], framing)
        luma = resample(octaves, view, patch(0, 0, 0, rows, cols, _aim(layout, place, 0, view)))
        step = _aim(layout, place, 1, view)
        u = resample(octaves, view, patch(1, 0, 0, rows // BLOCK, cols // BLOCK, step))
        v = resample(octaves, view, patch(2, 0, 0, rows // BLOCK, cols // BLOCK, step))
        for x in range(cols):
            shown[x] = _is_inside(left, across, x // BLOCK, layout[0, WIDTH])
        for y in range(0, rows, BLOCK):
            is_row_shown = _is_inside(top, down, y // BLOCK, layout[0, HEIGHT])
            for x in range(cols - PIXELS, -1, -PIXELS):
                flags = load(shown, x, PIXELS) & fill(is_row_shown, np.int16, PIXELS)
                pixels, cells = flags > 0, every(flags, 0, BLOCK) > 0
                upper, lower = _luma(luma, y, x, pixels), _luma(luma, y + 1, x, pixels)
                at = store_cells(
                    upper, lower, _chroma(u, y, x, cells), _chroma(v, y, x, cells), out, at
                )


@inline
def _fit(first: np.ndarray, second: np.ndarray) -> int:
    width = max(min(first[2], second[2]) - max(first[0], second[0]), 0)
    shared = width * max(min(first[3], second[3]) - max(first[1], second[1]), 0)
    both = (first[2] - first[0]) * (first[3] - first[1])
    both += (second[2] - second[0]) * (second[3] - second[1])
    return FIT_ONE * shared // max(both - shared, 1)


@jit
def _reconsider(
    features: np.ndarray,
    stride: int,
    weights: np.ndarray,
    layouts: np.ndarray,
    framing: Numbers,
    margin: int,
    boxes: np.ndarray,
) -> None:
    rows, cols = framing[0] // stride, framing[1] // stride
    own, seen = np.empty(4, np.int64), np.empty(4, np.int64)
    for index in range(len(boxes)):
        box, most = boxes[index], 0
        left, top, across, down = _place(box, framing)
        for edge in range(4):
            own[edge] = box[X0 + edge]
        for near in range(NEAR_ROWS * NEAR_COLS):
            row = (rows - NEAR_ROWS) // 2 + near // NEAR_COLS
            col = (cols - NEAR_COLS) // 2 + near % NEAR_COLS
            cell = (index * rows + row) * cols + col
            for edge in range(4):
                reach = edge_of(features, cell, weights, edge if edge & 1 else 2 - edge)
                if edge & 1:
                    start, step, side = top, down, layouts[box[IMAGE], 0, HEIGHT]
                    middle = row
                else:  # mirrored
                    start, step, side = left, across, layouts[box[IMAGE], 0, WIDTH]
                    middle, reach = cols - 1 - col, -reach
                within = SUBPIXEL * (middle * stride + stride // 2) + reach
                seen[edge] = min(max((SUBPIXEL * start + within * step) // ONE, 0), SUBPIXEL * side)
            fit = _fit(own, seen)
            merit = output_of(features, cell, weights, 0) - MISFIT * (FIT_ONE - fit)
            if near == 0 or merit > most:
                most = merit
                for edge in range(4):
                    box[X0 + edge] = (
                        (own[edge] + seen[edge]) >> 1 if 2 * fit > FIT_ONE else own[edge]
                    )
        box[SCORE] = min(box[SCORE], (box[SCORE] + max(most, LEAST_MERIT) - margin) >> 1)
