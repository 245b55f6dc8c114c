"""Events on their way to another system: at least once each, and in order.

The store is the queue. An output remembers there the last event that its receiver has confirmed,
so whatever happens to either side, it goes on from that one.
"""

import logging
import threading
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from gpuped.counting.store import Store, StoredEvent

BATCH = 100  # events held in memory
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between attempts, which double
TIMEOUT = 10.0  # seconds for a receiver to answer
IDLE = 0.25  # seconds to wait for an event, before looking at anything else

_log = logging.getLogger("gpuped")


class Undelivered(Exception):
    """The receiver is down or has refused. The message holds no secret."""


def event_json(store: Store, event: StoredEvent) -> dict[str, Any]:
    """Return an event as MQTT, the webhook and the page get it."""
    moment = datetime.fromtimestamp(event.time, store.clock(event.camera).tzinfo)
    return {
        "id": f"{store.id}-{event.id}",
        "time": moment.isoformat(timespec="milliseconds"),
        "camera": event.camera,
        "place": event.place,
        "event": event.event,
        "person": event.person,
    }


class Output:
    """`run` takes a thread of its own. A new output starts with the next event, not the first."""

    def __init__(self, name: str, store: Store) -> None:
        self.name, self._store = name, store
        self.problem: str | None = None
        self._key = f"delivered by {name}"
        self._delivered: int = store.get(self._key, store.last_event_id())
        store.put(self._key, self._delivered)

    @property
    def waiting(self) -> int:
        return self._store.last_event_id() - self._delivered

    def run(self, stop: threading.Event) -> None:
        """Deliver until `stop` is set, and then what is left, if the receiver is there."""
        delay = FIRST_RETRY
        while True:
            is_last = stop.is_set()
            try:
                events = self._store.events_after(self._delivered, BATCH, 0 if is_last else IDLE)
                self._send(events)
            except Undelivered as error:
                self._note(str(error))
                self._disconnect()
                if stop.wait(delay):
                    return
                delay = min(2 * delay, LAST_RETRY)
                continue
            self._note(None)
            delay = FIRST_RETRY
            if is_last and not events:
                return self._disconnect()

    def _send(self, events: Sequence[StoredEvent]) -> None:
        """Send these events, which may be none, and `_confirm` those that have arrived."""
        raise NotImplementedError

    def _disconnect(self) -> None:
        """Let go of the receiver, until the next `_send`."""

    def _confirm(self, event: StoredEvent) -> None:
        self._delivered = event.id
        self._store.put(self._key, event.id)

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            news = f"{problem}; events wait until it is back" if problem else "it is back"
            _log.warning(f"{self.name}: {news}")
        self.problem = problem
