"""Draw `events.csv`, `totals.csv` and `report.html` from the store."""

import logging
import threading
import time
from pathlib import Path

from gpuped.atomic import atomic_path
from gpuped.counting.counter import KINDS
from gpuped.counting.history import History
from gpuped.counting.report import page
from gpuped.counting.store import EVENTS, REPORT, TOTALS, Store
from gpuped.counting.tables import EVENTS_HEADER, event_line, events_csv, totals_csv
from gpuped.io.ahead import start_thread
from gpuped.jobs.camera import Sink, Update
from gpuped.jobs.results import drop_torn_line

REFRESH = 20.0  # seconds between two drawings, at least
REST = 50  # times as long as a drawing took, before the next
_WRITTEN = "events.csv"  # the key of the last event that a live count has added to that file


class Exports(Sink):
    """Keeps the three files fresh in a thread of its own, and draws them once more at the end.

    For `live` cameras `events.csv` only grows, so that it can be followed and rotated.

    Attributes
    ----------
    histories : list of History
        Every camera's, as they were last drawn.
    """

    def __init__(self, store: Store, every: float, live: bool = False) -> None:
        self._store, self._every, self._live = store, every, live
        self.histories: list[History] = []
        self._is_closed, self._has_events = threading.Event(), threading.Event()
        self._threads = [start_thread(self._refresh)]
        if live:
            if store.get(_WRITTEN) is None:
                _write(store.folder / EVENTS, events_csv(map(store.history, store.cameras())))
                store.put(_WRITTEN, store.last_event_id())
            elif (store.folder / EVENTS).exists():
                drop_torn_line(store.folder / EVENTS)
            self._add_events()
            self._threads.append(start_thread(self._follow_events))

    def write(self, update: Update) -> None:
        if update.events:
            self._has_events.set()

    def close(self) -> None:
        self._is_closed.set()
        self._has_events.set()
        for thread in self._threads:
            thread.join()
        if self._live:
            self._add_events()
        self._draw()

    def _draw(self) -> None:
        store = self._store
        self.histories = histories = list(map(store.history, store.cameras()))
        if not self._live:
            store.put(_WRITTEN, None)
            _write(store.folder / EVENTS, events_csv(histories))
        _write(store.folder / TOTALS, totals_csv(histories, self._every))
        _write(
            store.folder / REPORT,
            page(histories, self._every, store.get("unreadable", {}).values()),
        )

    def _refresh(self) -> None:
        pause = REFRESH
        while not self._is_closed.wait(pause):
            began = time.monotonic()
            try:
                self._draw()
            except OSError as error:  # the counts are safe, and a spreadsheet may have the file
                logging.getLogger("gpuped").warning(error)
            pause = max(REFRESH, REST * (time.monotonic() - began))

    def _follow_events(self) -> None:
        while self._has_events.wait() and not self._is_closed.is_set():
            self._has_events.clear()
            try:
                self._add_events()
            except OSError as error:
                logging.getLogger("gpuped").warning(error)

    def _add_events(self) -> None:
        store = self._store
        with (store.folder / EVENTS).open("a", encoding="utf-8", newline="") as file:
            if not file.tell():
                file.write(EVENTS_HEADER)
            while events := store.events_after(store.get(_WRITTEN)):
                wanted = (event for event in events if event.event in KINDS)
                file.writelines(event_line(event, store.clock(event.camera)) for event in wanted)
                file.flush()
                store.put(_WRITTEN, events[-1].id)


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))
