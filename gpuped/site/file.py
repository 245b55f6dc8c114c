"""A site's file: read at the start, and changed by the page one place at a time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from gpuped.atomic import atomic_path
from gpuped.errors import GpupedError, InputError
from gpuped.site.document import Document, Keys, Mistake, Mistakes
from gpuped.site.settings import SECTIONS, CameraPlaces, Name, Outline, Settings, read_settings

LARGEST_FILE = 1 << 20  # bytes


class PlaceEdit(BaseModel):
    """A place as the page sends it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    kind: Literal["line", "zone", "ignore"]
    name: Name
    points: list[tuple[float, float]]
    max_occupancy: int | None = None
    max_dwell: float | None = None


class SiteFile:
    """`settings` are those at the start. Each change reads the file again, to keep a user's own."""

    def __init__(self, path: Path) -> None:
        self.path, self._folder = path, path.absolute().parent
        self._first, self.settings = self._read()

    @contextmanager
    def blaming(self, *keys: str) -> Iterator[None]:
        """Report an error as a mistake under these keys."""
        try:
            yield
        except (GpupedError, OSError) as error:
            raise Mistakes(Mistake(self._first.line_of(keys), keys, str(error))) from None

    def edited(
        self, camera: str, name: str | None, place: PlaceEdit | None
    ) -> tuple[Document, CameraPlaces]:
        """Return the file with `place` instead of the one of that `name`, and the camera's places.

        With no name the place is added, and with no place the one named is deleted.
        """
        document, before = self._read()
        if camera not in before.cameras:
            raise InputError(f"{self.path.name} no longer has this camera")
        outlines = before.cameras[camera].outlines()
        if name is not None and name not in outlines:
            raise InputError(f"there is no place named {name!r} any more")
        if place and place.name != name and place.name in outlines:
            raise InputError(f"there is already a place named {place.name!r}")
        kind = outlines[name][0] if name else place and place.kind
        if not kind or (place and place.kind != kind):
            raise InputError("name a place to change, which keeps its kind")

        section = SECTIONS[kind]
        old: dict[str, Outline] = getattr(before.cameras[camera], section)
        new = {key: outline for key, outline in old.items() if key != name}
        if place:
            given = {section: {place.name: place.model_dump(exclude={"kind", "name"})}}
            new |= getattr(CameraPlaces.model_validate(given), section)

        keys = "cameras", camera, section
        if not (document.has_entries_at(keys) and old):
            document = document.put(keys, {key: _written(one) for key, one in new.items()})
        elif not place:
            document = document.remove((*keys, name or ""))
        else:
            if name and name != place.name:
                document = document.rename((*keys, name), place.name)
            document = _put(document, (*keys, place.name), old.get(name or ""), new[place.name])

        after = read_settings(document, self._folder)
        wanted = before.cameras[camera].model_copy(update={section: new})
        if after != before.model_copy(update={"cameras": before.cameras | {camera: wanted}}):
            raise InputError(f"these {section} are shared by an anchor; change them in the file")
        return document, after.cameras[camera]

    def save(self, document: Document) -> None:
        """Replace the file whole. It keeps its owner and permissions, as it may hold passwords."""
        target = self.path.resolve()
        if not os.access(target, os.W_OK):
            raise InputError(f"{target.name} is read-only")
        try:
            with atomic_path(target) as draft:
                draft.touch(0o600)
                draft.write_bytes(document.text.encode())
                shutil.copymode(target, draft)
                with suppress(PermissionError, AttributeError):  # only root can, and not on Windows
                    os.chown(draft, target.stat().st_uid, target.stat().st_gid)
        except OSError as error:
            raise InputError(f"{target.name} cannot be replaced: {error.strerror}") from None

    def _read(self) -> tuple[Document, Settings]:
        with self.path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise InputError(f"{self.path} is over 1 MB, so it is not a site's file")
        try:
            document = Document(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(f"{self.path} is not UTF-8 text") from None
        return document, read_settings(document, self._folder)


def _put(document: Document, keys: Keys, old: Outline | None, new: Outline) -> Document:
    """Write only what has changed, so that the rest keeps its spelling and its variables."""
    if not (old and document.has_entries_at(keys)):
        return document if old == new else document.put(keys, _written(new))
    for field, value in _fields(new).items():
        if value != _fields(old)[field]:
            at = (*keys, field)
            document = document.remove(at) if value is None else document.put(at, value)
    return document


def _fields(outline: Outline) -> dict[str, Any]:
    return outline.model_dump() | {"points": list(chain(*outline.points))}


def _written(outline: Outline) -> Any:
    fields = {name: value for name, value in _fields(outline).items() if value is not None}
    return fields if outline.has_limits else fields["points"]
