"""Footage for the tests of a recorder's files. `NumberReader` sees one person, who walks about."""

import csv
from datetime import datetime, timedelta
from pathlib import Path

from tests.footage import NOBODY, picture, save_video

PLACES = "--line", "door=36,0,36,64", "--zone", "hall=20,10,60,10,60,62,20,62"
LINES, ZONES = {"door": (36, 0, 36, 64)}, {"hall": (20, 10, 60, 10, 60, 62, 20, 62)}
WALK = [*range(60), *[NOBODY] * 5, *range(56, 4, -2), *range(4, 58, 2), *range(58, 0, -1)]
RATE = 10
START = datetime(2026, 5, 4, 8, 29, 52)
LOSSLESS = {"qp": "0", "g": "20", "preset": "ultrafast"}  # so a frame is the same in any file


def save_walk(path, first=0, end=None):
    """Save some of the walk. Each frame has its own number in a corner."""
    frames = [picture(number) for number in WALK[first:end]]
    for number, pixels in enumerate(frames, first):
        pixels[-4:, :4] = number
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return str(save_video(path, frames, rate=RATE, options=LOSSLESS))


def time_of(frame):
    return START + timedelta(seconds=frame / RATE)


def save_piece(folder, first, end, spelling="%Y%m%d_%H%M%S.mp4"):
    return save_walk(Path(folder, time_of(first).strftime(spelling)), first, end)


def rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return [row[name] for row in rows(path)]


def figures(folder):
    """Return the events and the totals, without the names of cameras and with people renumbered."""
    people = {}
    events = [
        (row["time"], people.setdefault(row["person"], len(people)), row["place"], row["event"])
        for row in rows(Path(folder, "events.csv"))
    ]
    return events, [tuple(row.values())[1:] for row in rows(Path(folder, "totals.csv"))]
