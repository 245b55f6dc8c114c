"""Ctrl-C and SIGTERM, kept from landing in the middle of a write."""

import os
import select
import signal
import sys
import threading
from typing import Any, Self

STDOUT_PATIENCE = 2.0  # seconds that a job which is told to stop waits for its reader


class Interrupts:
    """While this is entered, both raise `KeyboardInterrupt`; but not between `hold` and `release`.

    A second signal is never held.
    """

    def __init__(self) -> None:
        self._before: dict[int, Any] = {}
        self._is_held = self._is_due = False
        self._has_ended = threading.Event()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._before[number] = signal.signal(number, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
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
        if sys.platform != "win32":
            threading.Thread(target=self._unblock_stdout, daemon=True).start()
        if not self._is_held or self._is_due:
            raise KeyboardInterrupt
        self._is_due = True

    def _unblock_stdout(self) -> None:
        """Send what a reader will not take to nowhere, so that the job can end."""
        while not self._has_ended.wait(STDOUT_PATIENCE):
            if not select.select([], [1], [], 0)[1]:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                os.kill(os.getpid(), signal.SIGTERM)  # which makes the write return
                return
