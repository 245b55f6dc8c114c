"""Crops as the network gets them: what `stages.network_input` makes of an octave like each."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.stages.network_input.formulas import BLOCK, CHANNELS, NO_CHROMA, TONE_LINES, TONE_SHIFT
from gpuped.stages.pixels.colour import BLUE, GREEN, RED


def input_cells(pixels: np.ndarray) -> np.ndarray:
    """Return (N, H / 2, W / 2, CHANNELS) uint8 for (N, 3, H, W) RGB."""
    count, _, height, width = pixels.shape
    cells = np.empty((count, height // BLOCK, width // BLOCK, CHANNELS), np.uint8)
    _fill_cells(np.ascontiguousarray(pixels), cells.view(np.uint16))
    return cells


@inline
def _chroma(difference: int) -> int:
    return min(max(difference + NO_CHROMA, 0), 255) >> 1


@jit
def _fill_cells(pixels: np.ndarray, pairs: np.ndarray) -> None:
    """A uint16 of `pairs` is one row of a cell's block, in one of its four planes."""
    count, _, height, width = pixels.shape
    lines = np.empty((4, BLOCK, width), np.uint8)
    line_pairs = lines.reshape(4 * BLOCK, width).view(np.uint16)
    for crop in range(count):
        for top in range(0, height, BLOCK):
            for row in range(BLOCK):
                for x in range(width):
                    red = np.int32(pixels[crop, 0, top + row, x])
                    green = np.int32(pixels[crop, 1, top + row, x])
                    blue = np.int32(pixels[crop, 2, top + row, x])
                    luma = np.int32((RED * red + GREEN * green + BLUE * blue + 128) >> 8)
                    tone = np.int32(0xFFFF)
                    for slope, offset in TONE_LINES:
                        tone = min(tone, np.int32(slope * luma + offset))
                    lines[0, row, x] = luma >> 1
                    lines[1, row, x] = _chroma(blue - luma)
                    lines[2, row, x] = _chroma(red - luma)
                    lines[3, row, x] = tone >> TONE_SHIFT
            for x in range(width // BLOCK):
                for pair in range(4 * BLOCK):
                    pairs[crop, top // BLOCK, x, pair] = line_pairs[pair, x]
