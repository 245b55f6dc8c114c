"""Stretches of a camera's time, which its steps note as they go and the store keeps."""

from dataclasses import dataclass
from typing import Any

WATCHED = "watched"  # for each place
VISIT = "visit"  # to a zone; its value is the person
PRESENCE = "presence"  # of anyone in view; its value is the most at once
MOTION = "motion"  # of anything over a line
FROZEN, BLACK = "frozen", "black"
# Figures of an interval whose events were rotated away under 0.2.0, by their names in `Totals`.
CARRIED = ("inward", "outward", "occupied", "peak", "dwell")


@dataclass(slots=True)
class Span:
    kind: str
    place: str
    start: float
    end: float
    value: int = 0
    is_open: bool = True
    row: int | None = None  # in the store


class Spans:
    """One span of each kind is open at a place, and for visits one for each person."""

    def __init__(self) -> None:
        self.open: dict[tuple[str, str, int], Span] = {}
        self._closed: list[Span] = []

    def begin(self, kind: str, place: str, start: float, person: int = 0) -> Span:
        """Return the open span, which begins at `start` if there is none."""
        key = kind, place, person
        return self.open.get(key) or self.open.setdefault(
            key, Span(kind, place, start, start, person)
        )

    def close(self, kind: str, place: str, end: float | None = None, person: int = 0) -> None:
        """End a span, if it is open: at `end`, or where it has reached."""
        if span := self.open.pop((kind, place, person), None):
            span.end, span.is_open = max(span.start, span.end if end is None else end), False
            self._closed.append(span)

    def take(self) -> list[Span]:
        """Return those that have closed since the last call, and those that are open."""
        closed, self._closed = self._closed, []
        return [*closed, *self.open.values()]

    def save(self) -> list[Any]:
        return [[*key, span.start, span.end, span.value] for key, span in self.open.items()]

    def restore(self, state: list[Any]) -> None:
        self.open = {(kind, at, who): Span(kind, at, *rest) for kind, at, who, *rest in state}
