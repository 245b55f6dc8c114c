"""One split of a dataset, with an account of how its files were understood."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets.checks import Checker
from gpuped.io.datasets.classes import Role, pick_roles
from gpuped.io.datasets.example import Example
from gpuped.io.datasets.files import Folder
from gpuped.io.datasets.names import SPLITS, key
from gpuped.io.datasets.recognition import FORMATS, Reading, Recogniser
from gpuped.io.datasets.rotation import upright
from gpuped.io.datasets.splits import UNSPLIT
from gpuped.io.text import counted

MOST_LISTED = 12  # classes on a line
# The splits to try for each that can be asked for, until one has labels.
_CHOICES: dict[str, list[set[str]]] = {
    "all": [],
    "train": [{"train", UNSPLIT}],
    "val": [{"val"}, {"test"}],
    "test": [{"test"}, {"val"}],
}


@dataclass(frozen=True)
class Dataset:
    examples: list[Example]
    format: str
    split: str  # in words
    classes: dict[Role, Counter[str]]  # the number of labels of each
    notes: Counter[str]  # what was skipped or assumed, and how often

    def describe(self, chosen: Sequence[Example] | None = None) -> list[str]:
        """Say what was understood, for all of the examples or for a part that was `chosen`."""
        chosen = self.examples if chosen is None else chosen
        people = counted(sum(len(example.boxes) for example in chosen), "person", "people")
        empty = sum(not example.is_occupied for example in chosen)
        heading = f"{chosen[0].dataset}: {people} in {counted(len(chosen), 'image')}"
        lines = [f"format: {self.format}", f"split: {self.split}"]
        if len(chosen) < len(self.examples):
            lines.append(f"chosen from {len(self.examples):,} images, which have:")
        lines += [
            f"{role.value}: {_listing(self.classes[role])}"
            for role in Role
            if self.classes.get(role)
        ]
        lines += [f"{note}: {count:,}" for note, count in self.notes.items() if count]
        if empty:
            heading += f", {empty:,} of them empty"
        return [heading, *(f"  {s}" for s in lines)]


def open_dataset(
    path: Path, classes: Iterable[str] | None, split: str, drawn_on: str | None = None
) -> Dataset:
    """Read a dataset. The arguments are those of `read_dataset`."""
    if split not in _CHOICES:
        raise InputError(f"the split must be one of {', '.join(_CHOICES)}, not {split!r}")
    recogniser = Recogniser(Folder.around(path))
    part = next(filter(None, map(recogniser.read, _CHOICES[split])), None)
    if not (reading := part or recogniser.read(None)):
        forms = ", ".join(form.name for form in FORMATS)
        raise InputError(f"{path}: found no labels in any of these forms: {forms}")
    label, in_words = _name_split(recogniser, reading, split, part is not None)
    name = short_name(path) + (f" ({label})" if label else "")
    annotations = upright(reading.annotations, drawn_on)
    checker = Checker(
        pick_roles(path, annotations, [classes] if isinstance(classes, str) else classes)
    )
    examples = [replace(checker.example(annotation), dataset=name) for annotation in annotations]
    checker.finish()
    formats = " and ".join(form.name for form in reading.formats)
    return Dataset(examples, formats, in_words, checker.classes, checker.notes)


def short_name(path: Path) -> str:
    """Name a dataset without giving away where it is kept."""
    parts = path.resolve().parts
    return "/".join(
        parts[-2:] if path.is_file() or key(parts[-1]).split("-")[0] in SPLITS else parts[-1:]
    )


def _name_split(
    recogniser: Recogniser, reading: Reading, asked: str, is_part: bool
) -> tuple[str | None, str]:
    """Return the split's name if the dataset has others, and a description."""
    splits = recogniser.splits
    counts = Counter(
        split for annotation in reading.annotations for split in sorted(splits.of(annotation))
    )
    if not is_part:
        parts = f": {_listing(counts)}" if set(counts) != {UNSPLIT} else ""
        absent = f", as it has no {asked} split" if asked != "all" else ""
        return None, f"all its images{absent}{parts}"
    given = asked if asked in counts or asked == "train" else min(_CHOICES[asked][1])
    others = splits.present - {given} or any(annotation.split for annotation in reading.annotations)
    if given not in counts:
        return (given, "all but its val and test images") if others else (None, "all its images")
    first = next(annotation for annotation in reading.annotations if given in splits.of(annotation))
    words = f"{given}, by {splits.stated_by(first)}"
    if given != asked:
        words += f", as it has no {asked} split"
    for split in sorted(set(counts) - {given}):
        where = "no split" if split == UNSPLIT else f"its {split} split too"
        words += f"; {counts[split]:,} of the images are in {where}"
    return given if others else None, words


def _listing(counts: Counter[str]) -> str:
    listed = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(MOST_LISTED))
    more = len(counts) - MOST_LISTED
    return listed + (f" and {counted(more, 'more class', 'more classes')}" if more > 0 else "")
