"""Find out what each of a run's recordings says of itself: by its name, and in its container."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import pairwise

from gpuped.counting.catalogue import CameraFiles, Catalogue, File
from gpuped.counting.clock import read_zone
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.io.probing import Facts, Prefixes
from gpuped.io.start_times import NamedTime, camera_of, read_start, times_in_names
from gpuped.jobs.footage import Footage, Recording

NAMES, TYPED, CONTAINER, RECORDS = "their names", "--start", "their containers", "their records"


@dataclass(frozen=True)
class Starts:
    """What a user has said of the recordings' times, and of their camera."""

    times: Sequence[datetime] = ()  # one for all, or one for each
    pattern: str | None = None
    in_seconds: bool = False
    zone: str | None = None
    camera: str | None = None

    @classmethod
    def read(
        cls, starts: Sequence[str | datetime], zone: str | None, camera: str | None
    ) -> "Starts":
        if zone is not None:
            read_zone(zone)
        word = starts[0].strip() if len(starts) == 1 and isinstance(starts[0], str) else ""
        if "%" in word:
            return cls((), word, False, zone, camera)
        if word.lower() == "none":
            return cls((), None, True, zone, camera)
        return cls(list(map(read_start, starts)), None, False, zone, camera)


@dataclass(eq=False)
class Listed:
    """A recording of this run. In the end it has a camera and a file, or else a problem."""

    recording: Recording
    path: str  # as the store spells it
    typed: datetime | None = None
    follows: bool = False  # that time is of the first of its camera's recordings
    named: NamedTime | None = None
    facts: Facts = field(default_factory=Facts)
    problem: str | None = None
    camera: CameraFiles | None = None
    file: File | None = None
    timed_by: str | None = None

    @cached_property
    def family(self) -> str:
        """What its name has in common with its camera's other files, unless that holds a time."""
        return "" if self.named else camera_of(self.path, None)

    @cached_property
    def named_camera(self) -> str:
        return camera_of(os.path.abspath(self.recording.name), self.named)  # noqa: PTH100

    def own_time(self) -> tuple[float | None, float, str | None]:
        """Return its start as it is stated for it alone, the precision of that, and by what."""
        if self.facts.clock is not None:
            return self.facts.clock, 0, RECORDS
        if self.typed and not self.follows:
            return self.typed.timestamp(), 0 if self.typed.microsecond else 1, TYPED
        if self.named and not self.typed:
            return self.named.start, self.named.precision, NAMES
        return None, 0, None


def list_recordings(
    catalogue: Catalogue, footage: Footage, starts: Starts, zone: str, progress: Callable[..., None]
) -> list[Listed]:
    """Files that the store has as they are get their place at once, and are not opened."""
    recordings, local = footage.recordings, read_zone(zone)
    times = [time.replace(tzinfo=time.tzinfo or local) for time in starts.times]
    if len(times) not in (0, 1, len(recordings)):
        raise InputError(
            "give --start once for all recordings, or once for each recording in their order: "
            f"{len(recordings)}, not {len(times)}"
        )
    known, prefixes = {}, defaultdict(set)
    for camera, file in catalogue.files(starts.camera):
        known[file.path, file.size, file.modified] = camera, file
        prefixes[file.head].add(file.frames)
    listed = [Listed(one, catalogue.path_of(one.name)) for one in recordings]
    for place, one in enumerate(listed):
        if times:
            one.typed, one.follows = times[place % len(times)], len(times) < len(listed)
        place_in_store = known.get((one.path, one.recording.size, one.recording.modified))
        # One file of saved results may hold several runs of a camera, under one name.
        if place_in_store and not (footage.saved and place_in_store[1].frames):
            one.camera, one.file = place_in_store
            one.file.recording = one.recording
    new = [one for one in listed if not one.file]
    if new and not starts.in_seconds:
        try:
            _read_names(listed if times else new, local, starts)
        except InputError:
            _read_names(listed, local, starts)  # the known may settle which way to read a date
    _probe(new, footage, prefixes, progress)
    _distrust_containers(new, starts.in_seconds)
    return listed


def _read_names(listed: list[Listed], zone: tzinfo, starts: Starts) -> None:
    files = [
        one for one in listed if not (one.recording.sources[0].problem or one.recording.is_url)
    ]
    names = [one.recording.name for one in files]
    times = times_in_names(names, zone, starts.pattern, asks=not starts.times)
    for one, named in zip(files, times, strict=True):
        one.named = named


def _probe(
    listed: list[Listed], footage: Footage, prefixes: Prefixes, progress: Callable[..., None]
) -> None:
    def probe(one: Listed) -> None:
        if one.recording.sources[0].is_stream:
            one.facts.length = math.inf
            return
        try:
            one.facts = footage.probe(one.recording, prefixes)
        except InputError as error:
            one.problem = str(error)

    pool = ThreadPoolExecutor(1 if footage.saved else get_threads())
    try:
        for count, _ in enumerate(pool.map(probe, listed), 1):
            progress("Reading times", count, len(listed))
    finally:
        pool.shutdown(cancel_futures=True)


def _distrust_containers(listed: list[Listed], always: bool) -> None:
    """Files that were cut from one, or converted together, all state about the same time."""
    families = defaultdict(list)
    for one in listed:
        if one.facts.created:
            families[one.family].append(one.facts)
    for family in families.values():
        spans = sorted({(facts.created or 0, facts.length, facts.digest) for facts in family})
        if always or any(
            later[0] - start < length / 2 for (start, length, _), later in pairwise(spans)
        ):
            for facts in family:
                facts.created = None
