"""Fixed-width vectors for CPU twins.

Numba widens every integer to 64 bits and gives up on loops over many arrays, so its own
vectoriser misses the hottest loops. These values are LLVM vectors: they keep their element
type, wrap on overflow, and compile to whatever the processor has (AVX2, NEON, ...). The
operators `+ - * & | << >> > >=`, `min`, `max` and `abs` work on integer lanes, and `/` on float
lanes; a scalar on the right is converted to the vector's type. Loads and stores take a flat
element index and check nothing.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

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


def _shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    picks = list(lanes)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), None)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, blank, [0] * vector.lanes)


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
    """Return `table[indices]`, both 16 lanes of uint8."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if "+ssse3" in context.codegen().magic_tuple()[2]:  # LLVM misses x86's byte shuffle
            kind = ir.FunctionType(args[0].type, [args[0].type] * 2)
            name = "llvm.x86.ssse3.pshuf.b.128"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
        result = args[0]
        for lane in map(ir.IntType(32), range(table.lanes)):
            index = builder.zext(builder.extract_element(args[1], lane), ir.IntType(64))
            result = builder.insert_element(result, builder.extract_element(args[0], index), lane)
        return result

    return table(table, indices), build


@intrinsic(prefer_literal=True)
def every(_: Any, vector: Any, start: Any, step: Any) -> Any:
    """Return `vector[start::step]`, for constant `start` and `step`."""
    picks = range(start.literal_value, vector.lanes, step.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[0], picks)

    return Vector(vector.dtype, len(picks))(vector, start, step), build


@intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    """Concatenate two vectors of one type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[1], range(2 * first.lanes))

    return Vector(first.dtype, 2 * first.lanes)(first, second), build


@intrinsic
def dot_pairs(_: Any, first: Any, second: Any) -> Any:
    """Multiply two int16 vectors, and add neighbouring products: half as many int32 lanes."""
    result = Vector(types.int32, first.lanes // 2)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if "+avx2" in context.codegen().magic_tuple()[2] and first.lanes == 32:
            half = ir.VectorType(ir.IntType(16), 16)  # LLVM misses pmaddwd beside a broadcast
            kind = ir.FunctionType(ir.VectorType(ir.IntType(32), 8), [half] * 2)
            madd = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
            halves = [[_shuffle(builder, v, v, range(at, at + 16)) for v in args] for at in (0, 16)]
            low, high = (builder.call(madd, pair) for pair in halves)
            return _shuffle(builder, low, high, range(16))
        wide = ir.VectorType(ir.IntType(32), first.lanes)
        both = builder.mul(*(builder.sext(vector, wide) for vector in args))
        even, odd = (_shuffle(builder, both, both, range(at, first.lanes, 2)) for at in (0, 1))
        return builder.add(even, odd)

    return result(first, second), build


@intrinsic
def cumsum(_: Any, vector: Any) -> Any:
    """Return the running sums of an integer vector."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, zeros, lanes = args[0], ir.Constant(args[0].type, None), vector.lanes
        for shift in (1 << power for power in range((lanes - 1).bit_length())):
            picks = range(lanes - shift, 2 * lanes - shift)
            sums = builder.add(sums, _shuffle(builder, zeros, sums, picks))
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
