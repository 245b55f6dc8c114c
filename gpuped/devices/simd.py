"""Fixed-width vectors for CPU twins.

Numba widens every integer to 64 bits and gives up on loops over many arrays, so its own
vectoriser misses the hottest loops. These values are LLVM vectors: they keep their element
type, wrap on overflow, and compile to whatever the processor has (AVX2, NEON, ...). The
operators `+ - * & | << >> > >=`, `min`, `max` and `abs` work on integer lanes, and `/` on float
lanes; a scalar on the right is converted to the vector's type. Loads and stores take a flat
element index and check nothing.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from gpuped.devices import instructions
from gpuped.devices.instructions import joined, shuffle
from gpuped.devices.processor import has_feature

Lanes: TypeAlias = Any
"""A vector, in a twin's annotations."""

intrinsic: Any = extending.intrinsic  # its stubs describe the typing function, not the call made


class Vector(types.Type):
    """The Numba type of `lanes` values of one element type."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return shuffle(builder, first, blank, [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(kind).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Read `lanes` (a constant) elements of a C-ordered array."""
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, lanes), build


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """Read one element, without the test for a negative index that `array[index]` makes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, array.dtype))

    return array.dtype(array, index), build


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a C-ordered array of the same element type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return (types.none(array, index, vector), build) if array.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def store_rows(_: Any, array: Any, index: Any, pitch: Any, vector: Any, lanes: Any) -> Any:
    """Like `store`, for a vector that is cut into rows of `lanes` (a constant), `pitch` apart."""
    row = Vector(vector.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index = args[1]
        for first in range(0, vector.lanes, row.lanes):
            part = shuffle(builder, args[3], args[3], range(first, first + row.lanes))
            builder.store(
                part, _address(context, builder, signature, (args[0], index), row), align=1
            )
            index = builder.add(index, args[2])

    return types.none(array, types.intp, types.intp, vector, lanes), build


@intrinsic(prefer_literal=True)
def fill(_: Any, value: Any, dtype: Any, lanes: Any) -> Any:
    """Make a vector with `value` in every lane."""
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, vector)

    return vector(value, dtype, lanes), build


@intrinsic
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert every lane as C would."""
    old, new = vector.dtype, dtype.instance_type
    result = Vector(new, vector.lanes)
    if isinstance(old, types.Float) or isinstance(new, types.Float):
        convert = "fptosi" if isinstance(old, types.Float) else "sitofp"
    elif old == types.boolean or new.bitwidth > old.bitwidth:
        convert = "sext" if getattr(old, "signed", False) else "zext"
    else:
        convert = "trunc"

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, convert)(args[0], context.get_value_type(result))

    return result(vector, dtype), build


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """Reinterpret a vector's bytes as lanes of another type."""
    new = dtype.instance_type
    result = Vector(new, vector.lanes * vector.dtype.bitwidth // new.bitwidth)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), build


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane; `no` may be a scalar."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], _broadcast(context, builder, args[2], no, yes))

    return yes(mask, yes, no), build


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """Pack a comparison's result into an integer, lane 0 lowest."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), build


@intrinsic
def lookup(_: Any, table: Any, indices: Any) -> Any:
    """Return `table[indices]` within each run of 16 lanes of uint8."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instructions.lookup(builder, *args)

    return table(table, indices), build


@intrinsic(prefer_literal=True)
def every(_: Any, vector: Any, start: Any, step: Any) -> Any:
    """Return `vector[start::step]`, for constant `start` and `step`."""
    picks = range(start.literal_value, vector.lanes, step.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, args[0], args[0], picks)

    return Vector(vector.dtype, len(picks))(vector, start, step), build


@intrinsic
def reverse(_: Any, vector: Any) -> Any:
    """Return `vector[::-1]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, args[0], args[0], range(vector.lanes - 1, -1, -1))

    return vector(vector), build


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    """Concatenate two vectors of one type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, args[0], args[1], range(2 * first.lanes))

    return Vector(first.dtype, 2 * first.lanes)(first, second), build


@intrinsic(prefer_literal=True)
def repeat(_: Any, vector: Any, times: Any) -> Any:
    """Concatenate a vector with itself, a constant number of times."""
    picks = [*range(vector.lanes)] * times.literal_value

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, args[0], args[0], picks)

    return Vector(vector.dtype, len(picks))(vector, times), build


@intrinsic
def interleave(_: Any, first: Any, second: Any) -> Any:
    """Take lanes from two vectors of one type in turn."""
    picks = [lane + half for lane in range(first.lanes) for half in (0, first.lanes)]

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, args[0], args[1], picks)

    return Vector(first.dtype, len(picks))(first, second), build


@intrinsic
def dot_pairs(_: Any, first: Any, second: Any) -> Any:
    """Multiply two int16 vectors, and add neighbouring products: half as many int32 lanes."""
    result = Vector(types.int32, first.lanes // 2)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instructions.dot_pairs(builder, *args)

    return result(first, second), build


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """Return the correctly rounded square roots of float32 lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(args[0].type, [args[0].type]), f"llvm.sqrt.v{vector.lanes}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), build


@intrinsic
def transpose(_: Any, array: Any, starts: Any, offset: Any) -> Any:
    """Read 16 bytes at `offset` from each of 16 `starts`; return all first bytes, all second..."""
    line = Vector(types.uint8, 16)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, table = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:2], args, strict=False)
        )
        lines = []
        for lane in range(16):
            start = builder.load(builder.gep(table, [ir.IntType(64)(lane)]))
            address = builder.gep(data, [builder.add(start, args[2])])
            pointer = builder.bitcast(address, context.get_value_type(line).as_pointer())
            lines.append(builder.load(pointer, align=1))
        for _ in range(4):  # perfect shuffles, which every vector unit has
            lines = [
                shuffle(
                    builder,
                    lines[at],
                    lines[at + 8],
                    [half + i // 2 + i % 2 * 16 for i in range(16)],
                )
                for at in range(8)
                for half in (0, 8)
            ]
        return joined(builder, lines)

    return Vector(types.uint8, 256)(array, starts, types.int64), build


@intrinsic
def cumsum(_: Any, vector: Any) -> Any:
    """Return the running sums of an integer vector."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, zeros, lanes = args[0], ir.Constant(args[0].type, None), vector.lanes
        for shift in (1 << power for power in range((lanes - 1).bit_length())):
            picks = range(lanes - shift, 2 * lanes - shift)
            sums = builder.add(sums, shuffle(builder, zeros, sums, picks))
        return sums

    return vector(vector), build


@intrinsic
def last(_: Any, vector: Any) -> Any:
    """Return the last lane as a scalar."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(args[0], ir.IntType(32)(vector.lanes - 1))

    return vector.dtype(vector), build


def _lanewise(operation: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    """Define a binary operation by `emit(builder, element_type, left, right)`."""

    def result_type(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
            return Vector(types.boolean, left.lanes) if compares else left
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        other = _broadcast(context, builder, args[1], right, left)
        return emit(builder, left.dtype, args[0], other)

    type_callable(operation)(lambda _: result_type)
    for right in (Vector, types.Number):
        lower_builtin(operation, Vector, right)(build)


def _compare(symbol: str) -> Callable[..., Any]:
    return lambda b, kind, x, y: (b.icmp_signed if kind.signed else b.icmp_unsigned)(symbol, x, y)


@type_callable(abs)
def _abs_type(_: Any) -> Any:
    return lambda vector: vector if isinstance(vector, Vector) else None


@lower_builtin(abs, Vector)
def _abs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    zeros = ir.Constant(args[0].type, None)
    negative = builder.icmp_signed("<", args[0], zeros)
    return builder.select(negative, builder.sub(zeros, args[0]), args[0])


_lanewise(operator.add, lambda b, _, x, y: b.add(x, y))
_lanewise(operator.iadd, lambda b, _, x, y: b.add(x, y))
_lanewise(operator.sub, lambda b, _, x, y: b.sub(x, y))
_lanewise(operator.mul, lambda b, _, x, y: b.mul(x, y))
_lanewise(operator.truediv, lambda b, _, x, y: b.fdiv(x, y))
_lanewise(operator.and_, lambda b, _, x, y: b.and_(x, y))
_lanewise(operator.or_, lambda b, _, x, y: b.or_(x, y))
_lanewise(operator.lshift, lambda b, _, x, y: b.shl(x, y))
_lanewise(operator.rshift, lambda b, kind, x, y: (b.ashr if kind.signed else b.lshr)(x, y))
_lanewise(operator.gt, _compare(">"), compares=True)
_lanewise(operator.ge, _compare(">="), compares=True)
_lanewise(min, lambda b, kind, x, y: b.select(_compare("<")(b, kind, x, y), x, y))
_lanewise(max, lambda b, kind, x, y: b.select(_compare(">")(b, kind, x, y), x, y))
_lanewise(operator.xor, lambda b, _, x, y: b.xor(x, y))
_lanewise(operator.eq, _compare("=="), compares=True)
_lanewise(operator.ne, _compare("!="), compares=True)


def _lanes_of(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, ir.IntType(32)(at)) for at in range(vector.type.count)]


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """Return `array[indices]`, for flat indices that are not negative."""
    result = Vector(array.dtype, indices.lanes)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        values = ir.Constant(context.get_value_type(result), None)
        for lane, index in enumerate(_lanes_of(builder, args[1])):
            value = builder.load(builder.gep(data, [builder.zext(index, ir.IntType(64))]))
            values = builder.insert_element(values, value, ir.IntType(32)(lane))
        return values

    return result(array, indices), build


@intrinsic
def append(_: Any, array: Any, length: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes that `mask` picks after `length` elements, and return the new length.

    The array needs room for a whole vector there, and what follows the new length is garbage.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values, picked, size = args[2], args[3], ir.IntType(64)
        end = context.cast(builder, args[1], length, types.int64)
        if has_feature("avx512f") and (vector.lanes, vector.dtype.bitwidth) == (16, 32):
            kind = ir.FunctionType(values.type, [values.type, values.type, picked.type])
            name = "llvm.x86.avx512.mask.compress.v16i32"
            compress = cgutils.get_or_insert_function(builder.module, kind, name)
            packed = builder.call(compress, [values, values, picked])
            builder.store(packed, _address(context, builder, signature, args, vector), align=1)
            count = builder.ctpop(builder.bitcast(picked, ir.IntType(vector.lanes)))
            return builder.add(end, builder.zext(count, size))
        data = context.make_array(array)(context, builder, args[0]).data
        for value, stays in zip(*(_lanes_of(builder, v) for v in (values, picked)), strict=True):
            builder.store(value, builder.gep(data, [end]))
            end = builder.add(end, builder.zext(stays, size))
        return end

    return types.int64(array, length, vector, mask), build


@intrinsic
def dot_quads(_: Any, sums: Any, first: Any, second: Any) -> Any:
    """Add to each int32 lane of `sums` the dot product of that lane's four bytes in two others.

    The bytes of `first` lie in 0 to 127, and those of `second` are signed.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instructions.dot_quads(builder, *args)

    return sums(sums, first, second), build
