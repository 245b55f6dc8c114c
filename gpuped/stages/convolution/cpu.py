"""Convolutions on the CPU, all built on one block of sums that stays in registers.

A layer is cut into bands of cells, which run on through all maps. For each band, a table gives the
address of every tap of every cell, or that of some zeros where the tap is outside its map. So the
block's loop knows nothing of edges, strides or sides.

A layer takes less time than waking a thread. So threads are woken once, take bands by ticket, and
spin while the last bands of a layer are finished.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gpuped.devices.addresses import quads_at
from gpuped.devices.jit import inline, jit, outline
from gpuped.devices.processor import has_feature
from gpuped.devices.simd import Lanes, cast, dot_quads, fill, item, load, repeat, store, view
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.devices.tickets import take_ticket, wait_for_ticket
from gpuped.stages.convolution.layers import GROUP, MAX_TERMS, SHIFT, TOP, Layer, Network
from gpuped.stages.convolution.maps import COLS, FIRST, ROWS, Maps

# A block is CELLS cells by a `width` of outputs: as much as the registers can hold.
IS_WIDE = has_feature("avx512bw")
CELLS, WIDTHS = (8, (3 * GROUP, 2 * GROUP, GROUP)) if IS_WIDE else (4, (GROUP,))
BLOCK_LANES, QUAD_BYTES = CELLS * GROUP, 4 * GROUP
LEAST_BAND, MOST_BAND, BAND_PRODUCTS = 40, 160, 2_000_000  # the first two are whole blocks
CELLS_PER_THREAD = 10_000  # of the input; for fewer, a thread is not worth waking
ALIGNMENT = 64

# A layer's row in the table of steps. WEIGHTS and SCALING are offsets in the arrays of all, and
# SOURCE, ADDED and TARGET in the arena; ADDED is negative if there is none.
SIDE, STRIDE, DOUBLES, INPUTS, OUTPUTS, WIDTH, BAND, WEIGHTS, SCALING = range(9)
COUNT, SOURCE, ADDED, TARGET = range(9, 13)
TAKEN, FINISHED, TICKET_COLUMNS = 0, 8, 16  # of a layer's bands; a cache line for each

ZEROS = np.zeros(MAX_TERMS, np.uint8)


def run_network(inputs: np.ndarray, maps: Maps, network: Network) -> np.ndarray:
    steps, tables, length = _steps(network, maps)
    arena, tickets = _aligned(length, np.uint8), np.zeros((len(steps), TICKET_COLUMNS), np.int64)
    arguments = inputs, steps, tables, *_packed(network), ZEROS, tickets, arena
    threads = min(get_threads(), max(maps.cells // CELLS_PER_THREAD, 1))
    parallel_map(lambda _: _run_layers(*arguments), range(threads))
    last = network.layers[-1]
    count = steps[-1, COUNT] * (4 if last.wiring.doubles else 1)
    return arena[steps[-1, TARGET] :][: count * last.outputs].reshape(count, -1)


def _aligned(length: int, dtype: type) -> np.ndarray:
    """Allocate bytes on a cache line, since a vector that straddles two loads at half the rate."""
    room: np.ndarray = np.empty(length + ALIGNMENT, dtype)
    return room[-room.__array_interface__["data"][0] % ALIGNMENT :][:length]


def _width(layer: Layer) -> int:
    return next(width for width in WIDTHS if layer.outputs % width == 0)


@lru_cache(16)
def _packed(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return all weights, each layer's as (groups, terms / 4, width, 4), and all scalings."""
    parts = [
        layer.weights.reshape(layer.outputs // _width(layer), _width(layer), -1, 4).swapaxes(1, 2)
        for layer in network.layers
    ]
    weights = _aligned(sum(part.size for part in parts), np.int8)
    np.concatenate(parts, axis=None, out=weights)
    return weights, np.concatenate([layer.scaling for layer in network.layers], axis=None)


@lru_cache(64)
def _steps(network: Network, maps: Maps) -> tuple[np.ndarray, np.ndarray, int]:
    """Return a row for each layer, the tables of its source and its sums, and the arena's size."""
    rows, tables, weights, scaling, length = list[list[int]](), [], 0, 0, 0
    for layer in network.layers:
        wiring, (summed, made) = layer.wiring, layer.wiring.maps(maps)
        band = LEAST_BAND * max(BAND_PRODUCTS // (LEAST_BAND * layer.weights.size), 1)
        shape = layer.side, wiring.stride, wiring.doubles, layer.inputs, layer.outputs
        source = rows[-1][TARGET] if rows else -1
        added = -1 if wiring.adds is None else rows[wiring.adds][TARGET]
        places = weights, scaling, summed.cells, source, added, length
        rows.append([*shape, _width(layer), min(band, MOST_BAND), *places])
        tables.append([maps.table, summed.table])
        weights, scaling = weights + layer.weights.size, scaling + layer.scaling.size
        length += -(-made.cells * layer.outputs // ALIGNMENT) * ALIGNMENT
        maps = made
    return np.array(rows, np.int64), np.array(tables), length


@outline
def _aim(
    step: np.ndarray,
    tables: np.ndarray,
    first: int,
    count: int,
    source: int,
    zeros: int,
    taps: np.ndarray,  # (taps, MOST_BAND) addresses
    targets: np.ndarray,  # (2, MOST_BAND): each cell's first output cell, and the one below that
) -> None:
    """Fill the tables of `count` cells from `first`, a row of a map at a time."""
    side, stride, inputs, index, done = step[SIDE], step[STRIDE], step[INPUTS], 0, 0
    while done < count:
        while index + 1 < tables.shape[1] and tables[1, index + 1, FIRST] <= first + done:
            index += 1
        rows, pitch, cols = tables[0, index, ROWS], tables[0, index, COLS], tables[1, index, COLS]
        y = (first + done - tables[1, index, FIRST]) // cols
        x = first + done - tables[1, index, FIRST] - y * cols
        run = min(cols - x, count - done)
        for down in range(side):
            row = y * stride - side // 2 + down
            for across in range(side):
                col, line = x * stride - side // 2 + across, taps[down * side + across, done:]
                start = source + (tables[0, index, FIRST] + row * pitch + col) * inputs
                start, gap = (start, stride * inputs) if 0 <= row < rows else (zeros, 0)
                for cell in range(run):
                    line[cell] = start + cell * gap
                if col < 0:
                    line[0] = zeros
                if col + (run - 1) * stride >= pitch:
                    line[run - 1] = zeros
        start, gap = (4 * (first + done) - 2 * x, 2) if step[DOUBLES] else (first + done, 1)
        for down in range(gap):
            line = targets[down, done:]
            for cell in range(run):
                line[cell] = start + down * 2 * cols + cell * gap
        done += run
    for cell in range(count, -(-count // CELLS) * CELLS):
        for tap in range(side * side):
            taps[tap, cell] = zeros


@inline
def _add_quad(sums: Lanes, terms: Lanes, weights: np.ndarray, at: int) -> Lanes:
    """Add four terms to the sums of CELLS cells by one group of outputs."""
    return dot_quads(sums, terms, repeat(view(load(weights, at, QUAD_BYTES), np.int32), CELLS))


def _summer(groups: int) -> Callable[..., None]:
    """Return the loop for blocks of 1, 2 or 3 groups; the compiler drops the others' lines."""

    @outline
    def sum_band(
        step: np.ndarray,
        taps: np.ndarray,
        count: int,
        weights: np.ndarray,
        output: int,
        out: np.ndarray,  # (groups, MOST_BAND, GROUP): the sums, from that of `output` on
    ) -> None:
        inputs, tap_count = step[INPUTS], step[SIDE] * step[SIDE]
        for block in range(0, count, CELLS):
            first = second = third = fill(0, np.int32, BLOCK_LANES)
            at = step[WEIGHTS] + output * tap_count * inputs
            for tap in range(tap_count):
                addresses = load(taps, tap * MOST_BAND + block, CELLS)
                for piece in range(inputs // GROUP):
                    for quad in range(GROUP // 4):
                        terms = quads_at(addresses, GROUP * piece + 4 * quad, GROUP)
                        first = _add_quad(first, terms, weights, at)
                        if groups > 1:
                            second = _add_quad(second, terms, weights, at + QUAD_BYTES)
                        if groups > 2:
                            third = _add_quad(third, terms, weights, at + 2 * QUAD_BYTES)
                        at += groups * QUAD_BYTES
            store(out, block * GROUP, first)
            if groups > 1:
                store(out, (MOST_BAND + block) * GROUP, second)
            if groups > 2:
                store(out, (2 * MOST_BAND + block) * GROUP, third)

    return sum_band


_sum_one_group, _sum_two_groups, _sum_three_groups = map(_summer, (1, 2, 3))


@outline
def _write_outputs(
    step: np.ndarray,
    count: int,
    group: int,
    sums: np.ndarray,
    scalings: np.ndarray,
    targets: np.ndarray,
    arena: np.ndarray,
) -> None:
    outputs, width, target, added = step[OUTPUTS], step[WIDTH], step[TARGET], step[ADDED]
    for own in range(0, width, GROUP):
        output = group + own
        gain = load(scalings, step[SCALING] + output, GROUP)
        carry = load(scalings, step[SCALING] + outputs + output, GROUP)
        bias = load(scalings, step[SCALING] + 2 * outputs + output, GROUP)
        for copy in range(4 if step[DOUBLES] else 1):
            for cell in range(count):
                place = item(targets, (copy >> 1) * MOST_BAND + cell) + (copy & 1)
                value = load(sums, own * MOST_BAND + cell * GROUP, GROUP) * gain + bias
                at = place * outputs + output
                if added >= 0:
                    value += cast(load(arena, added + at, GROUP), np.int32) * carry
                store(arena, target + at, cast(min(max(value >> SHIFT, 0), TOP), np.uint8))


@jit
def _run_layers(
    inputs: np.ndarray,
    steps: np.ndarray,
    tables: np.ndarray,
    weights: np.ndarray,
    scalings: np.ndarray,
    zeros: np.ndarray,
    tickets: np.ndarray,
    arena: np.ndarray,
) -> None:
    """Help with each layer in turn. Any number of threads may call this with the same tickets."""
    taps, targets = np.empty((9, MOST_BAND), np.int64), np.empty((2, MOST_BAND), np.int64)
    sums, nothing = np.empty((3, MOST_BAND, GROUP), np.int32), np.int64(zeros.ctypes.data)
    for layer in range(len(steps)):
        step, row = steps[layer], layer * TICKET_COLUMNS
        source = (
            np.int64(arena.ctypes.data) + step[SOURCE] if layer else np.int64(inputs.ctypes.data)
        )
        bands = -(-step[COUNT] // step[BAND])
        for _ in range(bands):
            first = take_ticket(tickets, row + TAKEN) * step[BAND]
            if first >= step[COUNT]:
                break
            count = min(step[BAND], step[COUNT] - first)
            _aim(step, tables[layer], first, count, source, nothing, taps, targets)
            for group in range(0, step[OUTPUTS], step[WIDTH]):
                if IS_WIDE and step[WIDTH] == 3 * GROUP:
                    _sum_three_groups(step, taps, count, weights, group, sums)
                elif IS_WIDE and step[WIDTH] == 2 * GROUP:
                    _sum_two_groups(step, taps, count, weights, group, sums)
                else:
                    _sum_one_group(step, taps, count, weights, group, sums)
                _write_outputs(step, count, group, sums, scalings, targets, arena)
            take_ticket(tickets, row + FINISHED)
        wait_for_ticket(tickets, row + FINISHED, bands)
