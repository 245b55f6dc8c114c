"""Run an iterator in another thread, a bounded number of items ahead of its reader."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Generic, Self, TypeVar

Item = TypeVar("Item")

PATIENCE = 5.0  # seconds to wait for a thread to end, as a stalled stream may hold it


class Pipe(Generic[Item]):
    """One thread fills it and one reads it. An error arrives after the items before it."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._ready: deque[Item] = deque()
        self._change = threading.Condition()
        self._error: BaseException | None = None
        self._over = False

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

    def fill(self, items: Iterator[Item]) -> None:
        """Pass on the items, until they end or the pipe is stopped."""
        try:
            for item in () if self._over else items:
                with self._change:
                    self._ready.append(item)
                    self._change.notify_all()
                    self._change.wait_for(lambda: len(self._ready) < self._size or self._over)
                    if self._over:
                        break
            if isinstance(items, Generator):
                items.close()
        except BaseException as error:
            self._error = error
        self.stop()

    def stop(self) -> None:
        """Make `fill` end after the item that it is working on."""
        with self._change:
            self._over = True
            self._change.notify_all()


class Ahead(Pipe[Item]):
    """A pipe with a thread of its own, which starts at once.

    >>> with Ahead(range(3), size=2) as numbers:
    ...     list(numbers)
    [0, 1, 2]
    """

    def __init__(self, items: Iterable[Item], size: int) -> None:
        super().__init__(size)
        self._thread = threading.Thread(target=self.fill, args=(iter(items),), daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join(PATIENCE)
