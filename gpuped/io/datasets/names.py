"""What the names of a dataset's files and folders say."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

SPLITS = {
    "train": "train", "training": "train", "trainval": "train",
    "val": "val", "valid": "val", "validation": "val",
    "test": "test", "testing": "test",
}  # fmt: skip
# Words that say what kind of file a folder holds, and not whose files they are.
_KINDS_OF_FILE = {
    "ann", "anno", "annotation", "annotations", "anns", "coco", "data", "frames", "gt", "ids",
    "image", "images", "img", "img1", "imgs", "instances", "jpegimages", "json", "jsons", "label",
    "labels", "obj", "pngimages", "txt", "video", "videos", "voc", "with", "xml", "xmls", "yolo",
}  # fmt: skip


def key(name: str) -> str:
    """Make names equal that differ only as Windows and macOS let them: in case or accent form."""
    return unicodedata.normalize("NFC", name).strip().casefold()


@lru_cache(4096)
def subject(name: str) -> str:
    """Return whose files a folder holds, going by its name.

    >>> subject("cam1_labels"), subject("obj_Validation_data"), subject("JPEGImages")
    ('cam1', 'val', '')
    """
    words = (word for word in re.split(r"[-_. ]+", key(name)) if word not in _KINDS_OF_FILE)
    return "_".join(SPLITS.get(word, word) for word in words if word)


def subjects(folders: Iterable[str]) -> tuple[str, ...]:
    """Return what a path's folders are about. A label's path and its image's agree on this."""
    return tuple(filter(None, map(subject, folders)))


def is_mask(image: Path) -> bool:
    folder = image.parent.name.lower(), image.parent.parent.name.lower()
    return (
        image.stem.lower().endswith(("_mask", "-mask"))
        or folder[0].endswith(("masks", "mask", "segmentationobject", "segmentationclass"))
        or (folder[1] == "masks" and folder[0] in SPLITS)
    )
