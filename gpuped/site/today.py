"""Today's counts, which the page, MQTT and the metrics ask for too often to query the store."""

import collections
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from gpuped.counting.clock import Clock
from gpuped.counting.store import Store
from gpuped.jobs.camera import Sink, Update

_DIRECTIONS = {"in": "in", "enter": "in", "out": "out", "leave": "out"}


class Today(Sink):
    """Starts from the store's counts, before the driver does, and adds each event to its day."""

    def __init__(self, store: Store, cameras: Iterable[str], clock: Clock) -> None:
        self._clock, today = clock, clock.today()
        counts: collections.Counter[tuple[str, str, str]] = collections.Counter()
        for camera in cameras:
            for place, tally in store.history(camera, *clock.day(today)).summary().items():
                counts[camera, place, "in"] = tally.inward
                counts[camera, place, "out"] = tally.outward
        self._days = {today: counts}

    def write(self, update: Update) -> None:
        for event in update.events:
            if direction := _DIRECTIONS.get(event.event):
                day = datetime.fromtimestamp(event.time, self._clock.tzinfo).date()
                if day not in self._days:  # an event can be dated back to before midnight
                    self._days.setdefault(day, collections.Counter())
                    self._days.pop(day - timedelta(days=2), None)
                self._days[day][update.camera.name, event.place, direction] += 1

    def counts(self, day: date, camera: str, place: str) -> dict[str, int]:
        """From any thread, return how many went "in" and "out"."""
        counts = self._days.get(day, collections.Counter())
        return {direction: counts[camera, place, direction] for direction in ("in", "out")}
