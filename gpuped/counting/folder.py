"""The folder that a count is written to. It can be taken up again from any saved state."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuped.atomic import atomic_path
from gpuped.counting.report import page
from gpuped.counting.rows import EventRow, TotalRow, csv_text, header
from gpuped.errors import InputError
from gpuped.io.formats import Format
from gpuped.jobs.results import Mark, append, at_end, without

FILES = EVENTS, TOTALS, REPORT = "events.csv", "totals.csv", "report.html"
PIECES = ".gpuped-report"  # each source's picture and section, so that memory need not hold them


class _Sheet:
    """A CSV file that grows. It knows where the rows of each recording lie."""

    def __init__(self, path: Path, fields: Iterable[str], live: bool) -> None:
        self.path, self._header, self._live = path, header(fields), live
        self._mark, self._is_synced = Mark(str(path)), True
        self._spans: dict[str, tuple[int, int]] = {}

    def add(self, key: str, rows: Sequence[Any]) -> None:
        start = self._mark.length or len(self._header)
        self._mark = self.write_tail(rows)
        self._spans[key] = self._spans.get(key, (start,))[0], self._mark.length
        self._is_synced = False

    def write_tail(self, rows: Sequence[Any]) -> Mark:
        """End the file with rows that whatever comes next will replace."""
        if self._live and (end := at_end(self.path)).length < self._mark.length:
            self._mark = end  # it was rotated away
        text = self._header * (not self._mark.length) + csv_text(rows)
        return append(self._mark, self.path, text, Format())

    def forget(self, key: str) -> None:
        if key not in self._spans:
            return
        start, end = self._spans.pop(key)
        with without(self._mark, [(start, end)], Format()) as self._mark:
            for other, span in self._spans.items():
                if span[0] >= end:
                    self._spans[other] = span[0] - (end - start), span[1] - (end - start)

    def save(self) -> list[Any]:
        if not self._is_synced:
            with suppress(FileNotFoundError), self.path.open("rb+") as file:
                os.fsync(file.fileno())
            self._is_synced = True
        return [self._mark.length, self._mark.crc, dict(self._spans)]

    def restore(self, state: list[Any]) -> None:
        length, crc, spans = state
        self._mark = Mark(str(self.path), length, crc)
        self._spans = {key: (start, end) for key, (start, end) in spans.items()}
        is_rotated = self._live and not at_end(self.path).length
        if not (is_rotated or self._mark.is_intact()):
            advice = "move it away" if self._live else "start again with --overwrite"
            raise InputError(f"{self.path} has been changed since this job wrote it; {advice}")


class Folder:
    """Sources are known by a key, which stays the same from one run to the next."""

    def __init__(self, path: Path, live: bool = False) -> None:
        self.path = path
        self.events = _Sheet(path / EVENTS, EventRow._fields, live)
        self.totals = _Sheet(path / TOTALS, TotalRow._fields, live)
        self._keys: dict[str, None] = {}  # in the order of the report

    def begin(self, key: str, is_stream: bool) -> None:
        """Start a source. What an earlier run wrote of a recording with this key goes."""
        if not self._keys:
            shutil.rmtree(self.path / PIECES, ignore_errors=True)  # another job's
            self.events.write_tail([])
            self.totals.write_tail([])
        (self.path / PIECES).mkdir(parents=True, exist_ok=True)
        if key in self._keys and not is_stream:
            self.events.forget(key)
            self.totals.forget(key)
        self._keys[key] = None

    def backdrop(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._piece(key, ".jpg").read_bytes()
        return None

    def set_backdrop(self, key: str, jpeg: bytes) -> None:
        _write(self._piece(key, ".jpg"), [jpeg])

    def set_section(self, key: str, text: str) -> None:
        _write(self._piece(key, ".html"), [text.encode()])

    def write_report(self) -> None:
        pieces = (self._piece(key, ".html") for key in self._keys)
        sections = (piece.read_text("utf-8") for piece in pieces if piece.exists())
        _write(self.path / REPORT, (text.encode() for text in page(sections)))

    def drop_pieces(self) -> None:
        """Leave only the three files, where nothing will be taken up again."""
        shutil.rmtree(self.path / PIECES, ignore_errors=True)

    def save(self) -> list[Any]:
        return [list(self._keys), self.events.save(), self.totals.save()]

    def restore(self, state: list[Any]) -> None:
        keys, events, totals = state
        self._keys = dict.fromkeys(keys)
        self.events.restore(events)
        self.totals.restore(totals)

    def _piece(self, key: str, suffix: str) -> Path:
        return self.path / PIECES / f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:16]}{suffix}"


def _write(path: Path, blocks: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.writelines(blocks)
