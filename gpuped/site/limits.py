"""A zone's limits on occupancy and on dwell, as a step that follows counting."""

from collections.abc import Callable, Mapping

from gpuped.counting.counter import Event
from gpuped.jobs.camera import Step, Update
from gpuped.site.settings import Outline

Visits = Mapping[int, float]  # when each person in a zone entered it


class Limits(Step):
    """Adds the events `crowded`, for `max_occupancy`, and `lingering`, for `max_dwell`.

    A visit ends only some seconds after its person was last seen. So only those in view can pass a
    limit, or someone who has just gone would raise a false alarm. A zone is crowded once, until it
    is back within its limit; a visit lingers once.

    Attributes
    ----------
    zones : mapping
        Outlines by name. Any thread may replace it.
    """

    def __init__(
        self, zones: Mapping[str, Outline], occupancy: Callable[[], Mapping[str, Visits]]
    ) -> None:
        self.zones, self._occupancy = zones, occupancy
        self._crowded: set[str] = set()
        self._lingering: dict[str, set[int]] = {}

    def take(self, update: Update) -> list[Update]:
        zones = {name: zone for name, zone in self.zones.items() if zone.has_limits}
        if zones and update.records:
            record, occupancy = update.records[-1], self._occupancy()
            assert record.time is not None and record.found.tracker_id is not None
            in_view = set(record.found.tracker_id.tolist())
            for name, zone in zones.items():
                visits = occupancy.get(name, {})
                seen = {person: visits[person] for person in visits if person in in_view}
                update.events += self._crowding(name, zone, visits, seen, record.time)
                update.events += self._lingerers(name, zone, visits, seen, record.time)
        return [update]

    def _crowding(
        self, name: str, zone: Outline, visits: Visits, seen: Visits, now: float
    ) -> list[Event]:
        if zone.max_occupancy is None or len(visits) <= zone.max_occupancy:
            self._crowded.discard(name)
        elif len(seen) > zone.max_occupancy and name not in self._crowded:
            self._crowded.add(name)
            return [Event(now, max(seen, key=seen.__getitem__), name, "crowded")]
        return []

    def _lingerers(
        self, name: str, zone: Outline, visits: Visits, seen: Visits, now: float
    ) -> list[Event]:
        if zone.max_dwell is None:
            return []
        known = self._lingering.get(name, set()) & visits.keys()
        new = {person for person, since in seen.items() if now - since > zone.max_dwell} - known
        self._lingering[name] = known | new
        return [Event(now, person, name, "lingering") for person in sorted(new)]
