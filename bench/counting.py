"""Measure tracking and counting against labels, beside ByteTrack; and time them.

    python -m bench.counting DATA [accuracy] [doors] [visits] [speed] [--model M] [--docs PAGE]

DATA holds pets2009/, adl-rundle-6/, indoor/ and overhead/. ByteTrack's columns, and a check of each
IDF1 against TrackEval's, need `pip install --no-deps trackers`.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import gpuped
from bench.report import Row, markdown, update_docs
from bench.tracks import Box, as_tracks, crossings, idf1, overlaps, read_labels, visits
from gpuped import Detections, Detector
from gpuped.counting.cameras import CountingCamera, Storing, Stretch
from gpuped.counting.clock import Clock
from gpuped.counting.crossings import MARGIN
from gpuped.counting.history import EventRow, History
from gpuped.counting.places import Place, read_places
from gpuped.counting.store import Store, insert
from gpuped.defaults import DEFAULT_MODEL
from gpuped.io.formats import Record
from gpuped.io.sources import Source, video_source
from gpuped.io.video import read_frames
from gpuped.jobs.camera import Camera, Item, Needs, Options
from gpuped.jobs.driver import Driver
from gpuped.tracking.appearance import APPEARANCE_BYTES, describe_yuv
from gpuped.tracking.matching import FAINTEST
from gpuped.tracking.tracker import RecordTracker

MIN_HEIGHT = 50
STRIP = 80  # pixels of PETS that stand for a door
# It is given the best of these on each row: the confidence that starts a track, and the least.
BYTETRACK_SETTINGS = [(start, least) for start in (0.5, 0.7, 0.9) for least in (0.1, 0.4)]


@dataclass(frozen=True)
class Clip:
    name: str
    video: str
    lines: Sequence[Box]
    zones: Sequence[Box] = ()
    stride: int = 1  # one frame in so many is taken
    first: int = 0  # frames before this one are tracked, but IDF1 leaves them out


PETS = Clip(
    "PETS",
    "pets2009/vtest.avi",
    [*((x, 0, x, 576) for x in (150, 250, 384, 550, 650)), (0, 300, 768, 300)],
    [(300, 200, 600, 400), (450, 150, 768, 330), (0, 200, 400, 576)],
)
ADL = Clip(
    "adl-rundle-6", "adl-rundle-6/clip.mp4", [(x, 0, x, 540) for x in (200, 350, 480, 600, 750)]
)
INDOOR, OVERHEAD = "indoor/one-by-one.mp4", "overhead/office-door.mp4"
CLIPS = [
    PETS,
    replace(PETS, name="PETS, second half", lines=(), zones=(), first=398),
    replace(PETS, name="PETS at 3.3 frames/s", stride=3),
    ADL,
]


@cache
def detected(
    video: Path, detector: Detector, min_height: float | None = MIN_HEIGHT
) -> list[Record]:
    """Return every frame's boxes, the faint ones too, with their appearances."""
    least = min(FAINTEST * detector.model.calibration.threshold, 0.1)
    options = Options(min_height=min_height, threshold=least)
    camera = Camera("", [Item(video_source(str(video)))], [detector], options, Needs(True))
    return [record for update in Driver([camera]) for record in update.records]


def tracked(records: Sequence[Record], threshold: float, live: bool = False) -> list[Record]:
    tracker = RecordTracker(threshold, live)
    return [ready for record in records for ready in tracker.push(record)] + tracker.finish()


def as_saved(records: Sequence[Record], threshold: float) -> list[Record]:
    """Return what `detect` saves by default: no faint boxes, and no appearances."""
    return [
        record._replace(found=record.found[record.found.confidence >= threshold], appearance=None)
        for record in records
    ]


def byte_tracked(records: Sequence[Record], threshold: float, least: float) -> list[Record]:
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(
        frame_rate=1 / ((records[1].time or 0) - (records[0].time or 0)),
        track_activation_threshold=threshold,
        high_conf_det_threshold=threshold - 0.1,
    )
    results = []
    for record in records:
        found = record.found[record.found.confidence >= least].to_supervision()
        people: Any = tracker.update(found, timestamp=record.time)
        ids = people.tracker_id if len(people) else np.zeros(0, int)
        found = Detections(people.xyxy, np.ones(len(people)), tracker_id=ids + (ids >= 0))
        results.append(record._replace(found=found))
    return results


def checked_idf1(truth: np.ndarray, records: Sequence[Record], first: int) -> float:
    tracks = as_tracks((record.frame or 0, record.found) for record in records)
    frames = [record.frame or 0 for record in records if (record.frame or 0) >= first]
    truth, tracks = (rows[np.isin(rows[:, 0], frames)] for rows in (truth, tracks))
    score = idf1(truth, tracks)
    if find_spec("trackers"):
        from trackers.eval.identity import compute_identity_metrics

        columns: Any = map(list, zip(*overlaps(truth, tracks), strict=True))
        theirs = compute_identity_metrics(*columns)
        if not math.isclose(score, theirs["IDF1"]):
            raise SystemExit(f"IDF1 is {score} here, and {theirs['IDF1']} by TrackEval's method")
    return score


def events_of(records: Sequence[Record], clip: Clip) -> list[EventRow]:
    zones = [(x0, y0, x1, y0, x1, y1, x0, y1) for x0, y0, x1, y1 in clip.zones]
    return count_records(records, read_places(clip.lines, zones)).event_rows()


def count_records(
    records: Sequence[Record],
    places: Sequence[Place],
    clock: Clock | None = None,
    origin: float = 0,
) -> History:
    """Count tracked records through a store, as a job does."""
    detector, options = gpuped.load(device="cpu"), Options()
    with TemporaryDirectory() as folder, Store(Path(folder)) as store:
        clock = clock or Clock()
        with store.transaction() as db:
            stretch = Stretch(insert(db, "cameras", name="clip", zone=clock.zone), clock, origin)
        camera = CountingCamera(
            "clip", [Item(Source("clip"))], [detector], options, places, stretch
        )
        camera.replay = lambda _: records
        Driver([camera], [Storing(store)]).run()
        return store.history("clip")


def figures(clip: Clip, truth: np.ndarray, records: Sequence[Record], period: float) -> Row:
    """The labels of every frame, each `period` long, give the true counts."""
    row: Row = {"IDF1": f"{100 * checked_idf1(truth, records, clip.first):.1f}"}
    events = events_of(records, clip)
    if clip.lines:
        kinds = [(event.place, event.event) for event in events]
        names = [f"line{number + 1}" for number in range(len(clip.lines))]
        counts = np.array([[kinds.count((name, way)) for way in ("in", "out")] for name in names])
        for column, margin in (("Crossings", MARGIN), ("Against every step", 0)):
            true = np.array([crossings(truth, line, margin) for line in clip.lines])
            row[column] = f"{abs(counts - true).sum() / true.sum():.1%}"
    if clip.zones:
        stays, boxes = np.array([visits(truth, zone, MARGIN) for zone in clip.zones]).T
        found = np.array([_stays(events, f"zone{n + 1}") for n in range(len(clip.zones))])
        occupancy = found[:, 1] / (boxes * period)
        row["Dwell"] = ", ".join(f"{error:+.0%}" for error in occupancy * stays / found[:, 0] - 1)
        row["Occupancy"] = ", ".join(f"{error:+.0%}" for error in occupancy - 1)
    return row


def _stays(events: Sequence[EventRow], zone: str) -> tuple[int, float]:
    """Return the number of visits, and their seconds in all."""
    enters, leaves = (
        np.array([one.time for one in events if (one.place, one.event) == (zone, kind)], float)
        for kind in ("enter", "leave")
    )
    return len(enters), leaves.sum() - enters.sum()


def accuracy(data: Path, detector: Detector) -> list[Row]:
    threshold, rows = detector.model.calibration.threshold, []
    for clip in CLIPS:
        video = data / clip.video
        truth, records = read_labels(video.with_name("gt.txt")), detected(video, detector)
        period, records = records[1].time or 0.0, records[:: clip.stride]
        results = {
            "gpuped": tracked(records, threshold),
            "live": tracked(records, threshold, live=True),
            "saved results": tracked(as_saved(records, threshold), threshold),
        }
        if find_spec("trackers"):
            tries = [byte_tracked(records, *setting) for setting in BYTETRACK_SETTINGS]
            results["ByteTrack"] = max(tries, key=lambda one: checked_idf1(truth, one, clip.first))
        for name, people in results.items():
            rows.append({"Clip": clip.name, "Tracker": name} | figures(clip, truth, people, period))
    return rows


def doors(data: Path, detector: Detector) -> list[Row]:
    """Count where people are in view for a second or two, as a file and as if live."""
    threshold = detector.model.calibration.threshold

    def row(name: str, true: Any, views: list[tuple[list[Record], Box]]) -> Row:
        counts = {"True": np.array(true)}
        for column, live in (("File", False), ("Live", True)):
            each = [_crossed(tracked(records, threshold, live), line) for records, line in views]
            counts[column] = np.sum(each, axis=0)
        cells: Row = {key: f"{inward}, {outward}" for key, (inward, outward) in counts.items()}
        return {"In, out": name} | cells

    def whole(video: str) -> list[Record]:
        return detected(data / video, detector, min_height=None)

    street, truth = detected(data / PETS.video, detector), read_labels(data / "pets2009/gt.txt")
    middles = range(240, 700, STRIP)
    strips = [(_strip(street, x - STRIP / 2), (STRIP / 2, 0.0, STRIP / 2, 576.0)) for x in middles]
    true = np.sum([crossings(truth, (x, 0, x, 576), MARGIN) for x in middles], axis=0)
    return [
        row(f"Six strips of PETS, each {STRIP} px wide", true, strips),
        row("`one-by-one`, 68 px from the edge", (6, 0), [(whole(INDOOR), (700, 0, 700, 432))]),
        row("`office-door`, from above", (1, 4), [(whole(OVERHEAD), (0, 250, 600, 250))]),
    ]


def _strip(records: Sequence[Record], left: float) -> list[Record]:
    """Return what a camera would find that saw only a strip of the frame."""
    strip, shift = [], np.array([left, 0, left, 0], np.float32)
    for record in records:
        xyxy, appearance = record.found.xyxy - shift, record.appearance
        is_inside = (xyxy[:, 0] > 0) & (xyxy[:, 2] < STRIP)
        found = Detections(xyxy, record.found.confidence)[is_inside]
        assert appearance is not None
        strip.append(record._replace(width=STRIP, found=found, appearance=appearance[is_inside]))
    return strip


def _crossed(records: Sequence[Record], line: Box) -> tuple[int, int]:
    kinds = [event.event for event in count_records(records, read_places([line])).event_rows()]
    return kinds.count("in"), kinds.count("out")


def indoor_visits(data: Path, detector: Detector) -> list[Row]:
    """Six people visit a table in turn, each once."""
    events = gpuped.count(data / INDOOR, detector, start="none").events
    times: dict[int, list[str]] = {}
    for event in events:
        times.setdefault(event.person, []).append(f"{event.time:.0f}")
    spans: Row = {str(person): "–".join(span) for person, span in times.items()}
    return [{"Identity": "In view, seconds"} | spans]


def crowd(people: int, frames: int) -> Iterator[Record]:
    """Yield walkers at 25 frames/s who pass each other, as densely however many there are.

    Their boxes jitter, one in ten is missed, and each is replaced by someone new every 20 s.
    """
    random = np.random.default_rng(0)
    side, ages = round(200 * math.sqrt(people)), random.integers(0, 500, people)
    at, speed = np.zeros((2, people, 2))
    appearances = np.zeros((people, APPEARANCE_BYTES))
    for frame in range(frames):
        is_new = ((ages + frame) % 500 == 0) | (frame == 0)
        at[is_new] = random.uniform(0, side, (is_new.sum(), 2))
        speed[is_new] = random.normal(0, (2.5, 1), (is_new.sum(), 2))
        appearances[is_new] = 150 * random.random((is_new.sum(), APPEARANCE_BYTES)) ** 2
        speed[(at < 0) & (speed < 0) | (at > side) & (speed > 0)] *= -1
        at += speed
        boxes = np.hstack([at, at]) + random.normal((0, 0, 40, 100), 2, (people, 4))
        seen = random.random(people) > 0.1
        found = Detections(boxes.astype(np.float32), random.uniform(0.4, 1, people).astype("f4"))
        noisy = (appearances + random.uniform(0, 40, appearances.shape)).astype(np.uint8)
        yield Record(side + 40, side + 100, found[seen], frame, frame / 25, noisy[seen])


def speed(data: Path, detector: Detector) -> list[Row]:
    """CPU time for each frame, with two lines and a zone; the least of five runs."""
    rows: list[Row] = []
    planes = next(read_frames(data / PETS.video)).planes
    for people in (10, 50, 100, 500):
        records = list(crowd(people, 50_000 // (people + 10)))
        width, height = records[0].width, records[0].height
        lines = [(width / 2, 0, width / 2, height), (0, height / 2, width, height / 2)]
        clip = Clip("", "", lines, [(width / 4, height / 4, width * 0.75, height * 0.75)])
        followed = tracked(records, 0.4)
        corners = np.random.default_rng(0).uniform(0, 450, (people, 2))
        boxes = (np.hstack([corners, corners]) + np.array([0, 0, 40, 100])).astype(np.float32)
        tracking = _least(partial(tracked, records, 0.4)) / len(records)
        counting = _least(partial(events_of, followed, clip)) / len(records)
        row: Row = {"People": people, "Tracking, µs": tracking, "Counting, µs": counting}
        row |= {"Both, µs": tracking + counting, "For each person": (tracking + counting) / people}
        row["Appearances, µs"] = _least(partial(describe_yuv, planes, boxes))
        if find_spec("trackers"):
            row["ByteTrack, µs"] = _least(partial(byte_tracked, records[:30], 0.5, 0.1), 1) / 30
        rows.append(row)
    return rows


def _least(work: Callable[[], object], runs: int = 5) -> float:
    times = []
    for _ in range(runs):
        began = time.thread_time()
        work()
        times.append(time.thread_time() - began)
    return 1e6 * min(times)


TABLES = {"accuracy": accuracy, "doors": doors, "visits": indoor_visits, "speed": speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--docs", type=Path, help="a page whose tables to replace")
    arguments = parser.parse_args()
    detector = gpuped.load(arguments.model)
    for name in arguments.tables:
        rows = TABLES[name](arguments.data, detector)
        print(markdown(rows), flush=True)
        if arguments.docs:
            update_docs(arguments.docs, {name: rows})


if __name__ == "__main__":
    main()
