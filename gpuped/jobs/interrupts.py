"""Ctrl-C and SIGTERM, kept from landing in the middle of a write."""

import signal
import threading
from typing import Any, Self


class Interrupts:
    """While this is entered, both raise `KeyboardInterrupt`; but not between `hold` and `release`.

    A second signal is never held.
    """

    def __init__(self) -> None:
        self._before: dict[int, Any] = {}
        self._is_held = self._is_due = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._before[number] = signal.signal(number, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def hold(self) -> None:
        self._is_held = True

    def release(self) -> None:
        self._is_held = False
        if self._is_due:
            self._is_due = False
            raise KeyboardInterrupt

    def _interrupt(self, *_: object) -> None:
        if not self._is_held or self._is_due:
            raise KeyboardInterrupt
        self._is_due = True
