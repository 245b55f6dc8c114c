"""Convolutions on the CPU, all built on one block of sums that stays in registers.

A layer is cut into bands of cells, which run on through all maps. For each band, a table gives the
address of every tap of every cell, or that of some zeros where the tap is outside its map. So the
block's loop knows nothing of edges, strides or sides.

A layer takes less time than waking a thread. So threads are woken once, take bands by ticket, and
spin while the last bands of a layer are finished. Each starts on the same share of every layer,
which is still in its own cache, and then helps with the others' shares.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gpuped.devices.addresses import quads_at
from gpuped.devices.jit import inline, jit, outline
from gpuped.devices.processor import has_feature
from gpuped.devices.simd import (
    Lanes,
    cast,
    cumsum,
    dot_quads,
    fill,
    load,
    repeat,
    store,
    store_rows,
    view,
)
from gpuped.devices.threads import get_threads, with_helpers
from gpuped.devices.tickets import linger, ring, take_tickets, wait_for_ticket
from gpuped.stages.convolution.layers import (
    GROUP,
    MAX_OUTPUTS,
    MAX_TERMS,
    SHIFT,
    TOP,
    Layer,
    Network,
)
from gpuped.stages.convolution.maps import COLS, FIRST, ROWS, Maps

# A block is CELLS cells by a `width` of outputs: as much as the registers can hold.
IS_WIDE = has_feature("avx512bw")
CELLS, WIDTHS = (8, (3 * GROUP, 2 * GROUP, GROUP)) if IS_WIDE else (4, (GROUP,))
HALF = CELLS // 2  # cells whose terms are in registers at once
HALF_LANES, QUAD_BYTES = HALF * GROUP, 4 * GROUP
LEAST_BAND, MOST_BAND, BAND_PRODUCTS = 40, 160, 2_000_000  # the first two are whole blocks
TAP_PITCH = MOST_BAND + CELLS  # a vector of addresses may spill past a band's end
MOST_SUMS = MOST_BAND * MAX_OUTPUTS
CELLS_PER_THREAD = 10_000  # of the input; for fewer, a thread is not worth waking
ALIGNMENT = 64  # bytes; as many outputs are finished at once

# A layer's row in the table of steps. WEIGHTS and SCALING are offsets in the arrays of all, and
# SOURCE, ADDED and TARGET in the arena; ADDED is negative if there is none.
SIDE, STRIDE, DOUBLES, INPUTS, OUTPUTS, WIDTH, BAND, WEIGHTS, SCALING = range(9)
PERIOD, COUNT, SOURCE, ADDED, TARGET = range(9, 14)
TICKET_PITCH = 16  # each counter has cache lines of its own

Sums = tuple[Lanes, Lanes, Lanes]

ZEROS = np.zeros(MAX_TERMS, np.uint8)


def run_network(inputs: np.ndarray, maps: Maps, network: Network) -> np.ndarray:
    steps, tables, length = _steps(network, maps)
    threads = min(get_threads(), max(maps.cells // CELLS_PER_THREAD, 1))
    # For each layer: the bands that are taken of each thread's share, and all that are finished.
    tickets = np.zeros((len(steps), threads + 1, TICKET_PITCH), np.int64)
    arena = _aligned(length, np.uint8)
    arguments = inputs, steps, tables, *_packed(network), ZEROS, tickets, arena
    with_helpers(threads - 1, _run_layers, *arguments)
    last = network.layers[-1]
    count = steps[-1, COUNT] * (4 if last.wiring.doubles else 1)
    return arena[steps[-1, TARGET] :][: count * last.outputs].reshape(count, -1)


def _aligned(length: int, dtype: type) -> np.ndarray:
    """Allocate bytes on a cache line, since a vector that straddles two loads at half the rate."""
    room: np.ndarray = np.empty(length + ALIGNMENT, dtype)
    return room[-room.__array_interface__["data"][0] % ALIGNMENT :][:length]


def _width(layer: Layer) -> int:
    return next(width for width in WIDTHS if layer.outputs % width == 0)


def _period(layer: Layer) -> int:
    return math.lcm(layer.outputs, ALIGNMENT)


@lru_cache(16)
def _packed(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return all weights, each layer's as (groups, terms / 4, width, 4), and all scalings.

    A layer's scaling is repeated for as many cells as fill whole vectors: its *period*.
    """
    parts = [
        layer.weights.reshape(layer.outputs // _width(layer), _width(layer), -1, 4).swapaxes(1, 2)
        for layer in network.layers
    ]
    weights = _aligned(sum(part.size for part in parts), np.int8)
    np.concatenate(parts, axis=None, out=weights)
    tiled = [np.tile(layer.scaling, _period(layer) // layer.outputs) for layer in network.layers]
    scalings = _aligned(sum(part.nbytes for part in tiled), np.uint8).view(np.int32)
    return weights, np.concatenate(tiled, axis=None, out=scalings)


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
        places = weights, scaling, _period(layer), summed.cells, source, added, length
        rows.append([*shape, _width(layer), min(band, MOST_BAND), *places])
        tables.append([maps.table, summed.table])
        weights, scaling = weights + layer.weights.size, scaling + 3 * _period(layer)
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
    taps: np.ndarray,  # (taps, TAP_PITCH) addresses
    targets: np.ndarray,  # (2, MOST_BAND): the first of a cell's upper and of its lower copies
) -> None:
    """Fill the tables of `count` cells from `first`, a row of a map at a time."""
    side, stride, inputs, index, done = step[SIDE], step[STRIDE], step[INPUTS], 0, 0
    counting = cumsum(fill(1, np.int64, CELLS)) - 1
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
                col, at = x * stride - side // 2 + across, (down * side + across) * TAP_PITCH + done
                start = source + (tables[0, index, FIRST] + row * pitch + col) * inputs
                start, gap = (start, stride * inputs) if 0 <= row < rows else (zeros, 0)
                addresses = counting * gap + start
                for cell in range(0, run, CELLS):
                    store(taps, at + cell, addresses)
                    addresses += CELLS * gap
                if col < 0:
                    store(taps, at, fill(zeros, np.int64, 1))
                if col + (run - 1) * stride >= pitch:
                    store(taps, at + run - 1, fill(zeros, np.int64, 1))
        for cell in range(run if step[DOUBLES] else 0):
            upper = 4 * (first + done) - 2 * x + 2 * cell
            targets[0, done + cell], targets[1, done + cell] = upper, upper + 2 * cols
        done += run
    for tap in range(side * side):
        store(taps, tap * TAP_PITCH + count, fill(zeros, np.int64, CELLS))


@inline
def _add_quad(sums: Lanes, terms: Lanes, weights: np.ndarray, at: int) -> Lanes:
    """Add four terms to the sums of HALF cells by one group of outputs."""
    return dot_quads(sums, terms, repeat(view(load(weights, at, QUAD_BYTES), np.int32), HALF))


def _summer(groups: int) -> Callable[..., None]:
    """Return the loop for blocks of 1, 2 or 3 groups; the compiler drops the others' lines."""

    @inline
    def add_quad(sums: Sums, addresses: Lanes, offset: int, weights: np.ndarray, at: int) -> Sums:
        (first, second, third), terms = sums, quads_at(addresses, offset, GROUP)
        return (
            _add_quad(first, terms, weights, at),
            _add_quad(second, terms, weights, at + QUAD_BYTES) if groups > 1 else second,
            _add_quad(third, terms, weights, at + 2 * QUAD_BYTES) if groups > 2 else third,
        )

    @inline
    def put(out: np.ndarray, at: int, outputs: int, sums: Sums) -> None:
        store_rows(out, at, outputs, sums[0], GROUP)
        if groups > 1:
            store_rows(out, at + GROUP, outputs, sums[1], GROUP)
        if groups > 2:
            store_rows(out, at + 2 * GROUP, outputs, sums[2], GROUP)

    @outline
    def sum_band(
        step: np.ndarray,
        taps: np.ndarray,
        count: int,
        weights: np.ndarray,
        output: int,
        out: np.ndarray,  # (cells, outputs), of which it fills those from `output` on
    ) -> None:
        inputs, outputs, tap_count = step[INPUTS], step[OUTPUTS], step[SIDE] * step[SIDE]
        for block in range(0, count, CELLS):
            none = fill(0, np.int32, HALF_LANES)
            former = latter = none, none, none
            at = step[WEIGHTS] + output * tap_count * inputs
            for tap in range(tap_count):
                early = load(taps, tap * TAP_PITCH + block, HALF)
                late = load(taps, tap * TAP_PITCH + block + HALF, HALF)
                for piece in range(inputs // GROUP):
                    for quad in range(GROUP // 4):
                        former = add_quad(former, early, GROUP * piece + 4 * quad, weights, at)
                        latter = add_quad(latter, late, GROUP * piece + 4 * quad, weights, at)
                        at += groups * QUAD_BYTES
            put(out, block * outputs + output, outputs, former)
            put(out, (block + HALF) * outputs + output, outputs, latter)

    return sum_band


_sum_one_group, _sum_two_groups, _sum_three_groups = map(_summer, (1, 2, 3))


@inline
def _rectified(values: Lanes) -> Lanes:
    """Each narrowing saturates, which is one instruction for two vectors."""
    halves = cast(min(max(values >> SHIFT, -(2**15)), 2**15 - 1), np.int16)
    return min(cast(min(max(halves, 0), 255), np.uint8), TOP)


@outline
def _write_outputs(
    step: np.ndarray,
    first: int,
    count: int,
    sums: np.ndarray,
    scalings: np.ndarray,
    arena: np.ndarray,
) -> None:
    """Finish `count` cells from `first`. A layer's last vector may spill into its padding."""
    period, start, phase = step[PERIOD], first * step[OUTPUTS], 0
    scaling, target, added = step[SCALING], step[TARGET] + start, step[ADDED]
    for at in range(0, count * step[OUTPUTS], ALIGNMENT):
        value = load(sums, at, ALIGNMENT) * load(scalings, scaling + phase, ALIGNMENT)
        value += load(scalings, scaling + 2 * period + phase, ALIGNMENT)
        if added >= 0:
            other = cast(load(arena, added + start + at, ALIGNMENT), np.int32)
            value += other * load(scalings, scaling + period + phase, ALIGNMENT)
        store(arena, target + at, _rectified(value))
        phase = phase + ALIGNMENT if phase + ALIGNMENT < period else 0


@outline
def _write_doubled(
    step: np.ndarray,
    targets: np.ndarray,
    count: int,
    sums: np.ndarray,
    scalings: np.ndarray,
    arena: np.ndarray,
) -> None:
    outputs, period, target, added = step[OUTPUTS], step[PERIOD], step[TARGET], step[ADDED]
    for output in range(0, outputs, GROUP):
        gain = load(scalings, step[SCALING] + output, GROUP)
        carry = load(scalings, step[SCALING] + period + output, GROUP)
        bias = load(scalings, step[SCALING] + 2 * period + output, GROUP)
        for copy in range(4 * count):
            at = (targets[copy >> 1 & 1, copy >> 2] + (copy & 1)) * outputs + output
            value = load(sums, (copy >> 2) * outputs + output, GROUP) * gain + bias
            if added >= 0:
                value += cast(load(arena, added + at, GROUP), np.int32) * carry
            store(arena, target + at, _rectified(value))


@jit
def _run_layers(
    thread: int,
    bell: np.ndarray,
    rings: int,
    inputs: np.ndarray,
    steps: np.ndarray,
    tables: np.ndarray,
    weights: np.ndarray,
    scalings: np.ndarray,
    zeros: np.ndarray,
    tickets: np.ndarray,
    arena: np.ndarray,
) -> None:
    """Help with each layer in turn. One call does it all, if no other comes."""
    ring(thread, bell)
    taps, targets = np.empty((9, TAP_PITCH), np.int64), np.empty((2, MOST_BAND), np.int64)
    room, nothing = np.empty(MOST_SUMS + GROUP, np.int32), np.int64(zeros.ctypes.data)
    sums = room[-np.int64(room.ctypes.data) % ALIGNMENT // 4 :]
    for layer in range(len(steps)):
        step, counters = steps[layer], tickets[layer]
        source = (
            np.int64(arena.ctypes.data) + step[SOURCE] if layer else np.int64(inputs.ctypes.data)
        )
        bands, shares, share, done = -(-step[COUNT] // step[BAND]), len(counters) - 1, thread, 0
        while share < thread + shares:
            own = share % shares
            band = own * bands // shares + take_tickets(counters, own * TICKET_PITCH, 1)
            if band >= (own + 1) * bands // shares:
                share += 1
                continue
            first, done = band * step[BAND], done + 1
            count = min(step[BAND], step[COUNT] - first)
            _aim(step, tables[layer], first, count, source, nothing, taps, targets)
            for group in range(0, step[OUTPUTS], step[WIDTH]):
                if IS_WIDE and step[WIDTH] == 3 * GROUP:
                    _sum_three_groups(step, taps, count, weights, group, sums)
                elif IS_WIDE and step[WIDTH] == 2 * GROUP:
                    _sum_two_groups(step, taps, count, weights, group, sums)
                else:
                    _sum_one_group(step, taps, count, weights, group, sums)
            if step[DOUBLES]:
                _write_doubled(step, targets, count, sums, scalings, arena)
            else:
                _write_outputs(step, first, count, sums, scalings, arena)
        take_tickets(counters, shares * TICKET_PITCH, done)
        wait_for_ticket(counters, shares * TICKET_PITCH, bands)
    linger(thread, bell, rings)
