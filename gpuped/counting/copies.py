"""Know footage again, when its file has been renamed or copied, or has grown."""

from collections import defaultdict
from typing import Any

from gpuped.counting.catalogue import CameraFiles, Catalogue, File
from gpuped.counting.listing import Listed
from gpuped.counting.views import is_same_moment
from gpuped.io.start_times import camera_tag
from gpuped.jobs.footage import Footage

Original = tuple[CameraFiles, File]


class Originals:
    """The catalogue's files, by their fingerprints. With `only`, just that camera's."""

    def __init__(self, catalogue: Catalogue, footage: Footage, only: str | None) -> None:
        self._catalogue, self._footage = catalogue, footage
        self._index: dict[tuple[Any, ...], list[Original]] = defaultdict(list)
        for camera, file in catalogue.files(only):
            self.add(camera, file)

    def add(self, camera: CameraFiles, file: File) -> None:
        keys: list[tuple[Any, ...]] = [("head", file.head), ("time", file.head, file.stated)]
        if not file.recording:
            keys.append(("unlisted", file.head, file.modified))
        for key in keys if file.frames else [("path", file.path)]:
            self._index[key].append((camera, file))

    def of(self, one: Listed) -> Original | None:
        """Return the file whose frames this one starts with.

        The same frames under the name of another time, or of another camera, are other footage,
        unless the file was renamed. So are those of the next number, under one `--start`.
        """
        facts, stated, tag = one.facts, one.own_time()[0], camera_tag(one.path)
        for camera, file in self._find("path", one.path):  # 0.2.0 took no fingerprints
            has_grown = file.size < one.recording.size
            if has_grown and is_same_moment(self._footage.picture(one.recording), camera.picture):
                return camera, file
        if stated is None:
            candidates = self._find("head", facts.head)
        else:
            moved = self._find("unlisted", facts.head, one.recording.modified)
            candidates = self._find("time", facts.head, stated) + self._find(
                "time", facts.head, None
            )
            candidates += [both for both in moved if not self._catalogue.is_there(both[1])]
        for camera, file in candidates:
            digest = (
                facts.digest if file.frames == facts.frames else facts.prefixes.get(file.frames)
            )
            is_next = one.follows and file.recording and file.family == one.family
            is_other = (is_next and file.path != one.path) or (
                tag and camera_tag(file.path) not in ("", tag)
            )
            if digest == file.digest and not is_other:
                return camera, file
        return None

    def _find(self, *key: Any) -> list[Original]:
        return self._index.get(key, [])
