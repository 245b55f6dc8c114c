"""Any detector's saved boxes, in the formats that `gpuped detect` and its peers write."""

import csv
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.datasets import mot
from gpuped.io.datasets.files import ending, walk
from gpuped.io.datasets.text import (
    MAX_NUMBER,
    is_number,
    naming,
    numbers,
    open_text,
    opening,
    read_text,
    rows,
)
from gpuped.io.datasets.yolo_rows import read_result

_CORNERS = ("x0", "y0", "x1", "y1")
NOBODY = Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32))


class SavedFrame(NamedTuple):
    """What a detector saved for one image, or one frame of a video."""

    format: str  # "jsonl", "table", "csv", "coco", "mot" or "yolo"
    source: str | None  # as the file names it; for MOT and YOLO, the name of the file itself
    frame: int | None = None  # from 0
    time: float | None = None  # seconds
    size: tuple[int, int] | None = None  # height, width
    image_id: str | None = None  # of COCO results that name no source
    is_live: bool = False  # it states a clock time, and so `time` is in Unix seconds
    found: Detections = NOBODY  # for YOLO in fractions; see `in_pixels`

    @property
    def lists_empty_frames(self) -> bool:
        """Whether every frame that was searched has a record, even with nobody in it."""
        return self.format in ("jsonl", "table") or (
            self.format == "yolo" and (self.source or "").endswith(".frames")
        )

    def in_pixels(self, size: tuple[float, float]) -> Detections:
        """Return the boxes in pixels, given the picture's height and width."""
        if self.format != "yolo":
            return self.found
        return replace(self.found, xyxy=self.found.xyxy * np.array(size[::-1] * 2, np.float32))


class _Entry(NamedTuple):
    """One box, or with no `values` a frame with nobody in it."""

    where: SavedFrame
    values: Sequence[float] = ()  # x0, y0, x1, y1, confidence
    identity: Any = None
    kind: str | None = None


def read_saved(path: str | os.PathLike[str], kind: int | str | None = None) -> Iterator[SavedFrame]:
    """Yield a results file's frames: each source's in order, with their boxes best first.

    `path` is gpuped's JSON lines, CSV or table, COCO results, MOT rows or YOLO rows, or a folder of
    the last two. Its content says which. `kind` picks a class by number, where there are several.
    Only JSON lines are read as they are needed; the others may come in any order.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    with naming(path):
        if path.is_dir():
            yield from _gather(_folder(path), kind)
        elif (start := opening(path)).startswith("{") and '"xyxy"' in start:
            yield from _json_lines(path)
        elif start.startswith(("[", "{")):
            yield from _gather(_coco(path), kind)
        elif re.match(r"source +(frame +(time|clock) +)?(person|id) +confidence", start):
            yield from _gather(_table(path), kind)
        elif any(map(_is_csv_header, start.splitlines())):
            yield from _gather(_csv(path), kind)
        else:
            yield from _gather(_rows(path), kind)


def _gather(entries: Iterable[_Entry], kind: int | str | None) -> Iterator[SavedFrame]:
    kinds: set[str] = set()
    by_source: dict[Any, dict[Any, list[_Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        where = entry.where
        moment = where.is_live and where.time  # each run of a live job numbers its frames afresh
        by_source[where.source][where.frame, where.image_id, moment].append(entry)
        kinds.update([entry.kind] if entry.kind else [])
    listed = ", ".join(sorted(kinds, key=lambda name: (len(name), name))[:20])
    if kind is None and len(kinds) > 1:
        raise ValueError(
            f"it has {len(kinds)} classes ({listed}); give people's with --results-class"
        )
    if kind is not None and kinds and str(kind) not in kinds:
        raise ValueError(f"it has no class {kind}, only {listed}")
    for frames in by_source.values():
        for group in sorted(frames.values(), key=_frame_order):
            boxes = [
                e for e in group if e.values and (kind is None or e.kind in (None, "", str(kind)))
            ]
            table = [e.values for e in boxes]
            ids = [e.identity for e in boxes]
            found = _detections([row[:4] for row in table], [row[4] for row in table], ids)
            yield group[0].where._replace(found=found)


def _frame_order(group: list[_Entry]) -> float:
    where = group[0].where
    return (where.time if where.is_live else where.frame) or 0


def _detections(xyxy: list[Any], confidence: list[Any], identities: list[Any]) -> Detections:
    """Check a frame's boxes, and put the best first."""
    boxes, scores = np.array(xyxy or np.empty((0, 4)), np.float64), np.array(confidence, np.float64)
    if scores.ndim != 1 or boxes.shape != (len(scores), 4):
        raise ValueError("each box needs four corners and one confidence")
    if not (abs(np.append(boxes, scores)) <= MAX_NUMBER).all():
        numbers([*boxes.ravel().tolist(), *scores.tolist()])  # which names the bad one
    if (boxes[:, 2:] < boxes[:, :2]).any():
        raise ValueError("a box has a width or a height below 0")
    ids = None
    if identities and not any(identity in (None, "", -1) for identity in identities):
        ids = np.array(numbers(identities), np.int64)
    found = Detections(boxes.astype(np.float32), scores.astype(np.float32), tracker_id=ids)
    is_sorted = (scores[:-1] >= scores[1:]).all()
    return found if is_sorted else found[np.argsort(-scores, kind="stable")]


def _where(form: str, source: Any, record: dict[str, Any]) -> SavedFrame:
    """Read a record's frame, time and size, any of which may be missing or empty."""
    frame, time, height, width = (
        None if record.get(name) in (None, "", "nan") else numbers([record[name]])[0]
        for name in ("frame", "time", "height", "width")
    )
    if frame is not None and (frame < 0 or frame % 1):
        raise ValueError(f"{frame:g} is not a frame's number")
    size = (int(height), int(width)) if height and width else None
    frame = None if frame is None else int(frame)
    return SavedFrame(form, str(source), frame, time, size, None, bool(record.get("clock")))


def _json_lines(path: Path) -> Iterator[SavedFrame]:
    with open_text(path) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            with naming(path, f"line {number}"):
                record = json.loads(line)
                found = _detections(record["xyxy"], record["confidence"], record.get("id") or [])
                where = _where("jsonl", record["source"], record)
            yield where._replace(found=found)


def _coco(path: Path) -> Iterator[_Entry]:
    content = json.loads(read_text(path))
    entries, names = content, {}
    if isinstance(content, dict):  # a whole dataset, whose labels have scores
        entries = content["annotations"]
        names = {str(image["id"]): image["file_name"] for image in content.get("images", ())}
    for number, entry in enumerate(entries, 1):
        with naming(path, f"box {number}"):
            if len(entry["bbox"]) != 4:
                raise ValueError("its bbox must be [x, y, width, height]")
            x, y, width, height, score = numbers([*entry["bbox"], entry["score"]])
            if name := entry.get("file_name") or names.get(str(entry["image_id"])):
                where = _where("coco", name, {k: entry.get(k) for k in ("frame", "time")})
            else:
                where = SavedFrame("coco", None, image_id=str(entry["image_id"]))
            # Beside a frame's number, `id` is a person's. Elsewhere it only numbers the boxes.
            identity = entry.get("track_id", entry.get("id") if "frame" in entry else None)
            kind = str(entry.get("category_id", ""))
        yield _Entry(where, [x, y, x + width, y + height, score], identity, kind)


def _is_csv_header(line: str) -> bool:
    return {"source", "confidence", *_CORNERS} <= set(re.findall(r"\w+", line.lower()))


def _csv(path: Path) -> Iterator[_Entry]:
    lines = read_text(path).splitlines(keepends=True)
    header, *body = dropwhile(lambda line: not _is_csv_header(line), lines)
    separator, above = max(",;\t", key=header.count), len(lines) - len(body)
    names = [name.strip(' "\n') for name in header.lower().split(separator)]
    table = csv.reader(body, delimiter=separator, skipinitialspace=True)
    for cells in table:
        if not "".join(cells).strip():
            continue
        with naming(path, f"line {above + table.line_num}"):
            if any(cells[len(names) :]):
                raise ValueError(f"it has {len(cells)} cells, and the header {len(names)}")
            row = dict(zip(names, map(str.strip, cells), strict=False))
            source = row.pop("source")
            row = {name: cell.replace(",", ".") for name, cell in row.items()}
            values = numbers(row[name] for name in (*_CORNERS, "confidence"))
            where = _where("csv", source, row)
        yield _Entry(where, values, row.get("id"))


def _table(path: Path) -> Iterator[_Entry]:
    header, *lines = read_text(path).strip().splitlines()
    for number, line in enumerate(lines, 2):
        with naming(path, f"line {number}"):
            is_empty = line.endswith("nobody")
            source, *cells = line.rsplit(maxsplit=1 if is_empty else 6)
            moment = {}
            if "frame" in header:  # an image's row has no frame, and a video's may have no time
                source, last = _split_off(source)
                rest, frame = _split_off(source)
                source, frame, time = (rest, frame, last) if frame and last else (source, last, "")
                moment = {"frame": frame, "time": time if is_number(time) else ""}
            values = [] if is_empty else numbers([*cells[2:], cells[1]])
            if values and len(values) != 5:
                raise ValueError("a row must hold a source, a person, a confidence and a box")
            where = _where("table", source, moment)
        yield _Entry(where, values, cells[0] if "id" in header.split() else None)


def _split_off(text: str) -> tuple[str, str]:
    """Part text from the number or the clock time that ends it, if there is one."""
    *rest, last = text.rsplit(maxsplit=1)
    return (rest[0], last) if rest and re.fullmatch(r"[-+:.T\d]+", last) else (text, "")


def _folder(folder: Path) -> Iterator[_Entry]:
    files = walk(folder)
    paths = [path for path in ending(files, ".txt") if path.name != "classes.txt"]
    if files and not paths:
        raise ValueError("a folder of results holds MOT or YOLO files, and this has no .txt file")
    for path in paths:
        yield from _rows(path)


def _rows(path: Path) -> Iterator[_Entry]:
    """Read MOT's rows, which are in pixels, or YOLO's, which are in fractions."""
    first = next((row for _, row in rows(opening(path)) if not mot.is_heading(row)), [])
    # These columns are MOT's id, x, y and width, or YOLO's box.
    in_pixels = any(is_number(cell) and abs(float(cell)) >= 2 for cell in first[1:5])
    return _mot(path) if in_pixels and len(first) >= 6 else _yolo(path)


def _mot(path: Path) -> Iterator[_Entry]:
    for row in mot.read_rows(path):
        if not row.rest:
            raise InputError(f"{path}: {row.place}: it has no confidence")
        yield _Entry(SavedFrame("mot", str(path), row.frame), [*row.box, row.rest[0]], row.identity)


def _yolo(path: Path) -> Iterator[_Entry]:
    where = SavedFrame("yolo", str(path))
    if path.parent.suffix == ".frames" and path.stem.isdecimal():
        where = SavedFrame("yolo", str(path.parent), int(path.stem))
    yield _Entry(where)
    for place, fields in rows(read_text(path)):
        with naming(path, place):
            row = read_result(numbers(fields))
        yield _Entry(where, [*row.box, row.confidence or 0], row.identity, str(row.kind))
