"""The text of `events.csv` and `totals.csv`, in which a spreadsheet will run nothing."""

from collections.abc import Iterable

import numpy as np

from gpuped.counting.clock import Clock, milliseconds
from gpuped.counting.counter import KINDS
from gpuped.counting.history import EventRow, History, TotalRow
from gpuped.counting.store import StoredEvent

EVENTS_HEADER = ",".join(EventRow._fields) + "\n"
TOTALS_HEADER = ",".join(field.rstrip("_") for field in TotalRow._fields) + "\n"
RUN_BY_SPREADSHEETS = tuple("=+-@")
SOURCE_GUARD, PLACE_GUARD = "./", "'"


def events_csv(histories: Iterable[History]) -> str:
    lines = [EVENTS_HEADER]
    for history in histories:
        source = _cell(history.name, SOURCE_GUARD)
        places = [_cell(place, PLACE_GUARD) for place in history.places]
        times = history.clock.texts(history.events[:, 0])
        lines += [
            f'{source},{time},{person},{places[place]},"{KINDS[kind]}"\n'
            for time, (person, place, kind) in zip(
                times, history.events[:, 1:].tolist(), strict=True
            )
        ]
    return "".join(lines)


def event_line(event: StoredEvent, clock: Clock) -> str:
    """Return one more line for `events.csv`."""
    (time,) = clock.texts(np.array([milliseconds(event.time)]))
    source, place = _cell(event.camera, SOURCE_GUARD), _cell(event.place, PLACE_GUARD)
    return f'{source},{time},{event.person},{place},"{event.event}"\n'


def totals_csv(histories: Iterable[History], every: float) -> str:
    lines = [TOTALS_HEADER]
    for history in histories:
        if not len(edges := history.edges(every)):
            continue
        source, times = _cell(history.name, SOURCE_GUARD), history.clock.texts(edges)
        columns = [_figures(history, place, edges) for place in history.places]
        lines += [
            f"{source},{times[index]},{times[index + 1]},{figures}\n"
            for index, places in enumerate(zip(*columns, strict=True))
            for figures in places
        ]
    return "".join(lines)


def _figures(history: History, place: str, edges: np.ndarray) -> list[str]:
    name, rows = _cell(place, PLACE_GUARD), history.totals(place, edges).figures()
    texts = {
        row: ",".join('""' if cell is None else repr(cell) for cell in row) for row in set(rows)
    }
    return [f"{name},{texts[row]}" for row in rows]


def _cell(text: str, guard: str) -> str:
    text = guard + text if text.lstrip().startswith(RUN_BY_SPREADSHEETS) else text
    return '"' + text.replace('"', '""') + '"'
