"""The text of results, in each format that `gpuped detect` writes."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuped.detections import Detections
from gpuped.io.text import printable


class Record(NamedTuple):
    """The people in one image or frame."""

    width: int
    height: int
    found: Detections
    frame: int | None = None  # from 0; video only
    time: float | None = None  # seconds; video only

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

    header: str = ""
    footer: str = ""

    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        """Return a record's lines. `first` says that only the header comes before them."""
        raise NotImplementedError


class JsonLines(Format):
    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        found = record.found
        fields = {"source": source, **_moment(record)}
        fields |= {"width": record.width, "height": record.height}
        fields |= {"xyxy": _numbers(found.xyxy), "confidence": _numbers(found.confidence)}
        if found.parts is not None:
            fields["parts"] = _numbers(found.parts)
        return json.dumps(fields) + "\n"


@dataclass(frozen=True)
class Csv(Format):
    header: str = "source,frame,time,width,height,x0,y0,x1,y1,confidence\n"

    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        if source.lstrip()[:1] in "=+-@":  # a spreadsheet would run it; this is the same path
            source = f"./{source}"
        moment = _moment(record)
        image = [source, moment.get("frame"), moment.get("time"), record.width, record.height]
        lines = io.StringIO()
        writer = csv.writer(lines, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows([*image, *box, confidence] for box, confidence in _people(record))
        return lines.getvalue()


@dataclass(frozen=True)
class Coco(Format):
    header: str = "[\n"
    footer: str = "]\n"

    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        image = {"image_id": image_id, "file_name": source, **_moment(record), "category_id": 1}
        entries = [
            json.dumps(image | {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": confidence}) + "\n"
            for (x0, y0, x1, y1), confidence in _people(record)
        ]
        # Commas lead, so that the file is whole after every line.
        return (" " if first else ",") + ",".join(entries) if entries else ""


class Mot(Format):
    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        return "".join(
            f"{image_id},-1,{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},{confidence},-1,-1,-1\n"
            for (x0, y0, x1, y1), confidence in _people(record)
        )


class Yolo(Format):
    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        width, height = record.width, record.height
        return "".join(
            f"0 {(x0 + x1) / 2 / width:.6f} {(y0 + y1) / 2 / height:.6f} "
            f"{(x1 - x0) / width:.6f} {(y1 - y0) / height:.6f} {confidence:.6f}\n"
            for (x0, y0, x1, y1), confidence in _people(record)
        )


@dataclass(frozen=True)
class Table(Format):
    """One row a person, in columns whose widths are fixed before the first row is known."""

    name_width: int = 0
    timed: bool = False

    @classmethod
    def fitting(cls, names: Sequence[str], timed: bool) -> "Table":
        width = min(max(len("source"), *(len(printable(name)) for name in names)), 60)
        moment = f"{'frame':>8}{'time':>10}" if timed else ""
        box = "".join(f"{name:>7}" for name in ("x0", "y0", "x1", "y1"))
        return cls(f"{'source':<{width}}{moment}  person  confidence{box}\n", "", width, timed)

    def text(self, record: Record, source: str, image_id: int, first: bool) -> str:
        image = printable(source).ljust(self.name_width)
        if self.timed:
            image += " " * 18 if record.frame is None else f"{record.frame:8}{record.time:10.3f}"
        rows = [
            f"{image}{number:8}{confidence:12.2f}{''.join(f'{edge:7.0f}' for edge in box)}\n"
            for number, (box, confidence) in enumerate(_people(record), 1)
        ]
        return "".join(rows) or f"{image}  nobody\n"


FORMATS = {"jsonl": JsonLines(), "csv": Csv(), "coco": Coco(), "mot": Mot(), "yolo": Yolo()}
FORMAT_OF_SUFFIX = {f".{name}": name for name in FORMATS} | {".json": "coco", ".txt": "mot"}


def _moment(record: Record) -> dict[str, object]:
    return {} if record.time is None else {"frame": record.frame, "time": round(record.time, 6)}


def _numbers(values: np.ndarray) -> list:
    """Six decimals keep boxes exact, and drop the noise of widening float32."""
    return values.astype(np.float64).round(6).tolist()


def _people(record: Record) -> Iterator[tuple[list[float], float]]:
    return zip(_numbers(record.found.xyxy), _numbers(record.found.confidence), strict=True)
