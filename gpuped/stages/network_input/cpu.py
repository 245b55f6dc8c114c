"""The network's input on the CPU. Viewed as uint16, a lane holds one row of a cell's block."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, fill, interleave, item, load, store, view
from gpuped.stages.network_input import views as column
from gpuped.stages.network_input.formulas import CHANNELS, NO_CHROMA, TONE_LINES, TONE_SHIFT
from gpuped.stages.network_input.views import Views
from gpuped.stages.pyramid.tiles import HEIGHT, OFFSET, WIDTH

PIXELS = 32  # of a line, that are taken at once


def network_input(octaves: np.ndarray, layout: np.ndarray, views: Views, out: np.ndarray) -> None:
    _fill_cells(octaves, layout, views.table, out)


@inline
def _read_line(
    octaves: np.ndarray, layout: np.ndarray, own: np.ndarray, plane: int, y: int, line: np.ndarray
) -> None:
    """Copy a view's line of one plane. `layout` is its image's."""
    octave = max(own[column.OCTAVE], 1 if plane else 0)
    repeats, left = octave - own[column.OCTAVE], own[column.LEFT]
    height, width = layout[octave, HEIGHT], layout[octave, WIDTH]
    row = (own[column.TOP] + y) >> repeats
    start = layout[octave, OFFSET] + (plane * height + row) * width
    inside = min((width << repeats) - left, own[column.WIDTH]) if row < height else 0
    if repeats:
        for x in range(inside):
            line[x] = item(octaves, start + ((left + x) >> repeats))
    else:
        for x in range(0, inside, PIXELS):
            store(line, x, load(octaves, start + left + x, PIXELS))
    for x in range(inside, own[column.WIDTH], PIXELS):
        store(line, x, fill(NO_CHROMA if plane else 0, np.uint8, PIXELS))


@inline
def _tone(luma: Lanes) -> Lanes:
    wide = cast(luma, np.uint16)
    lowest = wide | 0xFFFF
    for slope, offset in TONE_LINES:
        lowest = min(lowest, wide * slope + offset)
    return cast(lowest >> TONE_SHIFT, np.uint8)


@inline
def _blocks(upper: Lanes, lower: Lanes) -> Lanes:
    return view(interleave(view(upper, np.uint16), view(lower, np.uint16)), np.uint32)


@inline
def store_cells(upper: Lanes, lower: Lanes, u: Lanes, v: Lanes, out: np.ndarray, at: int) -> int:
    """Write the cells of two lines of luma, and of blocks of U and V. Return where they end."""
    luma, tone = _blocks(upper >> 1, lower >> 1), _blocks(_tone(upper), _tone(lower))
    cells = interleave(interleave(luma, v >> 1 & 0x7F7F7F7F), interleave(u >> 1 & 0x7F7F7F7F, tone))
    store(out, at, view(cells, np.uint8))
    return at + CHANNELS * PIXELS // 2


@jit
def _fill_cells(
    octaves: np.ndarray, layout: np.ndarray, views: np.ndarray, out: np.ndarray
) -> None:
    at = 0
    for index in range(len(views)):
        own = views[index]
        pitch = own[column.WIDTH] + PIXELS
        lines = np.empty((6, pitch), np.uint8)  # the upper and the lower line of each plane
        for y in range(0, own[column.HEIGHT], 2):
            for line in range(len(lines)):
                image = layout[own[column.SOURCE]]
                _read_line(octaves, image, own, line >> 1, y + (line & 1), lines[line])
            for x in range(0, own[column.WIDTH], PIXELS):
                upper, lower = load(lines, x, PIXELS), load(lines, pitch + x, PIXELS)
                u = _blocks(load(lines, 2 * pitch + x, PIXELS), load(lines, 3 * pitch + x, PIXELS))
                v = _blocks(load(lines, 4 * pitch + x, PIXELS), load(lines, 5 * pitch + x, PIXELS))
                at = store_cells(upper, lower, u, v, out, at)
