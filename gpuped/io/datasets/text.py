"""Text and numbers from label files, with errors that say where."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from gpuped.errors import InputError

MAX_FILE_BYTES = 2 << 30
MAX_NUMBER = 1e18  # so that products of two stay finite, even in float32
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # but a spreadsheet's #VALUE! is a bad cell
MALFORMED = (
    ValueError, SyntaxError, TypeError, AttributeError, LookupError, OverflowError, RecursionError,
    csv.Error,
)  # fmt: skip


def open_text(path: Path) -> TextIO:
    """Open a file as text. Only names hold more than ASCII, so a stray byte need not stop it."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def read_text(path: Path) -> str:
    """Return a whole file's text."""
    with open_text(path) as file:
        if path.stat().st_size > MAX_FILE_BYTES:
            limit = MAX_FILE_BYTES >> 30
            raise InputError(f"{path}: it is past the limit of {limit} GiB for labels")
        return file.read()


def opening(path: Path) -> str:
    """Return enough of a file's start to tell its format by."""
    with open_text(path) as file:
        return file.read(1 << 16).lstrip()


def read_xml(path: Path, tag: str) -> ElementTree.Element | None:
    """Return a file's root element, or None if it is not a `tag`."""
    if not re.search(rf"<(?:\w+:)?{tag}[\s>/]", opening(path)):
        return None
    root = ElementTree.fromstring(read_text(path).lstrip())
    return root if root.tag.rpartition("}")[2] == tag else None


def rows(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the place and the fields of each line that is neither blank nor a comment."""
    for number, line in enumerate(text.splitlines(), 1):
        line = COMMENT.sub("", line).replace('"', "").replace("−", "-").strip()
        # Beside any other separator, a comma between digits is a decimal mark.
        if ";" in line or not re.match(r"[^\s,]*\s*,", line):
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        fields = re.split(r"\s*[,;\t]\s*|\s+", line.rstrip(",; \t"))
        if any(fields):
            yield f"line {number}", fields


def is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", field))


def numbers(values: Iterable[Any]) -> list[float]:
    """Convert to floats of a sane size, or raise `ValueError`."""
    converted = []
    for value in values:
        try:
            converted.append(float(value))
        except (TypeError, ValueError, OverflowError):
            converted.append(math.nan)
        if not abs(converted[-1]) <= MAX_NUMBER:
            fault = "too large" if math.isfinite(converted[-1]) else "not a number"
            raise ValueError(f"{value!r:.40} is {fault}")
    return converted


def is_set(flag: Any) -> bool:
    """Read a flag written as a number, a word or a boolean."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


@contextmanager
def naming(*place: object) -> Iterator[None]:
    """Turn what malformed content raises into an `InputError` that names the file and place."""
    try:
        yield
    except InputError:
        raise
    except MALFORMED as error:
        raise InputError(": ".join(map(str, (*place, cause(error))))) from None


def cause(error: Exception) -> str:
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)
