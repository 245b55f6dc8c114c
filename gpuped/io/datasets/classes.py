"""Which classes are people, which are too like people to be background, and which are neither."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import Enum
from pathlib import Path

from gpuped.errors import InputError
from gpuped.io.datasets.files import natural_order
from gpuped.io.datasets.labels import ImageLabels, Kind
from gpuped.io.datasets.names import key

PEOPLE = ("person", "pedestrian", "persons", "pedestrians", "human", "humans")
GROUP = "people"  # one person in some datasets, and a group in those that also have the above
_LIKE_PEOPLE = re.compile(
    r"(?:person|people|pedestrian|ped|human|(?:wo|police|work)?m[ae]n|(?:fe)?male|adult|child(?:ren)?"
    r"|kid|bab(?:y|ie)|boy|girl|walker|worker|player|customer|staff|rider|(?:motor|bi)?cyclist|biker"
    r"|crowd|group|wheelchair|mannequin|reflection|distractor|ignored?|dontcare|unknown)s?"
)
# A class that has one of these words is a part of a person, or a thing for people.
_NOT_PEOPLE = re.compile(
    r"(?:head|face|hair|eye|ear|nose|mouth|beard|hand|arm|leg|foot|no|non|not|crossing|crosswalk"
    r"|sign|signal|light|lane|area|zone|bicycle|bike|car|vehicle|hole)s?"
)
_NUMBERED = re.compile(r"(?:\d+[-_.])?(.*?[^\W\d_])(?:[-_.#: ]*\(?\d+\)?)?")
_RIDING = {"on", "in", "with", "riding", "rider", "riders"}


class Role(Enum):
    PERSON = "people"
    IGNORED = "ignore regions"
    LEFT_OUT = "left out"


def pick_roles(
    path: Path, annotations: Sequence[ImageLabels], classes: Iterable[str] | None
) -> dict[Kind, Role]:
    """Give each class that has labels its role. `classes` are the user's names or numbers."""
    kinds = {label.kind for annotation in annotations for label in annotation.labels}
    present = {name for kind in kinds for name in _spellings(kind)}
    asked = [_spelled(str(name)) for name in classes or () if str(name).strip()]
    declared = {
        _spelled(name)
        for names in {annotation.classes for annotation in annotations}
        for name in names
    }
    wanted = asked or [*PEOPLE, *([GROUP] if (present | declared).isdisjoint(PEOPLE) else [])]
    if present and present.isdisjoint(wanted) and (asked or () not in kinds):
        raise InputError(f"{path}: {_none_of(asked, kinds)}")
    for name in asked if present else ():
        if name not in present:
            logging.getLogger("gpuped").warning("%s: no label is of the class %s", path, name)
    return {kind: _role(kind, set(wanted)) for kind in kinds}


def unnumbered(name: str) -> str:
    """Return a name without the number that tells one object of its class from the next.

    >>> unnumbered("person1"), unnumbered("Person (2)"), unnumbered("03_person"), unnumbered("7")
    ('person', 'Person', 'person', '7')
    """
    parts = _NUMBERED.fullmatch(name) if len(name) < 100 else None
    return parts[1] if parts else name


def _spellings(kind: Kind) -> set[str]:
    return {form for name in map(_spelled, kind) for form in (name, unnumbered(name))}


def _spelled(name: str) -> str:
    """Make equal the ways in which one name gets typed."""
    return key(unicodedata.normalize("NFKC", name)).rstrip(".,;")


def _role(kind: Kind, wanted: set[str]) -> Role:
    if not kind or not wanted.isdisjoint(_spellings(kind)):
        return Role.PERSON
    name = re.sub(r"(?i)don'?t[-_ ]?care", "dontcare", kind[0])
    words = re.findall(r"[^\W\d_]+", _spelled(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    is_thing = any(map(_NOT_PEOPLE.fullmatch, words)) and _RIDING.isdisjoint(words)
    is_human = any(map(_LIKE_PEOPLE.fullmatch, words)) and not is_thing
    return Role.IGNORED if is_human or "ignore" in words else Role.LEFT_OUT


def _none_of(asked: list[str], kinds: set[Kind]) -> str:
    names = sorted({kind[0] for kind in kinds if kind}, key=natural_order)
    listed = ", ".join(name[:40] for name in names[:20]) + (", ..." if len(names) > 20 else "")
    choices = f"pick from {listed} with --classes"
    if all(len(kind) == 1 and kind[0].isdigit() for kind in kinds if kind):
        return f"its classes have numbers but no names, as a data.yaml would give; {choices}"
    return f"no label is of the class {' or '.join(asked or PEOPLE[:2])}; {choices}"
