"""Read a detector's results file, and line its boxes up with a dataset's images."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.datasets import Example, Location, mot
from gpuped.io.datasets.files import ending, key, walk
from gpuped.io.datasets.text import naming, numbers, read_text, rows


class Entry(NamedTuple):
    """One box. Its image is given by a name, a frame, both, or a COCO id."""

    values: list[float]  # x0, y0, x1, y1, score
    name: str | None = None
    frame: int | None = None
    image_id: str | None = None
    kind: str | None = None
    fractional: bool = False  # the box is in fractions of the image


def read_results(
    path: Location, examples: Sequence[Example], kind: int | None = None
) -> list[Detections]:
    """Return the detections for each example. Results for other images are left out.

    `path` is COCO results (.json), gpuped's .jsonl or .csv, MOT rows (.txt), or a folder of YOLO
    rows with confidences. `kind` picks a class by number, from results that have several.
    """
    path = Path(path)
    readers = {".json": _coco, ".jsonl": _json_lines, ".csv": _csv, ".txt": _mot}
    read = _yolo if path.is_dir() else readers.get(path.suffix.lower())
    if not read:
        raise InputError(f"{path}: results must be a {', '.join(readers)} file or a YOLO folder")
    with naming(path):
        entries = list(read(path))
        kinds = sorted({entry.kind for entry in entries if entry.kind})
        if kind is None and len(kinds) > 1:
            raise ValueError(f"it has {len(kinds)} classes; give people's with --results-class")
        if kind is not None and kinds and str(kind) not in kinds:
            raise ValueError(f"it has no class {kind}, only {', '.join(kinds[:20])}")
        by_image = defaultdict(list)
        for entry in entries:
            if kind is None or entry.kind in (None, str(kind)):
                by_image[entry.name, entry.frame, entry.image_id].append(entry)
        chosen = _line_up(by_image, examples)
        if entries and not chosen:
            raise ValueError("none of its boxes is in an image of this dataset")
    return [_detections(chosen.get(example, []), example) for example in examples]


def _line_up(
    by_image: dict[tuple[str | None, int | None, str | None], list[Entry]],
    examples: Sequence[Example],
) -> dict[Example, list[Entry]]:
    """Among namesakes, on either side, the pair whose paths end most alike wins."""
    index: dict[tuple[Any, ...], list[Example]] = defaultdict(list)
    for example in examples:
        stem = key(Path(example.name).stem)
        number = str(int(stem)) if stem.isdecimal() else stem
        frame_id = number if example.frame is None else str(example.frame + 1)
        image_id = frame_id if example.image_id is None else str(example.image_id)
        for address in {(stem, None), (stem, example.frame), (None, example.frame), (image_id,)}:
            index[address].append(example)
    best: dict[Example, tuple[int, list[Entry]]] = {}
    for (name, frame, given_id), entries in by_image.items():
        named = (key(PureWindowsPath(name).stem) if name else None, frame)
        rivals = index[(given_id,) if name is None and given_id else named]
        likeness = [_likeness(name or "", example.name) for example in rivals]
        if rivals:
            if likeness.count(most := max(likeness)) > 1:
                what = name or given_id or f"frame {(frame or 0) + 1}"
                raise ValueError(f"{what} could be any of {likeness.count(most)} labelled images")
            example = rivals[likeness.index(most)]
            if most >= best.get(example, (0, []))[0]:
                best[example] = most, entries
    return {example: entries for example, (_, entries) in best.items()}


def _likeness(first: str, second: str) -> int:
    folders = [PureWindowsPath(name).parent.parts[::-1] for name in (first, second)]
    return sum(1 for _ in takewhile(bool, map(eq, *folders)))


def _detections(entries: list[Entry], example: Example) -> Detections:
    values = np.array([entry.values for entry in entries], np.float32).reshape(-1, 5)
    if entries and entries[0].fractional:
        values[:, :4] *= example.size[::-1] * 2
    values = values[np.argsort(-values[:, 4], kind="stable")]
    return Detections(values[:, :4], values[:, 4])


def _coco(path: Path) -> Iterator[Entry]:
    content = json.loads(read_text(path))
    for entry in content["annotations"] if isinstance(content, dict) else content:
        x, y, width, height, score = numbers([*entry["bbox"], entry["score"]])
        image = entry.get("file_name"), entry.get("frame"), str(entry["image_id"])
        yield Entry([x, y, x + width, y + height, score], *image, str(entry.get("category_id", "")))


def _json_lines(path: Path) -> Iterator[Entry]:
    for record in map(json.loads, filter(str.strip, read_text(path).split("\n"))):
        for (x0, y0, x1, y1), score in zip(record["xyxy"], record["confidence"], strict=True):
            yield Entry(numbers([x0, y0, x1, y1, score]), record["source"], record.get("frame"))


def _csv(path: Path) -> Iterator[Entry]:
    for row in csv.DictReader(read_text(path).splitlines()):
        if any(row.values()):
            values = numbers(row[name] for name in ("x0", "y0", "x1", "y1", "confidence"))
            yield Entry(values, row["source"], int(row["frame"]) if row.get("frame") else None)


def _mot(path: Path) -> Iterator[Entry]:
    for place, frame, box, rest in mot.read_rows(path):
        if not rest:
            raise ValueError(f"{place}: it has no confidence")
        yield Entry([*box, rest[0]], frame=frame)


def _yolo(folder: Path) -> Iterator[Entry]:
    for path in ending(walk(folder), ".txt"):
        for place, fields in rows(path):
            with naming(path, place):
                if len(fields) < 6:
                    raise ValueError("a row must hold a class, x, y, width, height and confidence")
                kind, x, y, width, height, score = numbers(fields[:6])
            box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            yield Entry([*box, score], str(path), kind=f"{kind:g}", fractional=True)
