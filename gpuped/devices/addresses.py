"""Vectors of bytes as users' images hold them: by address, interleaved, and at the ends of rows.

A twin that takes addresses is compiled once for arrays of any strides, writable or not. Its
caller keeps those arrays alive.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpuped.devices.instructions import joined
from gpuped.devices.simd import Vector, intrinsic


@intrinsic(prefer_literal=True)
def load_before(_: Any, address: Any, lanes: Any, end: Any) -> Any:
    """Read `lanes` (a constant) bytes. Those from the address `end` on are garbage, and unread."""
    vector = Vector(types.uint8, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, room = context.get_value_type(vector), builder.sub(args[2], args[0])
        source = builder.inttoptr(args[0], kind.as_pointer())
        spare = cgutils.alloca_once(builder, kind)
        is_short = builder.icmp_signed("<", room, room.type(vector.lanes))
        with builder.if_then(is_short, likely=False):
            _copy(builder, spare, source, room)
        return builder.load(builder.select(is_short, spare, source), align=1)

    return vector(types.int64, lanes, types.int64), build


@intrinsic
def byte_at(_: Any, address: Any) -> Any:
    """Read one byte."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], ir.IntType(8).as_pointer()))

    return types.uint8(types.int64), build


@intrinsic(prefer_literal=True)
def quads_at(_: Any, addresses: Any, offset: Any, times: Any) -> Any:
    """Read 4 bytes at `offset` from each address, as an int32 lane that is repeated `times`."""
    word, repeats = ir.IntType(32), times.literal_value

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank, pieces = ir.Constant(ir.VectorType(word, repeats), None), []
        for lane in range(addresses.lanes):
            address = builder.extract_element(args[0], word(lane))
            start = builder.gep(builder.inttoptr(address, cgutils.voidptr_t), [args[1]])
            quad = builder.load(builder.bitcast(start, word.as_pointer()), align=1)
            first = builder.insert_element(blank, quad, word(0))
            pieces.append(builder.shuffle_vector(first, blank, _mask([0] * repeats)))
        return joined(builder, pieces)

    return Vector(types.int32, addresses.lanes * repeats)(addresses, types.int64, times), build


@intrinsic
def store_first(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write a vector of bytes into a C-ordered array, but no more than `count` of them."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        target = builder.bitcast(builder.gep(data, [args[1]]), args[2].type.as_pointer())
        spare = cgutils.alloca_once(builder, args[2].type)
        is_short = builder.icmp_signed("<", args[3], args[3].type(vector.lanes))
        builder.store(args[2], builder.select(is_short, spare, target), align=1)
        with builder.if_then(is_short, likely=False):
            _copy(builder, target, spare, args[3])

    return types.none(array, types.int64, vector, types.int64), build


@intrinsic
def weave(_: Any, first: Any, second: Any, third: Any) -> Any:
    """Interleave three vectors of one type, as the colours of packed pixels lie."""
    lanes = first.lanes
    picks = [lane + lanes * part for lane in range(lanes) for part in range(3)]

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = _mask(range(2 * lanes))
        halves = (builder.shuffle_vector(args[at], args[min(at + 1, 2)], both) for at in (0, 2))
        return builder.shuffle_vector(*halves, _mask(picks))

    return Vector(first.dtype, 3 * lanes)(first, second, third), build


def _mask(picks: Sequence[int]) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))


def _copy(builder: Any, target: Any, source: Any, nbytes: Any) -> None:
    target, source = (builder.bitcast(pointer, cgutils.voidptr_t) for pointer in (target, source))
    cgutils.raw_memcpy(builder, target, source, nbytes, 1)
