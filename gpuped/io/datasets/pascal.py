"""PASCAL Annotation 1.00 text, as in Penn-Fudan and the original INRIA set."""

import re
from collections.abc import Iterator
from functools import partial

from gpuped.io.datasets.files import Folder, read_text
from gpuped.io.datasets.labels import Label, Picture, Sheet, one_based
from gpuped.io.datasets.masks import read_instance


def read(folder: Folder) -> Iterator[Sheet]:
    added = {
        tuple(line.split())
        for path in folder.files
        if path.name == "added-object-list.txt"
        for line in read_text(path).splitlines()
    }
    for path in folder.ending(".txt"):
        text = read_text(path)
        name = re.search(r'Image filename : "(.*)"', text)
        if not name or not text.startswith("#"):
            continue
        image = folder.image_for(path, name[1])
        masks = dict(re.findall(r'Pixel mask for object (\d+) ".*" : "(.*)"', text))
        labels = []
        for number, corners in re.findall(r"Bounding box for object (\d+) .*:(.*)", text):
            box = one_based(*map(float, re.findall(r"\d+", corners)))
            mask = (
                partial(read_instance, folder.image_for(path, masks[number]), int(number))
                if number in masks
                else None
            )
            labels.append(
                Label(
                    "person", box, f"object {number}", (image.name, number) in added, read_mask=mask
                )
            )
        yield Sheet(path, Picture.of(image), labels)
