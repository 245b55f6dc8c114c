"""Line a detector's saved boxes up with images and videos, labelled or not."""

import os
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.containers import VIDEO_SUFFIXES
from gpuped.io.datasets import Location
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.joining import Joined, join, sequence_of
from gpuped.io.datasets.saved import NOBODY, SavedFrame, read_saved
from gpuped.io.datasets.text import naming
from gpuped.io.datasets.thinning import kept_frames, searched_frames
from gpuped.io.images import as_rgb
from gpuped.io.journal import Journal, recorded_options

ID_READINGS = ("id", "name")
SEARCHED = ("all", "listed")


def results_for(
    path: Location, sources: Sequence[Location], kind: int | str | None = None
) -> Joined:
    """Return the saved frames of each video or image, in order, by the names given.

    `path` and `kind` are as for `read_saved`. Results for other sources are left out.
    """
    names = {str(Path(source).absolute()): str(source) for source in sources}
    unlabelled = [
        Example(name, (0, 0), partial(as_rgb, name), frame=0 if is_video else None)
        for name in names
        for is_video in [Path(name).suffix.lower() in VIDEO_SUFFIXES]
    ]
    joined = _join(Path(path), list(read_saved(path, kind)), unlabelled, None)
    return {given: joined.get(name, []) for name, given in names.items()}


def read_results(
    path: Location,
    examples: Sequence[Example],
    kind: int | None = None,
    *,
    ids: str | None = None,
    searched: str | None = None,
    among: Sequence[Example] = (),
) -> list[Detections | None]:
    """Return the detections for each example, or None for one that the detector did not search.

    Parameters
    ----------
    path, kind
        As for `read_saved`.
    ids : {"id", "name"}, optional
        What COCO's `image_id` is, where it could be the labels' id or the image's stem.
    searched : {"all", "listed"}, optional
        Which frames were searched, where the results leave that in doubt.
    among : list of Example, optional
        The whole dataset, of which `examples` are a part. It helps to tell namesakes apart.
    """
    for option, value, choices in (("ids", ids, ID_READINGS), ("frames", searched, SEARCHED)):
        if value not in (None, *choices):
            raise InputError(f"--results-{option} must be {' or '.join(choices)}, not {value!r}")
    path = Path(path)
    saved = list(read_saved(path, kind))
    joined = _join(path, saved, among or examples, ids)
    records = {(name, record.frame): record for name in joined for record in joined[name]}
    if not searched and saved and all(record.lists_empty_frames for record in saved):
        searched = "listed"
    thinned = {} if searched else _thinned(path, joined, examples)
    results: list[Detections | None] = []
    with naming(path):
        for example in examples:
            sequence = sequence_of(example) or ""
            record = records.get((example.name, None)) or records.get((sequence, example.frame))
            is_skipped = sequence in thinned and example.frame not in thinned[sequence]
            if record:
                results.append(_boxes(record, example))
            else:
                results.append(None if searched == "listed" or is_skipped else NOBODY)
        if examples and not any(result is not None for result in results):
            raise ValueError("none of the labelled frames was searched")
    return results


def _thinned(path: Path, joined: Joined, examples: Sequence[Example]) -> dict[str, Container]:
    """Return the frames that were searched, of each sequence that was not searched in full."""
    occupied = defaultdict(list)
    for example in examples:
        if len(example.boxes) and example.frame is not None:
            occupied[sequence_of(example) or ""].append(example.frame)
    thinned = {}
    for name, with_people in occupied.items():
        records = joined.get(name, [])
        if records and records[0].lists_empty_frames:  # in a YOLO folder that has images too
            frames: Container | None = {record.frame for record in records}
        else:
            frames = _searched(path, name, records, with_people)
        if frames is not None:
            thinned[name] = frames
    return thinned


def _searched(
    path: Path, sequence: str, records: list[SavedFrame], occupied: list[int]
) -> Container | None:
    listed = sorted({record.frame or 0 for record in records})
    if options := recorded_options(path):
        if not options.get("fps"):
            return None
        if Path(sequence).is_file() and (kept := kept_frames(sequence, options)).issuperset(listed):
            return kept
    try:
        return searched_frames(listed, occupied)
    except ValueError as doubt:
        raise InputError(
            f"{path}: for {Path(sequence).name} {doubt}; save the results as .jsonl, which lists "
            "every frame searched, or give --results-frames listed (those with boxes) or all"
        ) from None


def _boxes(record: SavedFrame, example: Example) -> Detections:
    """Return a record's boxes in the example's pixels."""
    stored = example.stored_size
    if record.size not in (None, stored):
        sizes = [f"{size[1]}×{size[0]}" for size in (record.size or stored, stored)]
        raise ValueError(f"its {record.source} is {sizes[0]}, but {example.name} is {sizes[1]}")
    found = record.in_pixels(stored)
    return replace(found, xyxy=found.xyxy * np.array(example.stretch * 2, np.float32))


def _join(
    path: Path, saved: list[SavedFrame], examples: Sequence[Example], ids: str | None
) -> Joined:
    with naming(path):
        names = _numbered_images(path) if saved and saved[0].format == "mot" else {}
        if names and all(record.frame in names for record in saved):
            saved = [record._replace(source=names[record.frame], frame=None) for record in saved]
        joined = join(saved, examples, ids, one_file=not path.is_dir())
        for first, second in (pair for frames in joined.values() for pair in pairwise(frames)):
            if first.frame == second.frame:
                frame = "" if first.frame is None else f"frame {first.frame} of "
                raise ValueError(f"it has two records of {frame}{first.source}")
        if not joined and any(len(frame.found) for frame in saved):
            named = saved[0].source or f"image_id {saved[0].image_id}"
            raise ValueError(f"none of its boxes is in these images or videos; it has {named}")
    return joined


def _numbered_images(path: Path) -> dict[int | None, str]:
    """Return the image behind each frame of a MOT file, if `detect`'s journal of it is there."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        state = Journal(path, in_folder=False).read()
        if state["mark"][1] == path.stat().st_size:
            return {
                entry["image_id"] - 1: os.path.normpath(path.absolute().parent / name)
                for name, entry in state["sources"].items()
                if not entry["is_video"]
            }
    return {}
