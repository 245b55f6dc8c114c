"""Text and numbers from label files, with errors that say where."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuped.errors import InputError

MAX_FILE_BYTES = 2 << 30
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # but a spreadsheet's #VALUE! is a bad cell


def read_text(path: Path) -> str:
    """Return a file's text. Only names hold more than ASCII, so a stray byte need not stop it."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: it is past the limit of {MAX_FILE_BYTES >> 30} GiB for labels")
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield the place and the fields of each line that is neither blank nor a comment."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = COMMENT.sub("", line).replace('"', "").strip()
        # Beside any other separator, a comma between digits is a decimal mark.
        if ";" in line or not re.match(r"[^\s,]*\s*,", line):
            line = re.sub(r"(?<=\d),(?=\d)", ".", line)
        fields = re.split(r"\s*[,;\t]\s*|\s+", line.rstrip(",; \t"))
        if any(fields):
            yield f"line {number}", fields


def numbers(values: Iterable[Any]) -> list[float]:
    """Convert to finite floats, or raise `ValueError`."""
    converted = []
    for value in values:
        try:
            converted.append(float(value))
        except (TypeError, ValueError):
            converted.append(math.nan)
        if not math.isfinite(converted[-1]):
            raise ValueError(f"{value!r:.40} is not a number")
    return converted


def is_set(flag: Any) -> bool:
    """Read a flag written as a number, a word or a boolean."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


@contextmanager
def naming(*place: object) -> Iterator[None]:
    """Turn what malformed content raises into an `InputError` that names the file and place."""
    where = ": ".join(map(str, place))
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where}: it has no {error}") from None
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{where}: {error}") from None
