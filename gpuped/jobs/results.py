"""Write results so that a file holds whole records at every moment."""

import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

from gpuped.io.formats import Format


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
            while block := file.read(min(left, 1 << 20)):
                crc, left = zlib.crc32(block, crc), left - len(block)
        return not left and crc == self.crc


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
