"""Run iterators in other threads, a bounded way ahead of their reader."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

Item = TypeVar("Item")
Task = TypeVar("Task")

PATIENCE = 5.0  # seconds to wait for a thread to end, as a stalled stream may hold it


class Pipe(Generic[Item]):
    """Threads fill it and one reads it. An error arrives after the items before it.

    It holds about `size` items, or items that together `weigh` that much.
    """

    def __init__(
        self, size: int, weigh: Callable[[Item], int] = lambda _: 1, fillers: int = 1
    ) -> None:
        self._room, self._weigh, self._fillers = size, weigh, fillers
        self._ready: deque[Item] = deque()
        self._change = threading.Condition()
        self._errors: list[BaseException] = []
        self._over = False

    def __iter__(self) -> Iterator[Item]:
        for (item,) in self.groups(1):
            yield item

    def groups(self, most: int) -> Iterator[list[Item]]:
        """Yield whatever is ready, up to `most` items, as soon as there is any."""
        while True:
            with self._change:
                self._change.wait_for(lambda: self._ready or self._over)
                group = [self._ready.popleft() for _ in range(min(most, len(self._ready)))]
                self._room += sum(map(self._weigh, group))
                self._change.notify_all()
            if not group:
                break
            yield group
        if self._errors:
            del self._errors[1:]
            raise self._errors.pop()  # kept, it would form a cycle that holds a decoder's memory

    def fill(self, items: Iterator[Item]) -> None:
        """Pass on the items, until they end or the pipe is stopped."""
        try:
            for item in () if self._over else items:
                with self._change:
                    self._ready.append(item)
                    self._room -= self._weigh(item)
                    self._change.notify_all()
                    self._change.wait_for(lambda: self._room > 0 or self._over)
                    if self._over:
                        break
            if isinstance(items, Generator):
                items.close()
        except BaseException as error:
            self._errors.append(error)
        with self._change:
            self._fillers -= 1
            if self._errors or not self._fillers:
                self.stop()

    def stop(self) -> None:
        """Make `fill` end after the item that it is working on."""
        with self._change:
            self._over = True
            self._change.notify_all()


class Ahead(Pipe[Item]):
    """A pipe with a thread for each iterable, which starts at once. Their items come mixed.

    Leaving it waits for those threads: for `patience` seconds, or given None until they end.

    >>> with Ahead(range(3), size=2) as numbers:
    ...     list(numbers)
    [0, 1, 2]
    """

    def __init__(
        self, *iterables: Iterable[Item], size: int, patience: float | None = PATIENCE
    ) -> None:
        super().__init__(size, fillers=len(iterables))
        self._threads = [start_thread(self.fill, iter(items)) for items in iterables]
        self._patience = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        join_threads(self._threads, self._patience)


def in_workers(
    workers: Sequence[Callable[[Task], Iterator[Item]]],
    tasks: Iterable[Task],
    tasks_ahead: int,
    new_pipe: Callable[[], Pipe[Item]],
) -> Generator[Item, None, None]:
    """Yield every task's items in order, while each worker runs a task in a thread of its own.

    Up to `tasks_ahead` tasks may wait to be read, each with its items in a `new_pipe`.
    """
    # Workers take tasks in order, so the one being read never waits for a later one.
    waiting: SimpleQueue[tuple[Task, Pipe[Item]] | None] = SimpleQueue()
    unread: deque[Pipe[Item]] = deque()

    def serve(run: Callable[[Task], Iterator[Item]]) -> None:
        for task, pipe in iter(waiting.get, None):
            pipe.fill(run(task))

    def submit() -> Iterator[Pipe[Item]]:
        for task in tasks:
            unread.append(pipe := new_pipe())
            waiting.put((task, pipe))
            yield pipe

    threads = [start_thread(serve, run) for run in workers]
    try:
        with Ahead(submit(), size=tasks_ahead) as submitted:
            for pipe in submitted:
                yield from pipe
                unread.popleft()
    finally:
        for pipe in unread.copy():
            pipe.stop()
        for _ in threads:
            waiting.put(None)
        join_threads(threads, PATIENCE)


def start_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    """Start a thread that will not keep the program from ending."""
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def join_threads(threads: Iterable[threading.Thread], patience: float | None) -> None:
    """Wait for some threads, for no more than `patience` seconds in all."""
    began = time.monotonic()
    for thread in threads:
        thread.join(patience and max(began + patience - time.monotonic(), 0))
