"""Run a count, for the command and for Python alike."""

import hashlib
import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain, count, pairwise
from pathlib import Path
from time import strftime
from typing import NamedTuple

from gpuped.api.detector import Detector
from gpuped.counting.cameras import CountingCamera, Storing, Stretch, spelled
from gpuped.counting.catalogue import DONE, CameraFiles, Catalogue
from gpuped.counting.clock import Clock, lasting, machine_zone
from gpuped.counting.crossings import STANDING
from gpuped.counting.drawing import Drawing
from gpuped.counting.exports import Exports
from gpuped.counting.feet import PERSON
from gpuped.counting.history import History
from gpuped.counting.listing import Listed, Starts, list_recordings
from gpuped.counting.migration import has_old_counts
from gpuped.counting.places import Place, fit_places
from gpuped.counting.placing import Placing
from gpuped.counting.schedule import SLIVER, Piece, PlannedStretch, schedule
from gpuped.counting.store import FILES, NAME, Store, put, storable
from gpuped.errors import InputError
from gpuped.io.segments import SEGMENT_FRAMES
from gpuped.io.targets import Rights
from gpuped.io.text import counted
from gpuped.jobs.camera import Item, Sink, Update
from gpuped.jobs.cluster import connect
from gpuped.jobs.driver import Driver
from gpuped.jobs.footage import Footage
from gpuped.jobs.job import Job
from gpuped.jobs.naming import free_stems
from gpuped.jobs.run import Progress, check_sources, dropped_frames
from gpuped.jobs.saved import first_frame
from gpuped.jobs.tracking import for_tracking
from gpuped.tracking.tracks import TRACK

MOST_SAID = 8  # cameras, of which a run says what it has understood

_log = logging.getLogger("gpuped")


class Outcome(NamedTuple):
    histories: list[History]  # of every camera in the folder
    problems: list[str]  # one for each source that could not be read in full
    dropped: dict[str, int]  # frames, by live camera


class _Problems(Sink):
    """Says each source's first."""

    def __init__(self) -> None:
        self.said: dict[str, str] = {}

    def add(self, source: str, problem: str) -> None:
        if source not in self.said:
            self.said[source] = problem
            _log.error(problem)

    def write(self, update: Update) -> None:
        if update.problem:
            self.add(update.item.source.shown, update.problem)


@dataclass
class Count:
    """What is to be counted, into the folder `job.output`.

    Attributes
    ----------
    say, progress : function
        Are told what has been understood of the recordings, and how far the work has come.
    """

    job: Job
    footage: Footage
    detectors: Sequence[Detector]
    places: Sequence[Place]
    every: float
    starts: Starts
    say: Callable[[str], None] = _log.info
    progress: Callable[..., None] = lambda *_: None

    def run(self, takes_signals: bool = False) -> Outcome:
        """Everything that can be refused is refused before any file is touched."""
        job, folder, problems = self.job, self.job.output, _Problems()
        assert folder
        check_sources(job, self.footage.sources)
        for_tracking(job, self.detectors[0])
        goes_on = self._check_folder(folder)
        with ExitStack() as stack:
            store = stack.enter_context(Store(folder)) if goes_on else None
            if not job.live:
                catalogue, listed = self._place(folder, store)
                plans = self._schedule(catalogue, listed)
            names = [one.name for one, _ in plans] if not job.live else self._live_names()
            drawings = self._drawings(names)
            run_tasks = (
                None
                if self.footage.saved
                else stack.enter_context(connect(job, self.footage.sources))
            )
            store = store or stack.enter_context(Store(folder, afresh=True))
            if job.live:
                cameras = list(self._live_cameras(store))
            else:
                _save(store, catalogue, listed, problems)
                cameras = [one for both in plans if (one := self._camera(store, *both)).items]
            exports = Exports(store, self.every, job.live)
            sinks = [Storing(store), problems, *drawings, Progress(cameras, self.progress), exports]
            with suppress(KeyboardInterrupt) if job.live else nullcontext():
                Driver(cameras, sinks, run_tasks).run(takes_signals)
        return Outcome(exports.histories, list(problems.said.values()), dropped_frames(cameras))

    def _check_folder(self, folder: Path) -> bool:
        """Return whether there are counts to add to."""
        job = self.job
        has_counts = (folder / NAME).exists() or has_old_counts(folder)
        goes_on = has_counts and (job.resume or job.live) and not job.overwrite
        advice = "give --overwrite to replace it"
        if has_counts:
            advice += ", or --resume to add to its counts"
        rights = Rights(
            job.overwrite or goes_on,
            self.footage.paths if self.footage.saved else (),
            advice=advice,
        )
        for name in (*FILES, NAME):
            rights.check(folder / name)
        return goes_on

    def _place(self, folder: Path, store: Store | None) -> tuple[Catalogue, list[Listed]]:
        with store.reading() if store else nullcontext() as db:
            catalogue = Catalogue(folder, db)
        zones = (camera.zone for camera in catalogue.cameras if camera.zone)
        zone = self.starts.zone or next(zones, None) or machine_zone()
        listed = list_recordings(catalogue, self.footage, self.starts, zone, self.progress)
        Placing(catalogue, self.footage, self.starts, zone).place(listed)
        if all(one.problem for one in listed):
            raise InputError(listed[0].problem)
        return catalogue, listed

    def _schedule(
        self, catalogue: Catalogue, listed: list[Listed]
    ) -> list[tuple[CameraFiles, PlannedStretch]]:
        by_camera = defaultdict(list)
        for one in listed:
            if one.camera:
                by_camera[one.camera].append(one)
        plans = []
        for place, (camera, own) in enumerate(by_camera.items()):
            self._check_places(camera, own[0])
            planned = schedule(camera, catalogue, self._options())
            plans += [(camera, plan) for plan in planned]
            if place < MOST_SAID:
                self.say(_understood(camera, own, planned))
        if len(by_camera) > MOST_SAID:
            self.say(f"and {len(by_camera) - MOST_SAID:,} more")
        if sum(not camera.zone for camera in by_camera) > 1 and not self.starts.in_seconds:
            self.say("if files with no clock time follow each other, give the first one's --start")
        return plans

    def _check_places(self, camera: CameraFiles, first: Listed) -> None:
        """A stream's are checked at its first frame."""
        if camera.given not in (None, spelled(self.places)):
            lines = [place for place in json.loads(camera.given or "") if not place[1]]
            same_lines = lines == json.loads(
                spelled([one for one in self.places if not one.is_zone])
            )
            raise InputError(
                f"cannot resume {self.job.output}: --{'zone' if same_lines else 'line'} has "
                f"changed for {camera.name}; count into another folder, or give --overwrite"
            )
        source, size = first.recording.sources[0], camera.size or first.facts.size
        if self.places and source.is_video and not (camera.size or self.footage.saved):
            size = frame.size if (frame := first_frame(source.name)) else (0, 0)  # it may be turned
        try:
            if all(size):
                fit_places(self.places, size)
        except InputError as error:
            raise InputError(f"{first.recording.name}: {error}") from None

    def _options(self) -> str:
        """Return what must stay the same for people to be followed from one run into the next."""
        job, model = self.job, self.detectors[0].model
        numbers = [one and float(one) for one in (*job.search.values(), job.fps, job.frame_rate)]
        ignored = model.scene.ignore if model.scene else ()
        layouts = [kind.descr for kind in (TRACK, PERSON, STANDING)]  # of the saved state
        same = model.method, model.calibration, ignored, numbers, bool(self.footage.saved), layouts
        return hashlib.sha256(repr(same).encode()).hexdigest()[:16]

    def _camera(self, store: Store, files: CameraFiles, plan: PlannedStretch) -> CountingCamera:
        assert files.id
        stored = plan.stored
        stretch = Stretch(
            files.id,
            Clock(files.zone),
            plan.origin,
            stored and stored.id,
            self._options(),
            plan.replaces,
        )
        camera = CountingCamera(files.name, [], self.detectors, self.job, self.places, stretch)
        camera.replay, camera.counting.size = self.footage.replay, files.size
        items = [item for piece in plan.pieces for item in self._items(piece, plan.origin)]
        if not items:  # it lies between two of a folder's frames
            return camera
        if stored:
            with store.reading() as db:
                camera.restore(
                    db.execute("SELECT state FROM stretches WHERE id = ?", (stored.id,)).fetchone()[
                        0
                    ]
                )
            items[0] = replace(items[0], since=camera.watching.time + 0.0005)
        if plan.is_first and not files.picture:
            items[0] = replace(items[0], wants_picture=True)
            recording = plan.pieces[0].file.recording
            camera.picture = (
                self.footage.picture(recording) if recording and camera.replay else None
            )
        camera.items = items
        camera.needs = camera.needs._replace(frames=camera.is_stream and bool(self.job.draw))
        return camera

    def _items(self, piece: Piece, origin: float) -> list[Item]:
        file = piece.file
        assert file.recording
        sources, offset = file.recording.sources, file.start - origin
        since = piece.since - origin - 0.0005 if piece.since > file.start + SLIVER else -math.inf
        until = piece.until - origin - 0.0005 if piece.until < file.end - SLIVER else math.inf
        if not sources[0].is_video:
            items = (
                Item(one, 0, offset + number / (self.job.frame_rate or 1))
                for number, one in enumerate(sources)
            )
            wanted = [item for item in items if since <= item.camera_time(0) < until]
            return [*wanted[:-1], *(replace(item, index=file.id or 0) for item in wanted[-1:])]
        offset -= self.footage.saved.start_of(sources[0]) if self.footage.saved else 0
        row = (file.id or 0) if until == math.inf else 0
        return [
            Item(sources[0], row, offset, since, until, is_short=0 < file.frames <= SEGMENT_FRAMES)
        ]

    def _live_names(self) -> list[str]:
        sources = self.footage.sources
        if self.starts.camera and len(sources) > 1:
            raise InputError("--camera names one camera; give one stream")
        return [self.starts.camera or source.shown for source in sources]

    def _live_cameras(self, store: Store) -> Iterator[CountingCamera]:
        for name, source in zip(self._live_names(), self.footage.sources, strict=True):
            camera = CountingCamera.live(
                store,
                storable(name),
                source.name,
                self.detectors[0],
                self.places,
                self.job,
                zone=self.starts.zone,
            )
            camera.detectors, camera.counting.waits_for_places = self.detectors, False
            yield camera

    def _drawings(self, names: Sequence[str]) -> list[Sink]:
        """A run that adds to earlier counts draws new files."""
        job, paths = self.job, dict[str, Path]()
        if not job.draw:
            return []
        names = list(dict.fromkeys(map(storable, names)))
        stems = ["stream" if "://" in name else Path(name).stem or "camera" for name in names]
        for name, (_, stem) in zip(
            names, free_stems([(True, stem) for stem in stems], ()), strict=True
        ):
            if job.live:
                stem += strftime("-%Y%m%d-%H%M%S")
            endings = chain([".mp4"], (f".{number}.mp4" for number in count(2)))
            numbered = (job.draw / f"{stem}{ending}" for ending in endings)
            paths[name] = next(path for path in numbered if not (job.resume and path.exists()))
            Rights(job.overwrite, self.footage.paths).check(paths[name])
        return [Drawing(paths)]


def _save(store: Store, catalogue: Catalogue, listed: list[Listed], problems: _Problems) -> None:
    unreadable = store.get("unreadable", {})
    for one in listed:
        unreadable.pop(one.path, None)
        if problem := one.problem or (one.file and one.file.status == DONE and one.file.problem):
            problems.add(one.recording.name, problem)
        if one.problem:
            unreadable[one.path] = one.problem
    with store.transaction() as db:
        catalogue.save(db)
        put(db, "unreadable", unreadable)


def _understood(camera: CameraFiles, listed: list[Listed], plans: list[PlannedStretch]) -> str:
    files, clock = [one.file for one in listed if one.file], Clock(camera.zone)
    start, end = min(file.start for file in files), max(file.end for file in files)
    said = f"{camera.name}: {counted(len(files), 'recording')}"
    if camera.zone:
        said += f" from {clock.shown(start)}"
        if math.isfinite(end):
            said += f" to {clock.shown(min(end, 2**33))}"
        said += f", {camera.zone} time"
        if ways := {one.timed_by for one in listed if one.timed_by}:
            said += f", going by {' and '.join(sorted(ways))}"
    else:
        said += " with no clock time, so times are seconds from the first frame"
    gaps = [b.pieces[0].since - a.pieces[-1].until for a, b in pairwise(plans)]
    if gaps and not camera.stretches:
        said += f"; {counted(len(gaps), 'gap')} of {lasting(sum(gaps))} in all"
    new = {piece.file for plan in plans for piece in plan.pieces}
    if old := len(files) - len(new.intersection(files)):
        said += f"; {old:,} with nothing new to count"
    return said
