"""The instructions that LLVM does not choose by itself, for `simd`, and their portable forms.

These functions take and return LLVM's values, so they run while a twin is being compiled.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from llvmlite.binding import llvm_version_info
from numba.core import cgutils

from gpuped.devices.processor import has_feature

# A row is a feature, its instruction, and its result's lanes.
_BYTE_SHUFFLES = (
    ("avx512bw", "x86.avx512.pshuf.b.512", 64),
    ("avx2", "x86.avx2.pshuf.b", 32),
    ("ssse3", "x86.ssse3.pshuf.b.128", 16),
    ("neon", "aarch64.neon.tbl1.v16i8", 16),
)
_QUAD_DOTS = (
    ("avx512vnni", "x86.avx512.vpdpbusd.512", 16),
    ("avxvnni", "x86.avx512.vpdpbusd.256", 8),
    ("dotprod", "aarch64.neon.sdot.v4i32.v16i8", 4),
)
_BYTE_PAIR_DOTS = (
    ("avx512bw", "x86.avx512.pmaddubs.w.512", 32),
    ("avx2", "x86.avx2.pmadd.ub.sw", 16),
    ("ssse3", "x86.ssse3.pmadd.ub.sw.128", 8),
)
_PAIR_DOTS = (
    ("avx512bw", "x86.avx512.pmaddw.d.512", 16),
    ("avx2", "x86.avx2.pmadd.wd", 8),
    ("sse2", "x86.sse2.pmadd.wd", 4),
)


def shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    picks = list(lanes)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def _in_pieces(builder: Any, name: str, pieces: int, result: Any, args: Any) -> Any:
    """Cut vectors into `pieces` each, apply one of LLVM's instructions to those, and join them."""
    results = []
    for piece in range(pieces):
        counts = [vector.type.count // pieces for vector in args]
        parts = [
            shuffle(builder, vector, vector, range(piece * count, (piece + 1) * count))
            for vector, count in zip(args, counts, strict=True)
        ]
        kind = ir.FunctionType(result, [part.type for part in parts])
        instruction = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
        results.append(builder.call(instruction, parts))
    return joined(builder, results)


def joined(builder: Any, pieces: list[Any]) -> Any:
    """Concatenate LLVM vectors of one type, whose number is a power of two."""
    while len(pieces) > 1:
        both = range(2 * pieces[0].type.count)
        pieces = [
            shuffle(builder, a, b, both) for a, b in zip(pieces[::2], pieces[1::2], strict=True)
        ]
    return pieces[0]


def _widest(instructions: Iterable[tuple[str, str, int]], lanes: int) -> tuple[str, int] | None:
    """Return the first instruction that the processor has and that fits, with its lanes."""
    fitting = (row[1:] for row in instructions if has_feature(row[0]) and lanes % row[2] == 0)
    return next(fitting, None)


def _lanes(bits: int, count: int) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def dot_pairs(builder: Any, first: Any, second: Any) -> Any:
    """Multiply lanes of 8 or 16 bits, and add neighbouring products in twice as many bits.

    Of bytes, the first must not be negative.
    """
    bits, lanes = 2 * first.type.element.width, first.type.count // 2
    if found := _widest(_PAIR_DOTS if bits == 32 else _BYTE_PAIR_DOTS, lanes):
        name, width = found
        return _in_pieces(builder, name, lanes // width, _lanes(bits, width), (first, second))
    both = builder.mul(*(builder.sext(one, _lanes(bits, 2 * lanes)) for one in (first, second)))
    return builder.add(*(shuffle(builder, both, both, range(at, 2 * lanes, 2)) for at in (0, 1)))


def dot_quads(builder: Any, sums: Any, first: Any, second: Any) -> Any:
    """Add to each 32-bit lane of `sums` the dot product of that lane's bytes in two others."""
    lanes = sums.type.count
    quads = [builder.bitcast(vector, _lanes(8, 4 * lanes)) for vector in (first, second)]
    if found := _widest(_QUAD_DOTS, lanes):
        name, width = found
        takes_words = name.startswith("x86") and llvm_version_info < (22,)
        given = (sums, first, second) if takes_words else (sums, *quads)
        return _in_pieces(builder, name, lanes // width, _lanes(32, width), given)
    pairs = dot_pairs(builder, *quads)
    ones = ir.Constant(pairs.type, [1] * 2 * lanes)
    return builder.add(sums, dot_pairs(builder, pairs, ones))


def lookup(builder: Any, table: Any, indices: Any) -> Any:
    """Return `table[indices]` within each run of 16 bytes."""
    lanes = table.type.count
    if found := _widest(_BYTE_SHUFFLES, lanes):
        name, width = found
        return _in_pieces(builder, name, lanes // width, _lanes(8, width), (table, indices))
    result, word = table, ir.IntType(32)
    for lane in range(lanes):
        index = builder.zext(builder.extract_element(indices, word(lane)), word)
        picked = builder.extract_element(table, builder.add(index, word(lane & ~15)))
        result = builder.insert_element(result, picked, word(lane))
    return result
