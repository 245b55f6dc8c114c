"""Cameras that count, and the sink that keeps their counts in a store."""

import json
import math
import sqlite3
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gpuped.api.detector import Detector
from gpuped.counting.clock import Clock, machine_zone, milliseconds, read_zone
from gpuped.counting.counter import NOBODY, Counter, Event
from gpuped.counting.motion import Motion
from gpuped.counting.pictures import as_backdrop
from gpuped.counting.places import Place, fit_places, kinds_of
from gpuped.counting.spans import VISIT, Spans
from gpuped.counting.step import Counting, with_size
from gpuped.counting.store import Store, insert, put, storable
from gpuped.counting.watching import Watching
from gpuped.detectors.scene import Polygon, Scene
from gpuped.io.frames import Size
from gpuped.io.sources import video_source
from gpuped.jobs.camera import Camera, Item, Needs, Options, Sink, Update
from gpuped.jobs.tracking import Identities, Tracking, for_tracking

SAVE_EVERY = 1.0  # seconds; the most that a kill can cost, or make a later run repeat
LIVE_HEAT_EVERY = 20.0  # seconds
KEPT_STATES = 64  # of a camera's stretches: so many of the newest can still be continued


@dataclass(frozen=True)
class Stretch:
    """Where a camera's counts go in the store."""

    camera: int
    clock: Clock
    origin: float = 0.0  # the time of its timeline's 0
    id: int | None = None  # if it goes on from an earlier run
    options: str | None = None
    replaces: Sequence[int] = ()  # the stretches whose footage is counted again with it


class CountingCamera(Camera):
    """One stretch of a camera's footage, or its live stream, with the steps that count it.

    An item's `index` is its row among the store's files, once it is its file's last; else 0.
    """

    def __init__(
        self,
        name: str,
        items: Sequence[Item],
        detectors: Sequence[Detector],
        options: Options,
        places: Sequence[Place],
        stretch: Stretch,
    ) -> None:
        options, threshold = for_tracking(options, detectors[0])
        self.stretch, self.spans = stretch, Spans()
        self.picture: np.ndarray | None = None  # for the report, where no frame will be read
        self.watching = Watching(
            self.spans, lambda time: stretch.clock.shown(stretch.origin + time)
        )
        self.tracking = Tracking(threshold, options.live, Identities())
        self.counting = Counting(places, self.spans)
        self.counting.origin = stretch.origin
        self.motion = Motion(self.spans, self.counting)
        steps = [self.watching, self.motion, self.tracking, self.counting]
        self._parts: list[Any] = [*steps, self.spans]  # which have state
        needs = Needs(appearance=True, thumbnails=True)
        super().__init__(name, items, detectors, options, needs, steps)

    @classmethod
    def live(
        cls,
        store: Store,
        name: str,
        source: str,
        detector: Detector,
        places: Sequence[Place],
        options: Options,
        ignore: tuple[Polygon, ...] = (),
        zone: str | None = None,
    ) -> Self:
        """Return a camera to watch for good. A file plays at its own pace, again and again."""
        zone = zone or store.clock(name).zone or machine_zone()
        read_zone(zone)
        with store.transaction() as db:
            db.execute("INSERT OR IGNORE INTO cameras (name) VALUES (?)", (name,))
            db.execute("UPDATE cameras SET zone = ? WHERE name = ?", (zone, name))
            query = "SELECT id, given, height, width FROM cameras WHERE name = ?"
            row, given, height, width = db.execute(query, (name,)).fetchone()
        Counter((8, 8)).update(NOBODY, 0.0)  # compiled now, or the first frames would wait
        item = Item(replace(video_source(source), is_stream=True), wants_picture=True)
        options = replace(options, live=True)
        camera = cls(name, [item], [detector], options, places, Stretch(row, Clock(zone)))
        camera.ignore, camera.counting.waits_for_places = ignore, True
        if height and places and given == spelled(places):
            camera.counting.size = height, width
        return camera

    @property
    def places(self) -> Sequence[Place]:
        return self.counting.places

    @property
    def size(self) -> Size | None:
        """Of the frames whose pixels its places are in, even if it has changed its size since."""
        return self.counting.size or (self.status.frame.size if self.status.frame else None)

    def change(self, places: Sequence[Place], ignore: tuple[Polygon, ...] = ()) -> None:
        """From any thread, give a live camera other places. Those that are new must fit."""
        if size := self.size:
            fit_places([place for place in places if place not in self.places], size)
            known = [polygon.points for polygon in self.ignore]
            Scene(ignore=tuple(one for one in ignore if one.points not in known)).check_size(size)
        self.ignore = with_size(ignore, self.counting.size)
        self.counting.places = list(places)

    def occupancy(self) -> dict[str, dict[int, float]]:
        """From any thread, return who is in each zone, and since when."""
        zones: dict[str, dict[int, float]] = {n: {} for n, z in kinds_of(self.places).items() if z}
        for span in list(self.spans.open.values()):
            if span.kind == VISIT and span.place in zones:
                zones[span.place][span.value] = self.stretch.origin + span.start
        return zones

    def save(self) -> bytes:
        return zlib.compress(json.dumps([part.save() for part in self._parts]).encode(), 1)

    def restore(self, state: bytes) -> None:
        for part, saved in zip(self._parts, json.loads(zlib.decompress(state)), strict=True):
            part.restore(saved)


@dataclass
class _Unsaved:
    """What a camera has given since its last transaction."""

    stretch: int | None = None
    events: list[Event] = field(default_factory=list)
    files: list[tuple[str | None, int]] = field(default_factory=list)  # problem and row, once done
    problem: str | None = None
    covered: float = -math.inf  # the time on the timeline up to which its footage is done
    picture: np.ndarray | None = None
    places: object = None  # as they were last written
    saved_at: float = field(default_factory=time.monotonic)
    heat_at: float = field(default_factory=time.monotonic)


class Storing(Sink):
    """Writes a camera's events, spans and state together, so that a kill leaves them in agreement.

    A live camera's events are written at once. All cameras take their identities from the store.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.identities = Identities(store.get("issued", 0))
        self._unsaved: dict[CountingCamera, _Unsaved] = {}

    def begin(self, camera: Camera) -> None:
        assert isinstance(camera, CountingCamera)
        camera.tracking.identities = self.identities
        self._unsaved[camera] = _Unsaved(picture=camera.picture)

    def write(self, update: Update) -> None:
        camera = update.camera
        assert isinstance(camera, CountingCamera)
        unsaved = self._unsaved[camera]
        unsaved.events += update.events
        unsaved.problem = unsaved.problem or update.problem
        if update.picture is not None:
            unsaved.picture = update.picture
        if update.ends_source:
            unsaved.files.append((unsaved.problem, update.item.index))
            unsaved.problem, unsaved.covered = None, camera.watching.until
        if update.is_last:
            self._save(camera, is_provisional=True)
            del self._unsaved[camera]
        elif update.events and camera.options.live:
            update.event_ids = self._save(camera, durably=True)

    def settle(self, camera: Camera, is_ending: bool) -> None:
        assert isinstance(camera, CountingCamera)
        unsaved = self._unsaved.get(camera)
        if unsaved and (is_ending or time.monotonic() - unsaved.saved_at >= SAVE_EVERY):
            self._save(camera)

    def flush(self) -> None:
        self._store.end_open_visits()

    def _save(
        self, camera: CountingCamera, is_provisional: bool = False, durably: bool = False
    ) -> list[int]:
        """Return the ids of the events."""
        unsaved, origin = self._unsaved[camera], camera.stretch.origin
        camera.counting.stretch_spans()
        with self._store.transaction(durably) as db:
            self._save_camera(db, camera, unsaved, is_provisional)
            stretch = self._save_stretch(db, camera, unsaved, is_provisional)
            own = {"camera": camera.stretch.camera, "stretch": stretch}
            own["is_provisional"] = is_provisional
            ids = [
                insert(db, "events", **own, **event._asdict() | {"time": milliseconds(event.time)})
                for event in unsaved.events
            ]
            for span in camera.spans.take():
                start, end = milliseconds(origin + span.start), milliseconds(origin + span.end)
                what = {"kind": span.kind, "place": span.place, "value": span.value}
                when = {"start": start, "end": end, "is_open": span.is_open}
                span.row = insert(db, "spans", id=span.row, **own, **what, **when)
            db.executemany(
                "UPDATE files SET status = 'done', problem = ? WHERE id = ?",
                [(problem and storable(problem), row) for problem, row in unsaved.files],
            )
            put(db, "issued", self.identities.issued)
        unsaved.events, unsaved.files, unsaved.saved_at = [], [], time.monotonic()
        return ids

    def _save_stretch(
        self, db: sqlite3.Connection, camera: CountingCamera, unsaved: _Unsaved, is_ended: bool
    ) -> int:
        stretch, is_live = camera.stretch, camera.options.live
        if unsaved.stretch is None:
            unsaved.stretch = _begin_stretch(
                db, stretch, time.time() if is_live else stretch.origin
            )
        end = stretch.origin + max(camera.watching.time + 0.001, unsaved.covered, 0.0)
        end = time.time() if is_live else end
        query = "UPDATE stretches SET start = min(start, :end), end = max(end, :end) WHERE id = :id"
        db.execute(query, {"end": milliseconds(end), "id": unsaved.stretch})
        if not (is_ended or is_live):
            db.execute(
                "UPDATE stretches SET state = ? WHERE id = ?", (camera.save(), unsaved.stretch)
            )
        return unsaved.stretch

    def _save_camera(
        self, db: sqlite3.Connection, camera: CountingCamera, unsaved: _Unsaved, is_ended: bool
    ) -> None:
        counting, row = camera.counting, camera.stretch.camera

        def stored(column: str) -> Any:
            return db.execute(f"SELECT {column} FROM cameras WHERE id = ?", (row,)).fetchone()[0]

        values: dict[str, Any] = {}
        if unsaved.places != (places := (counting.places, counting.fitted)):
            unsaved.places = places
            # Places that have gone keep their counts, and lose their points.
            known = {
                name: [is_zone, None] for name, (is_zone, _) in json.loads(stored("places")).items()
            }
            known |= {name: [is_zone, None] for name, is_zone in kinds_of(counting.places).items()}
            known |= {place.name: [place.is_zone, place.points] for place in counting.fitted}
            if counting.fitted or stored("given") != spelled(counting.places):
                values |= {"given": spelled(counting.places), "places": json.dumps(known)}
            if counting.fitted and counting.size:
                values["height"], values["width"] = counting.size
        if unsaved.picture is not None:
            values["picture"], unsaved.picture = as_backdrop(unsaved.picture), None
        is_due = is_ended or time.monotonic() - unsaved.heat_at >= LIVE_HEAT_EVERY
        if (is_due or not camera.options.live) and (heat := counting.take_heat()) is not None:
            before, unsaved.heat_at = np.frombuffer(stored("heat") or b"", "<f4"), time.monotonic()
            heat = heat.ravel() + (before if before.size == heat.size else 0)
            values["heat"] = heat.astype("<f4").tobytes()
        for column, value in values.items():
            db.execute(f"UPDATE cameras SET {column} = ? WHERE id = ?", (value, row))


def spelled(places: Sequence[Place]) -> str:
    """Return places as text that is the same whenever they are."""
    rounded = (
        [one.name, one.is_zone, [f"{v:g}" for xy in one.points for v in xy]] for one in places
    )
    return json.dumps(sorted(rounded))


def _begin_stretch(db: sqlite3.Connection, stretch: Stretch, start: float) -> int:
    """Take back what this stretch will count anew, and return its row."""
    for old in stretch.replaces:
        for table in ("events", "spans"):
            db.execute(
                f"DELETE FROM {table} WHERE camera = ? AND stretch = ?", (stretch.camera, old)
            )
        db.execute("DELETE FROM stretches WHERE id = ?", (old,))
    if stretch.id is not None:
        for table in ("events", "spans"):
            query = f"DELETE FROM {table} WHERE camera = ? AND stretch = ? AND is_provisional"
            db.execute(query, (stretch.camera, stretch.id))
        return stretch.id
    db.execute(
        "UPDATE stretches SET state = NULL WHERE id = "
        "(SELECT id FROM stretches WHERE camera = ? ORDER BY id DESC LIMIT 1 OFFSET ?)",
        (stretch.camera, KEPT_STATES),
    )
    when = dict.fromkeys(["start", "end"], milliseconds(start))
    return insert(db, "stretches", camera=stretch.camera, options=stretch.options, **when)
