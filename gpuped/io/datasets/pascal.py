"""PASCAL Annotation 1.00 text, as in Penn-Fudan and the original INRIA set."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets.files import Folder, ending
from gpuped.io.datasets.labels import ImageLabels, Label, one_based, picture
from gpuped.io.datasets.masks import read_values
from gpuped.io.datasets.names import key
from gpuped.io.datasets.text import naming, numbers, read_text, rows

_NUMBER = r"-?\d+(?:\.\d+)?"


def read(folder: Folder, sources: list[Path]) -> Iterator[ImageLabels]:
    # Penn-Fudan lists the small and hidden people that were labelled after its paper.
    added = {
        (key(Path(fields[0]).stem), fields[-1])
        for path in folder.files
        if path.name == "added-object-list.txt"
        for _, fields in rows(read_text(path))
    }
    homes, others = set(), []
    for path in ending(sources, ".txt"):
        lines = [" ".join(line.split()) for line in read_text(path).splitlines()]
        first = next((line for line in lines if line and not line.startswith("#")), "")
        if first.startswith("Image filename"):
            homes.add(path.parent)
            with naming(path):
                yield _annotation(folder, path, lines, added)
        else:
            others.append(path)
    for path in others:
        if path.parent in homes and folder.images.find(path, path.stem):
            raise InputError(f"{path}: it does not start with 'Image filename', as the others do")


def _annotation(
    folder: Folder, path: Path, lines: list[str], added: set[tuple[str, str]]
) -> ImageLabels:
    def entries(start: str) -> list[tuple[str, str]]:
        pairs = (line.partition(":")[::2] for line in lines if line.startswith(start))
        return [(name.removeprefix(start).strip(), value.strip(' "“”')) for name, value in pairs]

    image = folder.images.require(path, entries("Image filename")[0][1], path.stem)
    masks = {name.split()[0]: value for name, value in entries("Pixel mask for object ") if name}
    # Boxes name their first and last pixels. Penn-Fudan counts from 1, and INRIA from 0.
    from_zero = any(value.startswith("(0") for _, value in entries("# Top left pixel"))
    labels = []
    for name, value in entries("Bounding box for object "):
        number, kind, *_ = name.split()
        corners = numbers(re.findall(_NUMBER, value))
        if len(corners) != 4:
            raise ValueError(f"object {number}: its box needs 4 numbers, and has {len(corners)}")
        mask = folder.images.find(path, masks[number]) if number in masks else None
        kind = kind.strip('"“”').removeprefix("PAS")
        labels.append(
            Label(
                ("person", kind) if kind.startswith("person") else (kind,),
                one_based(*(corner + from_zero for corner in corners)),
                f"object {number}",
                ignore=(key(image.stem), number) in added,
                read_mask=partial(read_values, mask) if mask else None,
                mask_value=int(number),
            )
        )
    for _, value in entries("Objects with ground truth"):
        if (count := int(value.partition("{")[0])) != len(labels):
            raise ValueError(f"it lists {count} objects, but has boxes for {len(labels)}")
    size = [numbers(re.findall(_NUMBER, value))[1::-1] for _, value in entries("Image size")]
    return ImageLabels(
        path, picture(image), labels, tuple(size[0]) if size and len(size[0]) == 2 else ()
    )
