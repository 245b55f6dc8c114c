"""`counts.sqlite`: every camera's events and watched time, from which all results are drawn."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from gpuped.counting.clock import Clock, milliseconds
from gpuped.counting.history import History
from gpuped.errors import InputError
from gpuped.io.targets import exclusive

NAME = "counts.sqlite"
FILES = EVENTS, TOTALS, REPORT = "events.csv", "totals.csv", "report.html"
VERSION = 1
_SCHEMA = Path(__file__).with_name("store.sql")
_EVENTS = "SELECT events.id, name, time / 1000.0, person, place, event FROM events JOIN cameras"


class StoredEvent(NamedTuple):
    id: int  # rises, and is never used again
    camera: str
    time: float
    person: int
    place: str
    event: str


class Store:
    """Locks a folder and opens its counts. Threads may share it, and readers hold up no writer.

    A folder that 0.2.0 wrote is taken in whole. With `afresh`, whatever was there is dropped.
    """

    def __init__(self, folder: Path, afresh: bool = False) -> None:
        self.folder, self.path = folder, folder / NAME
        self._change = threading.Condition()
        if folder.exists() and not folder.is_dir():
            raise InputError(f"--output {folder} is not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack, self._naming_faults():
            stack.enter_context(exclusive(folder))
            for ending in ("", "-wal", "-shm") if afresh else ():
                Path(f"{self.path}{ending}").unlink(missing_ok=True)
            self._db = stack.enter_context(closing(self._connect()))
            self._db.execute("PRAGMA journal_mode = WAL")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise InputError(f"{self.path} is from a later version of gpuped")
            if not version:
                self._create(migrates=not afresh)
            self.id: str = self.get("id")
            self.end_open_visits()
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self, durably: bool = False) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. That outlasts a kill, and if done `durably` a power cut too."""
        with self._change, self._naming_faults():
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durably else 'NORMAL'}")
            with self._db:
                self._db.execute("BEGIN")
                yield self._db
            self._change.notify_all()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection of the caller's own, which sees the store as it is now."""
        with self._naming_faults(), closing(self._connect()) as db:
            db.execute("BEGIN")
            yield db

    def get(self, key: str, default: Any = None) -> Any:
        rows = self._select("SELECT value FROM settings WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def put(self, key: str, value: Any) -> None:
        """Keep a JSON value."""
        with self.transaction() as db:
            put(db, key, value)

    def cameras(self) -> list[str]:
        return [name for (name,) in self._select("SELECT name FROM cameras ORDER BY id")]

    def clock(self, camera: str) -> Clock:
        rows = self._select("SELECT zone FROM cameras WHERE name = ?", camera)
        return Clock(rows[0][0] if rows else None)

    def history(self, camera: str, start: float | None = None, end: float | None = None) -> History:
        """Return all that is known of a camera, or only from `start` and before `end`."""
        with self.reading() as db:
            bounds = (None if time is None else milliseconds(time) for time in (start, end))
            return History(db, camera, *bounds)

    def events_after(self, last_id: int, limit: int = 1000, wait: float = 0) -> list[StoredEvent]:
        """Return the next events in order of id. If there is none, `wait` seconds for one."""
        query = f"{_EVENTS} ON cameras.id = camera WHERE events.id > ? ORDER BY events.id LIMIT ?"
        with self._change:
            rows = self._change.wait_for(lambda: self._select(query, last_id, limit), wait)
        return list(map(StoredEvent._make, rows))

    def latest_events(self, limit: int, camera: str | None = None) -> list[StoredEvent]:
        """Return the newest first."""
        query = f"{_EVENTS} ON cameras.id = +camera WHERE name = coalesce(?, name)"
        with self.reading() as db:
            rows = db.execute(f"{query} ORDER BY events.id DESC LIMIT ?", (camera, limit))
            return list(map(StoredEvent._make, rows))

    def last_event_id(self) -> int:
        return self._select("SELECT coalesce(max(id), 0) FROM events")[0][0]

    def end_open_visits(self) -> None:
        """Whoever was in a zone when a run was cut short leaves it as of the run's last frame."""
        with self.transaction() as db:
            db.execute(
                "INSERT INTO events (camera, stretch, time, person, place, event, is_provisional) "
                "SELECT camera, stretch, end, value, place, 'leave', 1 FROM spans "
                "WHERE is_open AND kind = 'visit' ORDER BY end, id"
            )
            db.execute("UPDATE spans SET is_open = 0, is_provisional = 1 WHERE is_open")

    def _create(self, migrates: bool) -> None:
        from gpuped.counting import migration

        with self.transaction(durably=True) as db:
            for statement in _SCHEMA.read_text("utf-8").split(";\n"):
                db.execute(statement)
            put(db, "id", secrets.token_hex(8))
            if migrates and migration.has_old_counts(self.folder):
                migration.take_in(self.folder, db)
            db.execute(f"PRAGMA user_version = {VERSION}")
        migration.drop_old_files(self.folder)

    def _select(self, query: str, *values: Any) -> list[Any]:
        with self._change, self._naming_faults():
            return self._db.execute(query, values).fetchall()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # such as a full disk
            raise OSError(f"{self.path}: {error}") from None
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise InputError(f"{self.path} is damaged: {error}") from None


def put(db: sqlite3.Connection, key: str, value: Any) -> None:
    db.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value)))


def insert(db: sqlite3.Connection, table: str, **values: Any) -> int:
    """Add a row, or replace the one with this `id`. Return its id."""
    marks = ", ".join("?" * len(values))
    query = f"REPLACE INTO {table} ({', '.join(values)}) VALUES ({marks})"
    return db.execute(query, tuple(values.values())).lastrowid or 0


def storable(name: str) -> str:
    """SQLite holds only valid text, and a file's name may be any bytes."""
    return name.encode(errors="backslashreplace").decode()
