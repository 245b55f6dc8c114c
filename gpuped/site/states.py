"""A site at one moment, as the page, MQTT and the metrics all see it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

STATES = "starting", "watching", "overloaded", "down", "frozen", "black", "wrong password", "failed"


@dataclass(frozen=True)
class PlaceState:
    name: str
    kind: str  # "line", "zone" or "ignore"
    points: Sequence[tuple[float, float]]  # none for the whole frame
    max_occupancy: int | None = None
    max_dwell: float | None = None
    counts: dict[str, int] = field(default_factory=dict)  # "in" and "out" today, and "inside"

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "counts"} | self.counts


@dataclass(frozen=True)
class CameraState:
    name: str
    state: str  # one of STATES
    problem: str | None
    places: Sequence[PlaceState]
    people: int = 0  # in view
    searched: int = 0  # frames, since the service started
    dropped: int = 0
    width: int | None = None  # in the pixels that places are given in; None before the first frame
    height: int | None = None
    shape: float | None = None  # width over height, as shown

    @property
    def available(self) -> bool:
        """Whether it is counting."""
        return self.state in ("watching", "overloaded")

    def as_json(self) -> dict[str, Any]:
        places = [place.as_json() for place in self.places]
        return vars(self) | {"available": self.available, "places": places}
