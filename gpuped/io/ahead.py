"""Run an iterator in a thread of its own, a bounded number of items ahead of its reader."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Generic, Self, TypeVar

Item = TypeVar("Item")

PATIENCE = 5.0  # seconds that closing waits for the thread, which a stalled stream may hold


class Ahead(Generic[Item]):
    """Starts at once. An error reaches the reader after the items that came before it.

    >>> with Ahead(range(3), size=2) as numbers:
    ...     list(numbers)
    [0, 1, 2]
    """

    def __init__(self, items: Iterable[Item], size: int) -> None:
        self._ready: deque[Item] = deque()
        self._change = threading.Condition()
        self._error: BaseException | None = None
        self._over = False
        self._thread = threading.Thread(target=self._fill, args=(iter(items), size), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._ready or self._over)
                if not self._ready:
                    break
                item = self._ready.popleft()
                self._change.notify_all()
            yield item
        if self._error:
            raise self._error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.join()

    def join(self) -> None:
        """Wait for the thread to end."""
        self._thread.join(PATIENCE)

    def stop(self) -> None:
        """Ask the thread to end after the item that it is working on."""
        with self._change:
            self._over = True
            self._change.notify_all()

    def _fill(self, items: Iterator[Item], size: int) -> None:
        try:
            for item in items:
                with self._change:
                    self._ready.append(item)
                    self._change.notify_all()
                    self._change.wait_for(lambda: len(self._ready) < size or self._over)
                    if self._over:
                        break
            if isinstance(items, Generator):
                items.close()
        except BaseException as error:
            self._error = error
        self.stop()
