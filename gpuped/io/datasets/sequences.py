"""The video, or the folder of numbered frames, that a file of tracks labels."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import Folder
from gpuped.io.datasets.frames import Frames
from gpuped.io.datasets.labels import picture
from gpuped.io.datasets.names import subject


def find_footage(folder: Folder, source: Path, *names: str) -> Path:
    """Return the video with one of these names or the label file's, or the footage beside it."""
    for name in (source.stem, *names):
        if name and (video := folder.videos.find(source, name)):
            return video
    home = source.parent
    while home not in folder.footage and home != folder.root and not subject(home.name):
        home = home.parent  # out of gt/ or labels/
    near = folder.footage.get(home, [])
    choices = [home / "img1"] if home / "img1" in folder.albums else []
    videos = [item for item in near if item not in folder.albums]
    choices = choices or [video for video in videos if video.parent == home] or videos
    choices = choices or [item for item in near if item.name == source.stem]
    choices = choices or [item for item in near if not subject(item.name)] or near
    if len(choices) > 1:
        raise InputError(f"{source}: its frames could be {choices[0]} or {choices[1]}")
    if not choices:
        raise InputError(f"{source}: its video, or its folder of numbered frames, is missing")
    return choices[0]


def frames_of(folder: Folder, footage: Path, first: int) -> dict[int, Example]:
    """Return the frames by their numbers from 0. Files count from `first`, unless one is 0."""
    if footage in folder.albums:
        numbered = _numbered(folder.albums[footage])
        first = min([first, *numbered])
        return as_frames(footage, {number - first: image for number, image in numbered.items()})
    video = Frames(footage)
    name = str(footage)
    return {
        n: Example(
            name, video.size, partial(video.read, n), video=name, frame=n, stretch=video.stretch
        )
        for n in range(video.count)
    }


def as_frames(album: Path, images: Mapping[int, Path]) -> dict[int, Example]:
    """Return images as the frames of one sequence."""
    return {n: replace(picture(image), video=str(album), frame=n) for n, image in images.items()}


def frame_at(frames: Mapping[int, Example], number: int, where: str, first: int) -> Example:
    """Return a frame, or name it as missing in the words of a file that counts from `first`."""
    if number not in frames:
        raise InputError(
            f"{where}: its image, frame {number + first}, is missing; "
            f"there are {len(frames)} frames"
        )
    return frames[number]


def _numbered(images: list[Path]) -> dict[int, Path]:
    numbered: dict[int, Path] = {}
    for image in images:
        if digits := re.findall("[0-9]+", image.stem):
            other = numbered.setdefault(int(digits[-1]), image)
            if other != image:
                raise InputError(f"{other} and {image} could both be frame {int(digits[-1])}")
    return numbered
