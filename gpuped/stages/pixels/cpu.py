"""Read images through their rasters, on the CPU, where the starts are addresses."""

import numpy as np

from gpuped.devices.addresses import byte_at, load_before, store_first, weave
from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import Lanes, cast, every, load, store, view
from gpuped.stages.pixels.colour import MAP_BITS, TO_RGB
from gpuped.stages.pixels.rasters import (
    ACROSS,
    CHANNEL_COLUMNS,
    DOWN,
    RASTER_HEIGHT,
    RASTER_WIDTH,
    SPACE,
    START,
    X_SHIFT,
    Y_SHIFT,
    Size,
    pixel_offsets,
)

LINE_SLACK = 128  # bytes after a line's samples, which vectors may touch


def pack_rgb(rasters: np.ndarray, sizes: tuple[Size, ...]) -> np.ndarray:
    offsets = pixel_offsets(sizes)
    pixels = np.zeros(offsets[-1], np.uint8)
    for raster, start in zip(rasters, offsets, strict=False):
        lines = np.empty((3, raster[RASTER_WIDTH] + LINE_SLACK), np.uint8)
        _pack_image(raster, TO_RGB[raster[SPACE]], lines, pixels[start:])
    return pixels


@inline
def read_line(raster: np.ndarray, channel: int, y: int, lines: np.ndarray, line: int) -> None:
    """Copy one channel's samples for pixel row `y` to `lines[line]`.

    The last sample is written twice, for the missing half of an odd row's last pair.
    """
    columns, is_chroma = channel * CHANNEL_COLUMNS, channel > 0
    down, across = raster[columns + DOWN], raster[columns + ACROSS]
    y_shift, x_shift = raster[Y_SHIFT] * is_chroma, raster[X_SHIFT] * is_chroma
    last_row, last = (raster[RASTER_HEIGHT] - 1) >> y_shift, (raster[RASTER_WIDTH] - 1) >> x_shift
    first = raster[columns + START] + (y >> y_shift) * down
    end = raster[columns + START] + max(last_row * down, 0) + last * across + 1
    at, x = line * lines.shape[1], np.int64(0)
    while x <= last:
        address = first + x * across
        if across == 1:
            store(lines, at + x, load_before(address, 64, end))
        elif across == 2:
            store(lines, at + x, every(load_before(address, 128, end), 0, 2))
        elif across == 3:
            store(lines, at + x, every(load_before(address, 192, end), 0, 3))
        elif across == 4:
            store(lines, at + x, every(load_before(address, 256, end), 0, 4))
        else:
            break
        x += 64
    while x <= last:
        lines[line, x] = byte_at(first + x * across)
        x += 1
    lines[line, last + 1] = byte_at(first + last * across)


@jit
def _pack_image(raster: np.ndarray, to_rgb: np.ndarray, lines: np.ndarray, out: np.ndarray) -> None:
    width, pitch = raster[RASTER_WIDTH], lines.shape[1]
    for y in range(raster[RASTER_HEIGHT]):
        for channel in range(len(lines)):  # a constant would be unrolled, and compile slowly
            read_line(raster, channel, y, lines, channel)
        for x in range(0, width, 32):
            first, second, third = (
                load(lines, x, 32),
                _at_full_size(lines, pitch, x, raster[X_SHIFT]),
                _at_full_size(lines, 2 * pitch, x, raster[X_SHIFT]),
            )
            red = cast(mapped(to_rgb, np.int64(0), first, second, third), np.uint8)
            green = cast(mapped(to_rgb, np.int64(1), first, second, third), np.uint8)
            blue = cast(mapped(to_rgb, np.int64(2), first, second, third), np.uint8)
            store_first(out, 3 * (y * width + x), weave(red, green, blue), 3 * (width - x))


@inline
def _at_full_size(lines: np.ndarray, at: int, x: int, shift: int) -> Lanes:
    if shift:
        return view(cast(load(lines, at + x // 2, 16), np.uint16) * 0x101, np.uint8)
    return load(lines, at + x, 32)


@inline
def mapped(matrix: np.ndarray, row: int, first: Lanes, second: Lanes, third: Lanes) -> Lanes:
    """Apply one row of a colour map to unsigned lanes; return uint16 lanes of 0 to 255."""
    total = cast(second, np.int32) * matrix[row, 1] + cast(third, np.int32) * matrix[row, 2]
    total = cast(first, np.int32) * matrix[row, 0] + (total + matrix[row, 3])
    return view(min(max(cast(total >> MAP_BITS, np.int16), 0), 255), np.uint16)
