"""The hidden file beside a job's output, which says how it was made and how far it has come.

Each line is a JSON object of changes to those before it, so saving does not slow down as a job
grows, and a line that a kill cut short is simply not there.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuped.atomic import atomic_path

NAME = ".gpuped-resume"
_TABLES = ("sources", "own")  # a line changes only the keys that it names; null removes one
_SPARE_BYTES = 1 << 20  # of outdated lines, beyond the size of what still holds


class Journal:
    def __init__(self, output: Path, in_folder: bool) -> None:
        self.path = output / NAME if in_folder else output.parent / f".{output.name}{NAME}"
        self.state: dict[str, Any] = {table: {} for table in _TABLES}
        self._room = 0  # bytes that may be appended before the file is written afresh

    def read(self) -> dict[str, Any]:
        """Raises `ValueError` if the file is damaged."""
        try:
            for line in self.path.read_bytes().split(b"\n")[:-1]:
                self._apply(json.loads(line))
        except (AttributeError, TypeError, RecursionError) as error:
            raise ValueError(error) from None
        if "follower" in self.state and self.state["options"]["command"] != "Counting":
            self._upgrade()
        return self.state

    def write(self, changes: dict[str, Any], durably: bool = True) -> None:
        """Save some changes: so that they outlast a kill, and if `durably` a power cut too."""
        self._apply(changes)
        line = json.dumps(changes) + "\n"
        self._room -= len(line)
        if self._room < 0:
            with atomic_path(self.path) as draft:
                size = draft.write_text(json.dumps(self.state) + "\n")
            self._room = size + _SPARE_BYTES
            return
        room, self._room = self._room, 0  # nothing may follow a line that a full disk cut short
        with self.path.open("ab") as file:
            file.write(line.encode())
            if durably:
                file.flush()
                os.fsync(file.fileno())
        self._room = room

    def _upgrade(self) -> None:
        """Bring 0.2.0's up to date. A file that it was in the middle of tracking starts again."""
        tracking = self.state.pop("follower")
        self.state["options"].pop("images", None)
        self.state["tracking"] = tracking and {"issued": tracking["issued"]}
        for entry in self.state["sources"].values():
            if tracking and not entry["is_finished"]:
                entry["facts"] = []

    def _apply(self, changes: dict[str, Any]) -> None:
        for name, change in changes.items():
            if name not in _TABLES:
                self.state[name] = change
                continue
            for key, value in change.items():
                if value is None:
                    self.state[name].pop(key, None)
                else:
                    self.state[name][key] = value


def recorded_options(results: Path) -> dict[str, Any] | None:
    """Return the options, such as `fps`, of the job that wrote a file or folder, if it tells."""
    with suppress(OSError, ValueError, LookupError):
        return dict(Journal(results, results.is_dir()).read()["options"])
    with suppress(OSError, ValueError, LookupError):  # a video's file, in a job's folder
        state = Journal(results.parent, in_folder=True).read()
        return dict(state["options"]) if results.name in state["own"] else None
    return None
