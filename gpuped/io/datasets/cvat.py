"""CVAT's own XML: shapes on images, or tracks through a video. Frames and pixels count from 0."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import (
    Box,
    ImageLabels,
    Kind,
    Label,
    Size,
    attempt,
    bounds,
    join_pieces,
    picture,
)
from gpuped.io.datasets.names import SPLITS, key
from gpuped.io.datasets.sequences import as_frames, find_footage, frame_at, frames_of
from gpuped.io.datasets.text import is_set, naming, numbers, read_xml

_FRAME_NAME = re.compile(r"frame_\d+(?:\.\w+)?")  # what CVAT calls a frame of a video


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    for path in ending(sources, ".xml"):
        with naming(path):
            if (root := read_xml(path, "annotations")) is not None:
                classes = tuple(name.text or "" for name in root.iterfind("meta//label/name"))
                has_images = root.find("image") is not None
                for annotation in (_images if has_images else _tracks)(folder, path, root):
                    yield replace(annotation, classes=classes)


def _images(folder: Folder, path: Path, root: Element) -> Iterator[ImageLabels]:
    is_video = root.findtext("meta/*/mode") == "interpolation"
    frames: dict[int, Example] = {}
    for element in root.iterfind("image"):
        name, subset = element.attrib["name"], element.get("subset", "")
        # A project's export keeps each subset's images in a folder of its own.
        image = folder.images.find(path, f"{subset}/{name}" if subset else name)
        if not image and _FRAME_NAME.fullmatch(name) and (frames or folder.videos):
            frames = frames or _frames(folder, path, root)
            shown = frame_at(frames, int(re.sub(r"\D", "", name)), str(path), first=0)
        else:
            shown = picture(image or folder.images.require(path, name))
            if is_video:
                shown = replace(shown, video=str(path), frame=int(element.attrib["id"]))
        labels = [
            _shape(shape, shape.attrib["label"], f"{name}, shape {number}", shown.size)
            for number, shape in enumerate(element, 1)
            if shape.tag != "tag" and not is_set(shape.get("outside"))
        ]
        size = tuple(numbers(element.get(side) or 0 for side in ("height", "width")))
        yield ImageLabels(path, shown, join_pieces(labels), size, split=SPLITS.get(key(subset)))


def _tracks(folder: Folder, path: Path, root: Element) -> Iterator[ImageLabels]:
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise ValueError("it holds the tracks of several tasks; export each task by itself")
    if root.find("track") is None and root.find("meta") is None:
        return
    frames = _frames(folder, path, root)
    labels: dict[int, list[Label]] = defaultdict(list)
    for track in root.iterfind("track"):
        steps: dict[int, tuple[Label, bool]] = {}
        for shape in track.iterfind("*[@frame]"):
            number, is_gone = int(shape.attrib["frame"]), is_set(shape.get("outside"))
            place = f"track {track.get('id')}, frame {number}"
            size = (0, 0) if is_gone else frame_at(frames, number, f"{path}: {place}", 0).size
            label = _shape(shape, track.attrib["label"], place, size)
            steps[number] = replace(label, group=_group(track)), is_gone
            labels[number] += [] if is_gone else [steps[number][0]]
        # CVAT exports a shape for every frame, but shows a track of key frames filled in.
        if all(is_set(shape.get("keyframe")) for shape in track.iterfind("*[@frame]")):
            for number, label in _filled_in(steps, max(frames, default=0) + 1):
                labels[number].append(label)
    stated = tuple(
        numbers(_meta(root, f"original_size/{side}") or 0 for side in ("height", "width"))
    )
    task = _task_frames(root)
    for number, frame in frames.items():
        if number in task:
            yield ImageLabels(path, frame, join_pieces(labels[number]), stated)


def _filled_in(keys: dict[int, tuple[Label, bool]], end: int) -> Iterator[tuple[int, Label]]:
    """Yield the frames between key frames. After the last, a shape stays unless it is `outside`."""
    for start, stop in pairwise([*sorted(keys), end]):
        first, is_gone = keys[start]
        last = keys[stop][0] if stop in keys else first
        if first.box and last.box and not is_gone:
            for number in range(start + 1, min(stop, end)):
                box = _between(first.box, last.box, (number - start) / (stop - start))
                moved = Label(first.kind, box, first.place, first.ignore)
                yield number, first if last is first else moved


def _between(first: Box, last: Box, share: float) -> Box:
    return tuple(a + (b - a) * share for a, b in zip(first, last, strict=True))


def _meta(root: Element, path: str) -> str:
    return root.findtext(f"meta//{path}", "").strip()


def _task_frames(root: Element) -> range:
    """Return the frames that the task, or the job, showed to be labelled."""
    step = re.fullmatch(r"step=([1-9]\d*)", _meta(root, "frame_filter"))
    start, stop = _meta(root, "start_frame") or 0, _meta(root, "stop_frame") or 1 << 40
    return range(int(start), int(stop) + 1, int(step[1]) if step else 1)


def _frames(folder: Folder, path: Path, root: Element) -> dict[int, Example]:
    footage = find_footage(folder, path, _meta(root, "source"), _meta(root, "name"))
    images = folder.albums.get(footage, [])
    if images and not all(_FRAME_NAME.fullmatch(image.name) for image in images):
        # A task made of images numbers them in the order of their names.
        if str(len(images)) != (_meta(root, "size") or str(len(images))):
            raise ValueError(
                f"it is for {_meta(root, 'size')} frames, but {footage} has {len(images)}"
            )
        return as_frames(footage, dict(enumerate(images, _task_frames(root).start)))
    return frames_of(folder, footage, first=0)


def _shape(shape: Element, name: str, place: str, size: Size) -> Label:
    flags = {key(flag.get("name", "")): flag.text for flag in shape.iterfind("attribute")}
    ignore = any(is_set(flags.get(flag)) for flag in ("ignore", "ignored", "difficult", "iscrowd"))
    label = attempt((name,), place, _geometry, shape, size)
    return replace(label, ignore=ignore, group=_group(shape))


def _group(element: Element) -> str | None:
    return None if element.get("group_id") == "0" else element.get("group_id")


def _geometry(kind: Kind, place: str, shape: Element, size: Size) -> Label:
    def values(*names: str) -> list[float]:
        return numbers(shape.attrib[name] for name in names)

    if shape.tag == "polygon":
        outline = numbers(re.split("[,;]", shape.attrib["points"]))
        return Label(kind, bounds(outline), place, outlines=[outline] if len(outline) >= 6 else [])
    if shape.tag == "mask":
        left, top, width, height = map(int, values("left", "top", "width", "height"))
        box = left, top, left + width, top + height
        return Label(kind, box, place, read_mask=partial(_decode, shape.attrib["rle"], box, size))
    if shape.tag == "box":
        x0, y0, x1, y1 = values("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        x0, y0, x1, y1 = x - across, y - down, x + across, y + down
    else:
        return Label(kind, None, place)
    [degrees] = numbers([shape.get("rotation") or 0])
    return Label(kind, _turned((x0, y0, x1, y1), degrees) if degrees else (x0, y0, x1, y1), place)


def _turned(box: Box, degrees: float) -> Box:
    """Return the box round one that is turned about its centre."""
    corners, angle = np.reshape(box, (2, 2)), np.radians(degrees)
    cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
    half = np.array([[cos, sin], [sin, cos]]) @ (corners[1] - corners[0]) / 2
    return *(corners.mean(axis=0) - half).tolist(), *(corners.mean(axis=0) + half).tolist()


def _decode(runs: str, box: tuple[int, ...], size: Size) -> np.ndarray:
    """The runs go along the rows of the box, starting with background."""
    lengths, mask = [int(length) for length in runs.split(",")], np.zeros(size, bool)
    inside = mask[box[1] : box[3], box[0] : box[2]]
    if sum(lengths) != inside.size or min(lengths) < 0:
        raise ValueError("its mask does not fill its box")
    inside[...] = np.repeat(np.arange(len(lengths)) % 2, lengths).reshape(inside.shape)
    return mask
