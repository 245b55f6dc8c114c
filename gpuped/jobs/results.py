"""Write results so that a file holds whole records at every moment."""

import os
import shutil
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gpuped.io.formats import Format

_BLOCK = 1 << 20  # bytes


@dataclass(frozen=True)
class Mark:
    """The end of the finished text in the file being written, before its footer."""

    file: str | None = None  # None is stdout
    length: int = 0  # bytes
    crc: int = 0

    def is_intact(self) -> bool:
        """Return whether the file still starts with the text that was written."""
        crc, left = 0, self.length
        if self.file is None or not Path(self.file).is_file():
            return not left
        with Path(self.file).open("rb") as file:
            while block := file.read(min(left, _BLOCK)):
                crc, left = zlib.crc32(block, crc), left - len(block)
        return not left and crc == self.crc

    def recover(self) -> bool:
        """Like `is_intact`, but first complete any `without` that a kill cut short."""
        if self.is_intact():
            return True
        draft = _draft(Path(self.file or "."))
        if is_drafted := replace(self, file=str(draft)).is_intact():
            _put_back(draft, Path(self.file or "."))
        return is_drafted


def append(mark: Mark, path: Path | None, text: str, form: Format) -> Mark:
    """Write `text` at `mark`, dropping what lies past it; or start `path`, if that is new."""
    name = str(path) if path else None
    if name != mark.file:
        mark = Mark(name)
    if not mark.length:
        text = form.header + text
    data, footer = text.encode(errors="surrogateescape"), form.footer.encode()
    if path is None:
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    else:
        _write(path, mark.length, data, footer)
    return Mark(name, mark.length + len(data), zlib.crc32(data, mark.crc))


def at_end(path: Path) -> Mark:
    """Return the mark for adding to whatever a file now holds. It cannot tell if that is intact."""
    return Mark(str(path), path.stat().st_size if path.exists() else 0)


def drop_torn_line(path: Path) -> None:
    """Remove a last line that a power cut left without its end."""
    with path.open("r+b") as file:
        start = file.seek(max(path.stat().st_size - _BLOCK, 0))
        file.truncate(start + file.read().rfind(b"\n") + 1)


@contextmanager
def without(mark: Mark, spans: Sequence[tuple[int, int]], form: Format) -> Iterator[Mark]:
    """Take sorted spans of bytes out of a file. Save the mark that it yields, before they go."""
    path = Path(mark.file or ".")
    draft, header = _draft(path), len(form.header.encode())
    edges = [0, *(edge for span in spans for edge in span), mark.length]
    length = crc = 0
    with path.open("rb") as old, draft.open("wb") as new:
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            old.seek(start)
            while block := old.read(min(end - old.tell(), _BLOCK)):
                if length == header:  # Latin-1 gives back any bytes as they were
                    block = form.as_first(block.decode("latin-1")).encode("latin-1")
                length, crc = length + new.write(block), zlib.crc32(block, crc)
        new.write(form.footer.encode())
        new.flush()
        os.fsync(new.fileno())
    yield Mark(mark.file, length, crc)
    _put_back(draft, path)


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.gpuped-draft")


def _put_back(draft: Path, path: Path) -> None:
    shutil.copyfile(draft, path)  # not renamed, as the job's lock is on the file that is there
    draft.unlink()


def _write(path: Path, offset: int, data: bytes, footer: bytes) -> None:
    if not offset:
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("r+b" if offset else "wb", buffering=0) as file:
        try:
            file.seek(offset)
            left = data + footer
            while left:  # a disk that fills takes only a part before it fails
                left = left[file.write(left) :]
            file.truncate()
        except OSError as error:
            file.truncate(offset)
            if offset:
                file.seek(offset)
                file.write(footer)
            raise OSError(error.errno, error.strerror, str(path)) from None
