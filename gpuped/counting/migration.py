"""Take a folder of counts that 0.2.0 wrote into a new store.

That version had only the CSV files and a hidden journal, in which each source was a camera of its
own. Its three files are kept in a folder, as the report's heat map is nowhere else.
"""

import csv
import hashlib
import json
import math
import os
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuped.counting.catalogue import DONE, WAITING
from gpuped.counting.clock import machine_zone, milliseconds, read_zone, zone_of
from gpuped.counting.counter import KINDS
from gpuped.counting.history import History
from gpuped.counting.places import WHOLE_FRAME, read_places
from gpuped.counting.spans import CARRIED, VISIT, WATCHED
from gpuped.counting.store import EVENTS, FILES, TOTALS, insert, put
from gpuped.counting.tables import PLACE_GUARD, RUN_BY_SPREADSHEETS, SOURCE_GUARD
from gpuped.errors import InputError
from gpuped.io.journal import NAME, Journal
from gpuped.io.probing import Facts, probe_video

KEPT = "0.2.0"  # the folder for the old files
PIECES = ".gpuped-report"

Row = dict[str, str]


class _Event(NamedTuple):
    time: int
    person: int
    place: str
    event: str


def has_old_counts(folder: Path) -> bool:
    return (folder / TOTALS).exists() or (folder / EVENTS).exists()


def take_in(folder: Path, db: sqlite3.Connection) -> None:
    """Raises `InputError` if its files are not as 0.2.0 left them."""
    try:
        journal = Journal(folder, in_folder=True).read() if (folder / NAME).exists() else {}
        journal["by name"] = defaultdict(list)
        for key in journal.get("sources", ()):
            journal["by name"][Path(key).name].append(key)
        totals, events = _rows(folder / TOTALS), _rows(folder / EVENTS)
        for source in totals | events:
            _take_source(
                folder, db, source, totals.get(source, []), events.get(source, []), journal
            )
        state = journal.get("follower") or {"tracking": {"issued": 0}}
        (highest,) = db.execute("SELECT coalesce(max(person), 0) FROM events").fetchone()
        put(db, "issued", max(state["tracking"]["issued"], highest))
        if journal.get("options", {}).get("live"):  # whose events.csv goes on as it is
            put(db, EVENTS, db.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise InputError(
            f"cannot add to {folder}: its counts are not as gpuped 0.2.0 left them ({error})"
        ) from None
    (folder / KEPT).mkdir(exist_ok=True)
    for name in FILES:
        if (folder / name).exists():
            shutil.copy2(folder / name, folder / KEPT / name)


def drop_old_files(folder: Path) -> None:
    """Remove what 0.2.0 needed to go on, once the store stands in for it."""
    if (folder / PIECES).is_dir():
        shutil.rmtree(folder / PIECES)
        (folder / NAME).unlink(missing_ok=True)


def _rows(path: Path) -> dict[str, list[Row]]:
    """Return a file's rows by source. A kill may have torn the last."""
    rows = defaultdict(list)
    text = path.read_bytes().decode("utf-8-sig", "backslashreplace") if path.exists() else ""
    for row in csv.DictReader(text[: text.rfind("\n") + 1].splitlines(keepends=True)):
        row["place"] = _unguarded(row["place"], PLACE_GUARD)
        rows[_unguarded(row["source"], SOURCE_GUARD)].append(row)
    return rows


def _unguarded(text: str, guard: str) -> str:
    bare = text.removeprefix(guard)
    return bare if bare.lstrip().startswith(RUN_BY_SPREADSHEETS) else text


def _take_source(
    folder: Path,
    db: sqlite3.Connection,
    source: str,
    totals: list[Row],
    rows: list[Row],
    journal: dict[str, Any],
) -> None:
    texts = [row["start"] for row in totals] or [row["time"] for row in rows]
    zone = _zone(texts[0], texts[-1])
    events = [
        _Event(_time(row["time"], zone), int(row["person"]), row["place"], row["event"])
        for row in rows
    ]
    if unknown := {event.event for event in events} - {*KINDS}:
        raise ValueError(f"no event is called {unknown.pop()!r}")
    key, entry = _entry(source, journal)
    options, clip = journal.get("options", {}), _open_clip(source, journal)
    watched = _watched(totals, events, zone, clip)
    places = _places(totals, events, options)
    picture = folder / PIECES / f"{hashlib.sha256(os.fsencode(key or source)).hexdigest()[:16]}.jpg"
    jpeg = picture.read_bytes() if picture.exists() else None
    facts = _facts(folder / key, entry, options) if key and entry else Facts()
    height, width = (clip and clip["size"]) or (facts.size if facts.frames else (None, None))
    camera = insert(
        db,
        "cameras",
        name=source,
        zone=zone,
        places=json.dumps(places),
        picture=jpeg,
        height=height,
        width=width,
        given=_given(options),
    )
    start, end = (watched[0][0], watched[-1][1]) if watched else (_time(texts[0], zone),) * 2
    if options.get("live") and totals:
        start, end = (
            min(start, _time(totals[0]["start"], zone)),
            max(end, _time(totals[-1]["start"], zone) + 1),
        )
    own = {
        "camera": camera,
        "stretch": insert(db, "stretches", camera=camera, start=start, end=end),
    }
    for event in events:
        insert(db, "events", **own, **event._asdict())
    for place in places:
        for since, until in watched:
            insert(db, "spans", **own, kind=WATCHED, place=place, start=since, end=until)
    for place, person, since, left in _visits(events):
        until = max(end, since) if left is None else left
        when = {"start": since, "end": until, "is_open": left is None}
        insert(db, "spans", **own, kind=VISIT, place=place, value=person, **when)
    _carry_totals(db, own, source, totals, zone)
    if entry or not options:
        _, size, modified = entry["facts"] or ("", 0, 0) if entry else _status(source)
        key = key or os.path.relpath(source, folder)
        is_done = not entry or entry["is_finished"]
        insert(
            db,
            "files",
            camera=camera,
            path=key,
            size=size,
            modified=modified,
            key=key,
            family="",
            stated=start / 1000 if zone else None,
            precision=0,
            start=start / 1000,
            length=facts.length or (end - start) / 1000,
            end_stamp=0,
            head=facts.head,
            frames=facts.frames,
            digest=facts.digest,
            status=DONE if is_done else WAITING,
            problem=entry and entry["problem"],
        )


def _carry_totals(
    db: sqlite3.Connection, own: dict[str, int], source: str, totals: list[Row], zone: str | None
) -> None:
    """Keep the figures of intervals whose events are missing, as `events.csv` may be rotated."""
    history = History(db, source)
    first_event = history.events[0, 0] if len(history.events) else math.inf
    for place in history.places:
        rows = [row for row in totals if row["place"] == place]
        bounds = [(_time(row["start"], zone), _time(row["end"], zone)) for row in rows]
        if len(edges := np.unique(bounds)) < 2:
            continue
        have = history.totals(place, edges)
        for row, (start, _) in zip(rows, bounds, strict=True):
            index = np.searchsorted(edges, start)
            inward, outward = int(row["in"] or 0), int(row["out"] or 0)
            if start >= first_event and (inward, outward) <= (
                have.inward[index],
                have.outward[index],
            ):
                continue
            occupied = float(row["mean_occupancy"] or 0) * milliseconds(float(row["watched"]))
            dwell = outward * milliseconds(float(row["mean_dwell"] or 0))
            figures = inward, outward, occupied, int(row["peak_occupancy"] or 0), dwell
            for kind, figure in zip(CARRIED, figures, strict=True):
                known = getattr(have, kind)[index]
                if figure > known + 0.0005 * have.watched[index] * (kind == "occupied"):
                    value = round(figure if kind == "peak" else figure - known)
                    insert(
                        db,
                        "spans",
                        **own,
                        kind=kind,
                        place=place,
                        start=start,
                        end=start,
                        value=value,
                    )


def _zone(first: str, last: str) -> str | None:
    """Times with no offset were this machine's, and so were a live count's."""
    if "T" not in first:
        return None
    return zone_of(datetime.fromisoformat(last), machine_zone())


def _time(text: str, zone: str | None) -> int:
    if not zone:
        return milliseconds(float(text))
    moment = datetime.fromisoformat(text)
    return milliseconds(moment.replace(tzinfo=moment.tzinfo or read_zone(zone)).timestamp())


def _entry(source: str, journal: dict[str, Any]) -> tuple[str | None, dict[str, Any] | None]:
    """Return a recording's path from the folder, and what the journal has of it."""
    tail = [part for part in Path(source).parts if part not in ("..", os.sep)]

    def shared(key: str) -> int:
        return sum(a == b for a, b in zip(Path(key).parts[::-1], tail[::-1], strict=False))

    key = max(journal["by name"][Path(source).name], key=shared, default=None)
    return key, key and journal["sources"][key]


def _status(source: str) -> tuple[str, int, int]:
    with suppress(OSError):
        return source, Path(source).stat().st_size, Path(source).stat().st_mtime_ns
    return source, 0, 0


def _open_clip(source: str, journal: dict[str, Any]) -> dict[str, Any] | None:
    clips = (journal.get("follower") or {}).get("clips", {}).values()
    return next((state for _, name, _, state in clips if name == source), None)


def _facts(path: Path, entry: dict[str, Any], options: dict[str, Any]) -> Facts:
    """Take the fingerprint of a recording that is still as it was counted."""
    with suppress(OSError, InputError):
        if entry["is_video"] and entry["facts"][1:] == list(_status(str(path))[1:]):
            return probe_video(str(path), options.get("frame_rate"), {})
    return Facts()


def _watched(
    totals: list[Row], events: Sequence[_Event], zone: str | None, clip: dict[str, Any] | None
) -> list[tuple[int, int]]:
    """Return the time that was watched. The totals say only how much of each interval was.

    That part is put beside a neighbour that was watched too, or else round the interval's events.
    """
    intervals = sorted(
        {
            (
                _time(row["start"], zone),
                _time(row["end"], zone),
                milliseconds(float(row["watched"])),
            )
            for row in totals
        }
    )
    times = sorted(event.time for event in events)
    spans: list[tuple[int, int]] = []
    for place, (start, end, length) in enumerate(intervals):
        goes_on = bool(spans) and spans[-1][1] == start
        leads_on = (
            place + 1 < len(intervals)
            and intervals[place + 1][0] == end
            and intervals[place + 1][2]
        )
        if zone and length < end - start and not goes_on:
            first = next((time for time in times if start <= time < end), start)
            start = end - length if leads_on else min(first, end - length)
        if length:
            spans += [(spans.pop()[0] if goes_on else start, start + length)]
    # After a kill, the interval that was open has events and no row.
    settled = intervals[-1][1] if intervals else times[0] if zone else 0
    if clip and times and times[-1] >= settled:
        spans.append((settled, times[-1] + 1))
    return spans


def _visits(events: Sequence[_Event]) -> Iterator[tuple[str, int, int, int | None]]:
    entered = {}
    for time, person, place, kind in events:
        if kind == "enter":
            entered[place, person] = time
        elif kind == "leave":
            yield place, person, entered.pop((place, person), time), time
    yield from ((*key, time, None) for key, time in entered.items())


def _places(totals: list[Row], events: Sequence[_Event], options: dict[str, Any]) -> dict[str, Any]:
    zones = {row["place"] for row in totals if row["mean_occupancy"]} | {WHOLE_FRAME}
    zones |= {event.place for event in events if event.event in ("enter", "leave")}
    names = [*(row["place"] for row in totals), *(event.place for event in events)]
    places: dict[str, Any] = {name: [name in zones, None] for name in names}
    given = read_places(options.get("line"), options.get("zone"))
    return places | {place.name: [place.is_zone, place.points] for place in given}


def _given(options: dict[str, Any]) -> str | None:
    from gpuped.counting.cameras import spelled

    return spelled(read_places(options["line"], options["zone"])) if options else None
