"""The names and numbers under which each source's results are filed."""

import json
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from gpuped.errors import InputError
from gpuped.io.sources import Source


def output_stems(sources: Sequence[Source]) -> list[str]:
    """Return a relative path without suffix for each source; no two images or videos share one.

    It is the source's path below the folder searched. Sources that would share it get the folders
    that tell them apart, or else their own suffixes, or else a number.
    """
    stems = [_plain_stem(source) for source in sources]
    rivals = defaultdict(list)
    for index, source in enumerate(sources):
        if not (source.problem or source.is_stream):
            rivals[source.is_video, _fold(stems[index])].append(index)
    for indices in (indices for indices in rivals.values() if len(indices) > 1):
        paths = [Path(os.path.abspath(sources[index].name)) for index in indices]  # noqa: PTH100
        if len({path.anchor for path in paths}) > 1:
            continue
        common = os.path.commonpath([path.parent for path in paths])
        apart = len({path.parent for path in paths}) > 1
        suffixes = {path.suffix for path in paths}
        for index, path in zip(indices, paths, strict=True):
            if apart:
                stems[index] = str(path.parent.relative_to(common) / path.stem)
            elif len(suffixes) > 1:
                stems[index] += path.suffix.replace(".", "-")
    usable = [index for index, source in enumerate(sources) if not source.problem]
    unique = free_stems([(sources[index].is_video, stems[index]) for index in usable], ())
    for index, (_, stem) in zip(usable, unique, strict=True):
        stems[index] = stem
    return stems


def free_stems(
    stems: Iterable[tuple[bool, str]], taken: Iterable[tuple[bool, str]]
) -> list[tuple[bool, str]]:
    """Number each stem that is taken, or repeated. Each comes with whether it is a video's."""
    uses = Counter((is_video, _fold(stem)) for is_video, stem in taken)
    free = []
    for is_video, stem in stems:
        while count := uses[key := (is_video, _fold(stem))]:
            uses[key] += 1
            stem += f"-{count + 1}"
        uses[key] += 1
        free.append((is_video, stem))
    return free


def free_ids(ids: list[int], taken: Sequence[int]) -> list[int]:
    """Return `ids` if none is taken, and else as many that come after all that are."""
    if set(ids).isdisjoint(taken):
        return ids
    return list(range(max(taken) + 1, max(taken) + 1 + len(ids)))


def coco_ids(sources: Sequence[Source], annotations: Path | None) -> list[int]:
    """Return image ids: from `annotations`, else the names if all are numbers, else the places."""
    if annotations:
        return _annotated_ids(sources, annotations)
    stems = [Path(source.name).stem for source in sources]
    numbers = [int(stem) for stem in stems if stem.isdecimal()]
    return numbers if len(set(numbers)) == len(sources) else list(range(1, len(sources) + 1))


def _annotated_ids(sources: Sequence[Source], annotations: Path) -> list[int]:
    listed = defaultdict(list)
    try:
        for image in json.loads(annotations.read_bytes())["images"]:
            parts = PurePosixPath(image["file_name"].replace("\\", "/")).parts
            listed[parts[-1]].append((parts, image["id"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{annotations} is not a COCO file with a list of images") from None
    ids = []
    for source in sources:
        path = Path(source.name).absolute()
        named = listed[path.name]
        matches = [entry for entry in named if path.parts[-len(entry[0]) :] == entry[0]] or named
        if len(matches) != 1 and not source.problem:
            raise InputError(f"{annotations} lists {len(matches)} images named {source.shown}")
        ids.append(matches[0][1] if matches else 0)
    return ids


def _plain_stem(source: Source) -> str:
    if source.is_stream:
        return "stream"
    path = Path(source.name)
    folder = path.parent.relative_to(source.root) if source.root and not source.problem else Path()
    return str(Path(*(part for part in folder.parts if part != ".."), path.stem))


def _fold(stem: str) -> str:
    """Some file systems ignore case, and how accents are encoded."""
    return unicodedata.normalize("NFC", stem).casefold()
