"""Decide which camera each recording is of, and where on its timeline it lies."""

import os
from pathlib import Path

from gpuped.counting.catalogue import CameraFiles, Catalogue, File
from gpuped.counting.clock import Clock, zone_of
from gpuped.counting.copies import Originals
from gpuped.counting.listing import CONTAINER, NAMES, RECORDS, TYPED, Listed, Starts
from gpuped.counting.store import storable
from gpuped.counting.views import Picture, is_same_view, shows
from gpuped.detectors.scene import same_shape
from gpuped.errors import InputError
from gpuped.io.start_times import camera_of, camera_tag
from gpuped.jobs.footage import Footage, Recording


class Placing:
    """Adds a run's recordings to the catalogue. A copy of known footage gets the same place."""

    def __init__(self, catalogue: Catalogue, footage: Footage, starts: Starts, zone: str) -> None:
        self._catalogue, self._footage, self._starts, self._zone = catalogue, footage, starts, zone
        self._originals = Originals(catalogue, footage, starts.camera)
        self._first: dict[CameraFiles, Listed] = {}
        self._latest: dict[CameraFiles, Listed] = {}

    def place(self, listed: list[Listed]) -> None:
        readable = [one for one in listed if not one.problem]
        for one in readable:  # first, as they show which camera the files beside them are of
            self._place_copy(one)
        _check_unbroken(listed)
        for place, one in enumerate(readable):
            self._place_copy(one)
            if not one.file:
                self._place_new(one, readable[place - 1] if place else None)
            self._note(one)

    def _place_copy(self, one: Listed) -> None:
        if one.file or not (original := self._originals.of(one)):
            return
        camera, file = original
        if (file.path, file.frames) == (one.path, one.facts.frames):
            one.camera, one.file, file.recording = camera, file, one.recording
            file.size, file.modified = one.recording.size, one.recording.modified
        else:
            self._add(one, camera, file.stated, file.precision, file.start)

    def _place_new(self, one: Listed, before: Listed | None) -> None:
        stated, precision, one.timed_by = one.own_time()
        kin = self._key(one), one.family
        if stated is None and not one.typed:
            if before and before.camera and (last := before.file):
                runs_on = one.facts.runs_on_from(last.end_stamp)
                if runs_on and (last.key, last.family) == kin:
                    return self._add(one, before.camera, last.stated and last.end, 0, last.end)
            if one.facts.created:
                stated, precision, one.timed_by = one.facts.created, 1, CONTAINER
        for camera in self._candidates(one) if stated is not None or one.typed else ():
            start, exactness = (
                self._following(one, camera) if stated is None else (stated, precision)
            )
            if self._belongs(one, camera, start):
                return self._add(one, camera, start, exactness, start)
            if one.timed_by == CONTAINER and kin in camera.families:  # it cannot be believed
                stated = one.timed_by = None
                break
        if one.typed and stated is None:
            stated, one.timed_by = one.typed.timestamp(), TYPED
        self._add(one, self._new_camera(one, stated is not None), stated, precision, stated or 0.0)

    def _new_camera(self, one: Listed, is_timed: bool) -> CameraFiles:
        name, label = self._catalogue.free_name(self._label(one)), self._starts.camera
        if label and name != storable(label):
            raise InputError(
                f"{one.recording.name} cannot join the camera {label}, as one of them has no clock "
                "time; give --start"
            )
        zone = self._starts.zone or (zone_of(one.typed, self._zone) if one.typed else self._zone)
        self._catalogue.cameras.append(CameraFiles(name, zone if is_timed else None))
        return self._catalogue.cameras[-1]

    def _following(self, one: Listed, camera: CameraFiles) -> tuple[float, float]:
        """Return the start that one `--start` gives, and its precision. Names keep their gaps."""
        assert one.typed
        one.timed_by, first, latest = TYPED, self._first.get(camera), self._latest.get(camera)
        if not (first and first.file and latest and latest.file):
            return one.typed.timestamp(), 0
        if one.named and first.named:
            return first.file.start + one.named.start - first.named.start, one.named.precision
        return latest.file.end, 0

    def _candidates(self, one: Listed) -> list[CameraFiles]:
        """Return the cameras that it could be of, the likeliest first."""
        key, label = self._key(one), storable(self._label(one))

        def could_be(camera: CameraFiles) -> bool:
            has_key = not self._starts.camera and any(key == own for own, _ in camera.families)
            return bool(camera.zone) and (has_key or camera.name == label)

        cameras = filter(could_be, self._catalogue.cameras)
        return sorted(cameras, key=lambda camera: (key, one.family) not in camera.families)

    def _belongs(self, one: Listed, camera: CameraFiles, start: float) -> bool:
        """Where names leave a doubt, the pictures decide."""
        if self._starts.camera or one.timed_by == RECORDS or one.recording.is_url:
            return True
        is_kin = (self._key(one), one.family) in camera.families
        if rival := camera.overlapping(start, one.facts.length):
            return self._repeats(one, camera, rival, start, is_kin)
        latest = self._latest.get(camera)
        if not is_kin:
            picture = self._picture(camera, latest.recording if latest else None)
            return is_same_view(self._footage.picture(one.recording), picture)
        size = latest.facts.size if latest and not one.named else (0, 0)
        return not all(size + one.facts.size) or same_shape(size, one.facts.size)

    def _repeats(
        self, one: Listed, camera: CameraFiles, rival: File, start: float, is_kin: bool
    ) -> bool:
        """Return whether a recording is of the camera that has other footage of the same time."""
        is_named = is_kin and one.timed_by == NAMES
        if is_named and rival.precision > 1 and rival.recording and rival.stated != start:
            raise InputError(  # what looked like hours and minutes may be a running number
                f"by their names, {rival.recording.name} and {one.recording.name} overlap; give "
                "their --start, or --start none"
            )
        other = self._catalogue.find(rival)
        if other and other.sources[0].is_video and not is_named:
            earlier, later = (other, one.recording)[:: 1 if rival.start <= start else -1]
            moment, rate = self._footage.picture(later), self._footage.frame_rate
            return shows(earlier.sources[0].name, abs(start - rival.start), moment, rate)
        picture = self._footage.picture(one.recording)
        return one.timed_by != CONTAINER and is_same_view(picture, self._picture(camera, other))

    def _picture(self, camera: CameraFiles, recording: Recording | None) -> Picture:
        picture = self._footage.picture(recording) if recording else None
        return camera.picture if picture is None else picture

    def _add(
        self, one: Listed, camera: CameraFiles, stated: float | None, precision: float, start: float
    ) -> None:
        recording, facts, catalogue = one.recording, one.facts, self._catalogue
        identity = one.path, recording.size, recording.modified, self._key(one), one.family
        fingerprint = facts.end_stamp, facts.head, facts.frames, facts.digest
        file = File(*identity, stated, precision, start, facts.length, *fingerprint)
        one.camera, one.file, file.recording = camera, file, recording
        # A camera that was named after its only file now has two.
        is_second = camera.files and camera.files[-1].start == camera.files[0].start != start
        if is_second and catalogue.path_of(camera.name) in (old.path for old in camera.files):
            camera.name = catalogue.free_name(_common_name(camera.name, recording.name))
        camera.add(file)
        self._originals.add(camera, file)

    def _note(self, one: Listed) -> None:
        """Keep each camera's first and latest, and refuse a start that would move known footage."""
        camera, file = one.camera, one.file
        assert camera and file
        first, latest = self._first.setdefault(camera, one), self._latest.setdefault(camera, one)
        if latest.file and file.end > latest.file.end:
            self._latest[camera] = one
        if self._starts.zone and camera.zone:
            camera.zone = self._starts.zone
        is_meant = not one.follows or (one is first and file is camera.files[0])
        if file.id and one.typed and is_meant and abs(file.start - one.typed.timestamp()) > 2:
            was = Clock(camera.zone).shown(file.start) if camera.zone else "not given"
            raise InputError(f"--start has changed for {one.recording.name} (it was {was})")

    def _key(self, one: Listed) -> str:
        if one.facts.clock is not None or one.recording.is_url:
            return storable(one.recording.name)
        return (
            self._catalogue.path_of(one.named_camera) if one.named else f"|{camera_tag(one.path)}"
        )

    def _label(self, one: Listed) -> str:
        """Return the name for a new camera."""
        name = one.recording.name
        if self._starts.camera or not one.named or one.facts.clock is not None:
            return self._starts.camera or name
        return camera_of(name, one.named) or Path(one.named_camera).name or name


def _check_unbroken(listed: list[Listed]) -> None:
    """Files cannot be said to follow one whose length is unknown."""
    problem = None
    for one in listed:
        if problem and one.follows and not (one.problem or one.file or one.named):
            raise InputError(
                f"{problem}. So the times of the files after it are unknown; count those with a "
                "--start of their own"
            )
        problem = one.problem


def _common_name(first: str, second: str) -> str:
    """Return a name for the camera of two files that have no time in their names."""
    if (family := camera_of(first, None)) == camera_of(second, None) and family:
        return family
    return os.path.dirname(first) or Path.cwd().name or first  # noqa: PTH120
