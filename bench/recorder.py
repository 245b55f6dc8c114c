"""Measure counting over a recorder's files: cut up, a month of them, and live against the file.

    python -m bench.recorder DATA [pieces] [month] [live] [--model M] [--docs docs/counting.md]

DATA holds pets2009/ and indoor/. Times are of the whole command, in a new process.
"""

import argparse
import csv
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import gpuped
from bench.report import Row, markdown, update_docs
from gpuped.counting.cameras import CountingCamera, Storing
from gpuped.counting.places import read_places
from gpuped.counting.spans import PRESENCE, VISIT, WATCHED
from gpuped.counting.store import Store, insert
from gpuped.defaults import DEFAULT_MODEL
from gpuped.io.ahead import start_thread
from gpuped.io.video import read_frames
from gpuped.jobs.camera import Options, Sink, Update
from gpuped.jobs.driver import Driver

PLACES = "--line", "door=384,0,384,576", "--zone", "queue=500,190,700,230,680,360,470,320"
START = datetime(2026, 5, 1, tzinfo=UTC)
RATE, PIECE_FRAMES = 10, 10
MONTH_FILES, FILE_SECONDS = 8640, 300
DAILY_PEOPLE = 1000  # each of whom comes in, visits the zone, and goes out
TURNS = 3


def encode(frames: Iterable[np.ndarray], path: Path, key_frame_every: int) -> None:
    """Write H.264 as a camera does: no B-frames, and a key frame every so many."""
    import av

    settings = f"keyint={key_frame_every}:scenecut=0:bframes=0"
    with av.open(str(path), "w") as file:
        stream: Any = file.add_stream(
            "libx264", RATE, {"preset": "veryfast", "x264-params": settings}
        )
        for number, pixels in enumerate(frames):
            if not number:
                stream.height, stream.width = pixels.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode(None))


def cut(video: Path, firsts: Iterable[int], paths: Iterable[Path]) -> None:
    """Copy a video into files that begin at these key frames, each timed from 0."""
    import av

    starts = dict(zip(firsts, paths, strict=False))
    with av.open(str(video)) as whole:
        packets = [packet for packet in whole.demux() if packet.size]
        for first, end in zip(starts, [*starts, len(packets)][1:], strict=True):
            starts[first].parent.mkdir(parents=True, exist_ok=True)
            with av.open(f"file:{starts[first]}", "w") as piece:
                stream = piece.add_stream_from_template(whole.streams.video[0])
                origin = packets[first].pts or 0
                for packet in packets[first:end]:
                    packet.pts, packet.dts = (packet.pts or 0) - origin, (packet.dts or 0) - origin
                    packet.stream = stream
                    piece.mux(packet)


def named(folder: Path, seconds: float) -> Path:
    return folder / f"{START + timedelta(seconds=seconds):%Y%m%d_%H%M%S}.mp4"


def count(model: str, *arguments: object) -> np.ndarray:
    """Run the command, and return how many seconds it took: on the clock, and of CPU."""
    line = [sys.executable, "-m", "gpuped", "count", "-m", model, *PLACES, *map(str, arguments)]
    began = _clocks()
    subprocess.run([*line, "--timezone", "UTC"], check=True, capture_output=True)
    return _clocks() - began


def _clocks() -> np.ndarray:
    times = os.times()
    return np.array([time.perf_counter(), times.children_user + times.children_system])


def _said(seconds: np.ndarray) -> str:
    return f"{seconds[0]:.2f} s ({seconds[1]:.2f} s of CPU)"


def table(path: Path) -> list[list[str]]:
    """Return a CSV file's rows without their source."""
    with path.open(newline="") as file:
        return [row[1:] for row in csv.reader(file)]


def pets(data: Path) -> Iterator[np.ndarray]:
    return (frame.pixels for frame in read_frames(data / "pets2009/vtest.avi"))


def pieces(data: Path, model: str, work: Path) -> Iterator[Row]:
    (whole := named(work / "whole", 0)).parent.mkdir()
    encode(pets(data), whole, PIECE_FRAMES)
    firsts = range(0, 795, PIECE_FRAMES)
    cut(whole, firsts, (named(work / "cut", first / RATE) for first in firsts))
    seconds: dict[str, list[np.ndarray]] = {"whole": [], "cut": []}
    for _ in range(TURNS + 1):  # the first fills the caches
        for name, times in seconds.items():
            times.append(count(model, work / name, "-o", work / f"{name}-out", "--overwrite"))
    one, many = (np.median(times[1:], axis=0) for times in seconds.values())
    results = [
        [table(work / f"{name}-out" / file) for file in ("events.csv", "totals.csv")]
        for name in seconds
    ]
    verdict = "the same" if results[0] == results[1] else "DIFFERENT"
    what = f"PETS in {len(firsts)} files against one"
    yield {"What": f"{what}: its {len(results[0][0]) - 1} events, and totals", "Result": verdict}
    yield {
        "What": "Its time",
        "Result": f"{_said(many)} against {_said(one)}",
    }


def month(data: Path, model: str, work: Path) -> Iterator[Row]:
    """One real file is counted. The rest of the month is written straight into the store."""
    folder, output = work / "month", work / "month-out"
    folder.mkdir()
    encode(islice(pets(data), 100), first := named(folder, 0), PIECE_FRAMES)
    count(model, folder, "-o", output)
    with Store(output) as store, store.transaction() as db:
        _fill_month(db, folder, first)
    times = []
    for turn in range(TURNS):
        frames = islice(pets(data), 100 * (turn + 1), 100 * (turn + 2))
        encode(frames, named(folder, MONTH_FILES * FILE_SECONDS + 10 * turn), PIECE_FRAMES)
        times.append(count(model, folder, "-o", output, "--resume"))
    events = len(table(output / "events.csv")) - 1
    what = f"Adding 10 s of video to a month of {MONTH_FILES:,} files and {events:,} events"
    yield {"What": what, "Result": _said(np.median(times, axis=0))}
    megabytes = (output / "report.html").stat().st_size / 1e6
    yield {"What": "That month's report", "Result": f"{megabytes:.2f} MB"}


def _fill_month(db: Any, folder: Path, first: Path) -> None:
    cursor = db.execute("SELECT * FROM files")
    row = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
    for number in range(1, MONTH_FILES):
        os.link(first, path := named(folder, number * FILE_SECONDS))
        start = START.timestamp() + number * FILE_SECONDS
        own = {"id": None, "path": f"../{folder.name}/{path.name}", "head": number}
        insert(db, "files", **row | own | {"stated": start, "start": start, "length": FILE_SECONDS})
    start, end = (1000 * round(START.timestamp() + n * FILE_SECONDS) for n in (1, MONTH_FILES))
    where = {"camera": 1, "stretch": insert(db, "stretches", camera=1, start=start, end=end)}
    for place in ("door", "queue"):
        insert(db, "spans", **where, kind=WATCHED, place=place, start=start, end=end)
    random, days = np.random.default_rng(0), MONTH_FILES * FILE_SECONDS // 86_400
    hours = 24 * random.integers(days, size=days * DAILY_PEOPLE) + random.uniform(
        8, 20, days * DAILY_PEOPLE
    )
    for person, came in enumerate((start + np.sort(hours) * 3_600_000).astype(int).tolist(), 1000):
        queued = came + int(random.integers(60_000, 900_000))
        served = queued + int(random.integers(5000, 120_000))
        moments = [(came, "door", "in"), (queued, "queue", "enter"), (served, "queue", "leave")]
        for moment, place, event in [*moments, (served + 5000, "door", "out")]:
            insert(db, "events", **where, time=moment, person=person, place=place, event=event)
        insert(
            db, "spans", **where, kind=VISIT, place="queue", start=queued, end=served, value=person
        )
        insert(db, "spans", **where, kind=PRESENCE, place="", start=came, end=came + 4000, value=1)


def live(data: Path, model: str, work: Path) -> Iterator[Row]:
    """Play files once at their own pace. The narrow strip of PETS is passed in a second or two."""
    encode(
        (np.ascontiguousarray(pixels[:, 304:464]) for pixels in pets(data)), work / "strip.mp4", 10
    )
    clips = {
        "PETS": (data / "pets2009/vtest.avi", [(x, 0, x, 576) for x in (250, 384, 550)]),
        "a strip of PETS 160 px wide": (work / "strip.mp4", [(80, 0, 80, 576)]),
        "one-by-one": (data / "indoor/one-by-one.mp4", [(x, 0, x, 432) for x in (200, 600, 700)]),
    }
    detector = gpuped.load(model)
    for name, (video, lines) in clips.items():
        recorded = len(gpuped.count(video, detector, lines=lines).events)
        with Store(work / name) as store:
            places = read_places(lines)
            camera = CountingCamera.live(store, name, str(video), detector, places, Options())
            driver = Driver([camera], [Storing(store), lap := _Lap()])
            thread = start_thread(driver.run)
            while not lap.is_over:
                time.sleep(0.05)
            driver.stop()
            thread.join()
        result = f"{lap.events} against {recorded}, with {camera.status.dropped} frames dropped"
        yield {"What": f"Crossings live against the file's: {name}", "Result": result}


class _Lap(Sink):
    """Counts the events until a file has played once."""

    events, is_over = 0, False

    def write(self, update: Update) -> None:
        if not self.is_over:
            self.events, self.is_over = self.events + len(update.events), update.is_break


def main() -> None:
    parts = {"pieces": pieces, "month": month, "live": live}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--docs", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        rows = [
            row
            for name in options.parts or parts
            for row in parts[name](options.data, options.model, Path(work))
        ]
    print(markdown(rows))
    if options.docs:
        update_docs(options.docs, {"recorder": rows})


if __name__ == "__main__":
    main()
