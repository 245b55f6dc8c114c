"""Work out which image or video each of a detector's saved frames is of."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath

from gpuped.io.datasets.example import Example
from gpuped.io.datasets.names import key, subject, subjects
from gpuped.io.datasets.saved import SavedFrame
from gpuped.io.images import IMAGE_SUFFIXES
from gpuped.io.sources import find_sources

DEEPEST = 64  # folders of a recorded path that are compared

Joined = dict[str, list[SavedFrame]]
"""By the path of an image, a video, or a folder of numbered frames."""


def is_still(example: Example) -> bool:
    return example.frame is None or Path(example.name).suffix.lower() in IMAGE_SUFFIXES


def sequence_of(example: Example) -> str | None:
    """Return the video, or the folder of numbered frames, that an example is a frame of."""
    if example.frame is None:
        return None
    return str(Path(example.name).parent) if is_still(example) else example.name


def join(
    saved: Sequence[SavedFrame], examples: Sequence[Example], ids: str | None, one_file: bool
) -> Joined:
    """File saved frames under the examples' names. Raises `ValueError` where that is ambiguous.

    `ids` says what COCO's `image_id` is, "id" or "name". `one_file` says that the results are not
    a folder, so that a MOT or YOLO file's name need not mean anything.
    """
    stills = Namesakes(example.name for example in examples if is_still(example))
    sequences = Namesakes(filter(None, map(sequence_of, examples)))
    by_source: dict[tuple[str, bool], list[SavedFrame]] = defaultdict(list)
    for frame in saved:
        if frame.source is not None:
            if frame.format == "yolo" and frame.frame is None and not stills.has(frame.source):
                frame = _as_frame_of_video(frame)
            by_source[frame.source or "", frame.frame is None].append(frame)
    joined = _by_id([frame for frame in saved if frame.source is None], examples, ids)
    for of_stills, names in ((True, stills), (False, sequences)):
        sources = [source for source, still in by_source if still == of_stills]
        for name, source in names.pair(sources).items():
            joined[name] = sorted(by_source[source, of_stills], key=lambda frame: frame.frame or 0)
    if one_file and saved and saved[0].format == "mot" and saved[0].frame is not None:
        return _unnamed_sequence(saved, examples, next(iter(joined), None))
    if one_file and not joined and len(saved) == len(examples) == 1 and saved[0].format == "yolo":
        return {examples[0].name: list(saved)}
    return joined


class Namesakes:
    """Paths by their stems. Results record paths from other folders, and other machines."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._endings: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for path in map(Path, dict.fromkeys(paths)):
            named = path.parent if not path.suffix and not subject(path.name) else path  # SEQ/img1
            folders = subjects(named.parent.parts)[::-1]
            # `detect` files the results for x.png as x-png, where there is also an x.jpg.
            for stem in {key(named.stem), key(named.stem + named.suffix.replace(".", "-"))}:
                for depth in range(len(folders) + 1):
                    self._endings[stem, *folders[:depth]].append(path)

    def has(self, source: str) -> bool:
        return (key(PureWindowsPath(source).stem),) in self._endings

    def pair(self, sources: Iterable[str]) -> dict[str, str]:
        """Return the source for each path. Of several folders of sources, the most alike wins."""
        pairs = [(source, path) for source in sources if (path := self._find(source))]
        likeness = [_likeness(PureWindowsPath(source), path) for source, path in pairs]
        best: dict[Path, tuple[int, int]] = {}
        for (_, path), alike in zip(pairs, likeness, strict=True):
            best[path.parent] = max(alike, best.get(path.parent, alike))
        paired: dict[str, str] = {}
        for (source, path), alike in zip(pairs, likeness, strict=True):
            if alike == best[path.parent]:
                rivals = {source, paired.get(str(path), source)}
                exact = {rival for rival in rivals if PureWindowsPath(rival).name == path.name}
                if len(exact or rivals) > 1:
                    raise ValueError(f"{' and '.join(sorted(rivals))} could both be {path}")
                paired[str(path)] = (exact or rivals).pop()
        return paired

    def _find(self, source: str) -> Path | None:
        wanted = PureWindowsPath(source)  # reads both kinds of slash
        ending = (key(wanted.stem), *subjects(wanted.parent.parts)[::-1][:DEEPEST])
        while ending and ending not in self._endings:
            ending = ending[:-1]
        if not ending:
            return None
        rivals = self._endings[ending]
        rivals = [path for path in rivals if key(path.name) == key(wanted.name)] or rivals
        # A file whose namesakes all lie in folders below it is the one that names no folder.
        top = min(rivals, key=lambda path: len(path.parts))
        if any(top.parent not in path.parent.parents for path in rivals if path != top):
            raise ValueError(f"{source} could be any of {len(rivals)} labelled files")
        return top


def _likeness(source: PureWindowsPath, path: Path) -> tuple[int, int]:
    """Count the folders that two paths end with: the telling ones, and then all of them."""

    def shared(first: Sequence[str], second: Sequence[str]) -> int:
        return sum(takewhile(bool, map(eq, reversed(first), reversed(second))))

    folders = source.parent.parts, path.parent.parts
    return shared(*map(subjects, folders)), shared(*folders)


def _as_frame_of_video(frame: SavedFrame) -> SavedFrame:
    """Ultralytics saves a video's Nth frame, counting from 1, as VIDEO_N.txt."""
    if named := re.fullmatch(r"(.+)_0*([1-9]\d{0,11})(\.\w+)", frame.source or ""):
        return frame._replace(source=named[1] + named[3], frame=int(named[2]) - 1)
    return frame


def _by_id(saved: list[SavedFrame], examples: Sequence[Example], ids: str | None) -> Joined:
    """An `image_id` is the labels' own id to pycocotools, and the file's stem to Ultralytics."""
    if not saved:
        return {}
    given = {_number_or_name(frame.image_id): frame for frame in saved}
    readings: dict[str, dict[str, list[Example]]] = {"id": {}, "name": {}}
    for example in examples:
        number = None if example.frame is None else example.frame + 1
        own_id = number if example.image_id is None else example.image_id
        stem = Path(example.name).stem if is_still(example) else None
        for reading, value in (("id", own_id), ("name", stem)):
            if value is not None and (name := _number_or_name(value)) in given:
                readings[reading].setdefault(name, []).append(example)
    fitting = [reading for reading in readings.values() if len(reading) == len(given)]
    fitting = [readings[ids]] if ids else fitting or list(filter(None, readings.values())) or [{}]
    if fitting[0] != fitting[-1]:
        raise ValueError(
            "its image_id could be the labels' id or the image's name, and those differ; "
            "give --results-ids id, or --results-ids name if Ultralytics wrote it"
        )
    joined = defaultdict(list)
    for name, (example, *others) in fitting[0].items():
        if others:
            raise ValueError(f"image_id {name} could be any of {len(others) + 1} labelled images")
        frame = None if is_still(example) else example.frame
        joined[example.name].append(given[name]._replace(frame=frame))
    return joined


def _number_or_name(name: object) -> str:
    text = key(str(name))
    return text.lstrip("0") or "0" if text.isdecimal() else text


def _unnamed_sequence(
    saved: Sequence[SavedFrame], examples: Sequence[Example], named: str | None
) -> Joined:
    """MOT rows give only numbers: of a video's frames, or of the images of a folder in order."""
    examples = [example for example in examples if named in (None, sequence_of(example))]
    sequences = list(dict.fromkeys(filter(None, map(sequence_of, examples))))
    frames = {frame.frame or 0 for frame in saved}
    undecided = ValueError(
        f"it does not say which of {len(sequences)} sequences it is for; "
        "give a folder with a file named after each"
    )
    if not all(map(is_still, examples)):
        if len(sequences) > 1:
            raise undecided
        return {sequences[0]: list(saved)}
    folder = os.path.commonpath([Path(example.name).absolute().parent for example in examples])
    images = [source.name for source in find_sources([folder], quietly=True) if not source.is_video]
    if len(sequences) == 1:
        places = {name: place for place, name in enumerate(images)}
        if (
            all(places.get(example.name) == example.frame for example in examples)
            or frames <= {example.frame for example in examples}
            or max(frames) >= len(images)
        ):
            return {sequences[0]: list(saved)}
    if max(frames) >= len(images):
        raise ValueError(f"it has a frame {max(frames) + 1}, but {folder} has {len(images)} images")
    if len(sequences) > 1 and Path(images[max(frames)]).parent != Path(images[-1]).parent:
        raise undecided
    names = {str(Path(example.name).absolute()): example.name for example in examples}
    return {
        names[image]: [frame._replace(frame=None)]
        for frame in saved
        if (image := images[frame.frame or 0]) in names
    }
