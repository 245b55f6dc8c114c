"""The text of results, in each format that `gpuped detect` writes."""

import csv
import io
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from gpuped.detections import Detections
from gpuped.io.text import printable


class Record(NamedTuple):
    """The people in one image or frame."""

    width: int
    height: int
    found: Detections
    frame: int | None = None  # from 0; video only
    time: float | None = None  # seconds; video only, and NaN if that has no timestamps
    appearance: np.ndarray | None = None  # a row for each person, for tracking; never written
    thumbnail: np.ndarray | None = None  # a coarse grid of its brightness, a few times a second

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        found: Detections,
        frame: int | None = None,
        time: float | None = None,
    ) -> "Record":
        return cls(pixels.shape[1], pixels.shape[0], found, frame, time)


@dataclass(frozen=True)
class Format:
    """A file is `header`, then the `text` of each record, then `footer`."""

    ids: bool = False  # whether people have identities
    clock: bool = False  # whether times are Unix seconds, which are also spelled out

    @property
    def header(self) -> str:
        return ""

    @property
    def footer(self) -> str:
        return ""

    def having(self, ids: bool, clock: bool) -> Self:
        return replace(self, ids=ids, clock=clock)

    def text(self, record: Record, source: str, image_id: Any, first: bool) -> str:
        """Return a record's lines. `first` says that only the header comes before them."""
        return self.texts([record], source, [image_id], first)

    def texts(
        self, records: Sequence[Record], source: str, image_ids: Sequence[Any], first: bool
    ) -> str:
        """Like `text` for several records, at much less cost for each."""
        people = _people([record.found for record in records])
        text = "".join(map(self._lines, records, people, repeat(source), image_ids))
        return self.as_first(text) if first and text else text

    def as_first(self, lines: str) -> str:
        """Return lines as they must be, at the same length, to follow the header."""
        return lines

    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        raise NotImplementedError

    def _moment(self, record: Record) -> dict[str, Any]:
        if record.frame is None:
            return {}
        seconds = None if record.time is None or math.isnan(record.time) else round(record.time, 6)
        moment = {"frame": record.frame, "time": seconds}
        return moment | {"clock": clock_text(seconds or 0)} if self.clock else moment


class JsonLines(Format):
    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        # Python spells a list of numbers as JSON does, and in half the time.
        line = f'{{"source": {_quoted(source)}'
        for name, value in self._moment(record).items():
            line += f', "{name}": {value if isinstance(value, (int, float)) else _quoted(value)}'
        line += f', "width": {record.width}, "height": {record.height}'
        line += f', "xyxy": {people.xyxy}, "confidence": {people.confidence}'
        if people.parts is not None:
            line += f', "parts": {people.parts}'
        return f'{line}, "id": {people.ids or []}}}\n' if self.ids else f"{line}}}\n"


class Csv(Format):
    @property
    def header(self) -> str:
        more = (",id" if self.ids else "") + (",clock" if self.clock else "")
        return f"source,frame,time,width,height,x0,y0,x1,y1,confidence{more}\n"

    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        if source.lstrip()[:1] in "=+-@":  # a spreadsheet would run it; this is the same path
            source = f"./{source}"
        moment = self._moment(record)
        image = [source, moment.get("frame"), moment.get("time"), record.width, record.height]
        clock = [moment.get("clock")] * self.clock
        lines = io.StringIO()
        writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(
            [*image, *box, confidence, *[person] * self.ids, *clock]
            for box, confidence, person in people.each()
        )
        return lines.getvalue()


class Coco(Format):
    """Commas lead, so that the file is whole after every line."""

    @property
    def header(self) -> str:
        return "[\n"

    @property
    def footer(self) -> str:
        return "]\n"

    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        image = {
            "image_id": image_id,
            "file_name": source,
            **self._moment(record),
            "category_id": 1,
        }
        entries = []
        for (x0, y0, x1, y1), confidence, person in people.each():
            entry = image | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": confidence}
            entries.append(json.dumps(entry | {"id": person} if self.ids else entry) + "\n")
        return "".join(f",{entry}" for entry in entries)

    def as_first(self, lines: str) -> str:
        return " " + lines[1:]


class Mot(Format):
    """A track has the class 1, pedestrian, and a visibility: 0 where it only fills a gap."""

    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        return "".join(
            f"{image_id},{person},{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},{confidence},"
            + (f"1,{int(float(confidence) > 0)},-1\n" if self.ids else "-1,-1,-1\n")
            for (x0, y0, x1, y1), confidence, person in people.each()
        )


class Yolo(Format):
    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        width, height = record.width, record.height
        return "".join(
            f"0 {(x0 + x1) / 2 / width:.6f} {(y0 + y1) / 2 / height:.6f} "
            f"{(x1 - x0) / width:.6f} {(y1 - y0) / height:.6f} {confidence:.6f}"
            + (f" {person}\n" if self.ids else "\n")
            for (x0, y0, x1, y1), confidence, person in people.each()
        )


@dataclass(frozen=True)
class Table(Format):
    """One row a person, in columns whose widths are fixed before the first row is known."""

    name_width: int = 0
    timed: bool = False

    @classmethod
    def fitting(cls, names: Sequence[str], timed: bool) -> "Table":
        width = min(max(len("source"), *(len(printable(name)) for name in names)), 60)
        return cls(name_width=width, timed=timed)

    @property
    def header(self) -> str:
        image = self._image("source", "frame", "clock" if self.clock else "time")
        box = "".join(f"{name:>7}" for name in ("x0", "y0", "x1", "y1"))
        return f"{image}{'id' if self.ids else 'person':>8}  confidence{box}\n"

    def _lines(self, record: Record, people: "_People", source: str, image_id: Any) -> str:
        moment = self._moment(record)
        seconds = "" if moment.get("time") is None else f"{record.time:.3f}"
        image = self._image(
            printable(source), moment.get("frame", ""), moment.get("clock", seconds)
        )
        rows = [
            f"{image}{person if self.ids else number:8}{confidence:12.2f}"
            f"{''.join(f'{edge:7.0f}' for edge in box)}\n"
            for number, (box, confidence, person) in enumerate(people.each(), 1)
        ]
        return "".join(rows) or f"{image}  nobody\n"

    def _image(self, name: str, frame: object, time: str) -> str:
        moment = f"{frame:>8}{time:>{31 if self.clock else 10}}" if self.timed else ""
        return name.ljust(self.name_width) + moment


FORMATS = {"jsonl": JsonLines(), "csv": Csv(), "coco": Coco(), "mot": Mot(), "yolo": Yolo()}
FORMAT_OF_SUFFIX = {f".{name}": name for name in FORMATS} | {".json": "coco", ".txt": "mot"}


def clock_text(unix_seconds: float) -> str:
    """Return local time in ISO 8601, with its offset from UTC."""
    return datetime.fromtimestamp(unix_seconds).astimezone().isoformat(timespec="milliseconds")


class _People(NamedTuple):
    """A record's `Detections` as lists."""

    xyxy: list[list[float]]
    confidence: list[float]
    parts: list | None
    ids: list[int] | None

    def each(self) -> Iterator[tuple[list[float], float, int]]:
        """Yield each box, its confidence, and its identity or -1."""
        return zip(self.xyxy, self.confidence, self.ids or repeat(-1), strict=False)


def _people(frames: Sequence[Detections]) -> Iterator[_People]:
    """Convert all frames' numbers at once, as NumPy takes longer to start than to work."""
    xyxy = _numbers(np.concatenate([found.xyxy for found in frames]))
    confidence = _numbers(np.concatenate([found.confidence for found in frames]))
    end = 0
    for found in frames:
        start, end = end, end + len(found.confidence)
        parts = None if found.parts is None else _numbers(found.parts)
        ids = None if found.tracker_id is None else found.tracker_id.tolist()
        yield _People(xyxy[start:end], confidence[start:end], parts, ids)


def _numbers(values: np.ndarray) -> list:
    """Six decimals keep boxes exact, and drop the noise of widening float32."""
    return values.astype(np.float64).round(6).tolist()


_quoted = lru_cache(64)(json.dumps)
