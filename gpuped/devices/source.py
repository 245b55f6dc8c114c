"""CUDA source files: their whole text, and the signatures of their kernels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

INCLUDE_FOLDER = Path(__file__).parent.parent / "stages"
# A block of this many threads fits whatever registers a kernel uses. Larger ones need
# __launch_bounds__, which makes the compiler leave room for them.
UNBOUNDED_THREADS = 256

_DTYPES = {f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)}
_DTYPES |= {"int": np.dtype(np.int32), "float": np.dtype(np.float32), "bool": np.dtype(bool)}
_COMMENT = re.compile(r"//.*?$|/\*.*?\*/", re.DOTALL | re.MULTILINE)
_KERNEL = re.compile(
    r"__global__\s+void\s+(?:__launch_bounds__\(([^,;{]*?)(?:,[^;{]*?)?\)\s*)?(\w+)\s*\(([^()]*)\)\s*\{"
)
_PARAMETER = re.compile(r"(const\s+)?(?:volatile\s+)?(\w+)\s*(\*?)\s*(?:__restrict__\s+)?\b(\w+)")

Constant = int | Sequence["Constant"]


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: np.dtype | None  # None for `void*`, which takes any array
    is_pointer: bool
    is_const: bool


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    max_threads: str  # a C++ expression


class KernelSource:
    """A .cu file, read on first use. Each constant becomes a `constexpr` int or array of ints."""

    def __init__(self, path: Path, constants: Mapping[str, Constant]) -> None:
        self.path = path
        self.constants = constants

    @cached_property
    def text(self) -> str:
        """The constants, then the file with its includes written out."""
        definitions = [_define(name, value) for name, value in self.constants.items()]
        return "\n".join([*definitions, *_expand(self.path, set()), ""])

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        return {
            name: Signature(
                tuple(_parse(text.strip()) for text in parameters.split(",")),
                bound or str(UNBOUNDED_THREADS),
            )
            for bound, name, parameters in _KERNEL.findall(_COMMENT.sub("", self.text))
        }


def _define(name: str, value: Constant) -> str:
    values = np.asarray(value).astype(np.int64, casting="safe")
    kind = "int" if (values == values.astype(np.int32)).all() else "long long"
    literal = str(values.tolist()).replace("[", "{").replace("]", "}")
    extents = "".join(f"[{length}]" for length in values.shape)
    return f"{'__device__ ' if extents else ''}constexpr {kind} {name}{extents} = {literal};"


def _expand(path: Path, seen: set[Path]) -> list[str]:
    """Return a file's lines with each include in its place, once."""
    if path in seen:
        return []
    seen.add(path)
    label = f"{path.parent.name}/{path.name}"
    lines = [f'#line 1 "{label}"']
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        if include := re.match(r'#include "(.+?)"', line):
            lines += [*_expand(INCLUDE_FOLDER / include[1], seen), f'#line {number + 1} "{label}"']
        else:
            lines.append(line.removeprefix("#pragma once"))
    return lines


def _parse(text: str) -> Parameter:
    match = _PARAMETER.fullmatch(text)
    if not match or match[2] not in (*_DTYPES, "void"):
        raise TypeError(
            f"kernel parameter `{text}` is not one of {', '.join(_DTYPES)} or a pointer"
        )
    const, kind, star, name = match.groups()
    return Parameter(name, _DTYPES.get(kind), bool(star), bool(const))
