"""`count --draw`: a video for each camera, with its places, the trails and the running counts."""

import collections
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gpuped.counting.cameras import CountingCamera
from gpuped.counting.pictures import colour_of, draw_places
from gpuped.errors import InputError
from gpuped.io.drawing import Trails, draw, font_of, label
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.images import as_rgb
from gpuped.io.start_times import LONGEST_BREAK
from gpuped.io.text import printable
from gpuped.io.video import Decoder
from gpuped.jobs.camera import Camera, Sink, Update
from gpuped.jobs.video_writer import VideoWriter

LONGEST_HOLD = 60.0  # seconds of a stream's frames that wait for their records, at most


class _Video:
    """One camera's. Time that was not watched is cut out."""

    def __init__(self, path: Path) -> None:
        self.writer, self.trails = VideoWriter(path), Trails()
        self.counts: collections.Counter[tuple[str, str]] = collections.Counter()
        self.held: collections.deque[Frame] = collections.deque()  # a stream's
        self.reading: Iterator[Frame] = iter(())  # files are read again
        self.ahead: Frame | None = None
        self.time, self.played = -np.inf, 0.0


class Drawing(Sink):
    """`paths` has the file for each camera, by name. Counts rise as their events become certain."""

    def __init__(self, paths: dict[str, Path]) -> None:
        self._paths, self._videos = paths, dict[str, _Video]()

    def begin(self, camera: Camera) -> None:
        if camera.name not in self._videos:
            self._videos[camera.name] = _Video(self._paths[camera.name])
        video = self._videos[camera.name]
        video.reading, video.ahead = iter(()) if camera.is_stream else _frames(camera), None

    def write(self, update: Update) -> None:
        camera, video = update.camera, self._videos[update.camera.name]
        assert isinstance(camera, CountingCamera)
        for held in update.frames:
            held.time = update.item.camera_time(held.time)
            video.held.append(held)
        while video.held and video.held[-1].time - video.held[0].time > LONGEST_HOLD:
            video.held.popleft()
        events = collections.deque(sorted(update.events))
        for record in update.records:
            time = camera.stretch.origin + (record.time or 0.0)
            while events and events[0].time <= time:
                video.counts[events.popleft()[2:]] += 1
            if frame := _frame_at(video, record.time or 0.0):
                step, video.time = time - video.time, time
                video.played += step if 0 < step <= LONGEST_BREAK else 0.04
                pixels = _drawn(frame.pixels, record, time, camera, video)
                frame.time = video.played
                video.writer.add(pixels, frame)
        video.counts.update(event[2:] for event in events)

    def close(self) -> None:
        for video in self._videos.values():
            video.writer.close()


def _frame_at(video: _Video, time: float) -> Frame | None:
    """Return the frame of a record, unless that was held over from an earlier run."""
    while not video.ahead or video.ahead.time < time - 0.0015:
        video.ahead = video.held.popleft() if video.held else next(video.reading, None)
        if not video.ahead:
            return None
    if video.ahead.time > time + 0.0015:
        return None
    frame, video.ahead = video.ahead, None
    return frame


def _frames(camera: Camera) -> Generator[Frame, None, None]:
    """Yield all frames of a camera's files, with the timeline's times."""
    for item in camera.items:
        with suppress(InputError):  # which the count itself reports
            if not item.source.is_video:
                frame = Frame.still(as_rgb(item.source.name))
                frame.time = item.camera_time(0)
                yield frame
            elif Path(item.source.name).is_file():  # so never a URL that saved results name
                decoder = Decoder(item.source.name, frame_rate=camera.options.frame_rate)
                with closing(iter(decoder)) as frames:
                    for frame in frames:
                        frame.time = item.camera_time(frame.time)
                        yield frame


def _drawn(
    pixels: np.ndarray, record: Record, time: float, camera: CountingCamera, video: _Video
) -> np.ndarray:
    video.trails.add(record.found, time)
    picture, places = Image.fromarray(pixels), camera.counting.fitted
    draw_places(picture, places if camera.counting.size == pixels.shape[:2] else ())
    picture = Image.fromarray(
        draw(picture, record.found, camera.stretch.clock.shown(time), video.trails)
    )
    pen, font = ImageDraw.Draw(picture), font_of(max(round(max(picture.size) / 45), 10))
    for index, place in enumerate(places):
        ways: Sequence[str] = ("enter", "leave") if place.is_zone else ("in", "out")
        inward, outward = (video.counts[place.name, way] for way in ways)
        said = (
            f"{inward} visits, {max(inward - outward, 0)} inside"
            if place.is_zone
            else f"{inward} in, {outward} out"
        )
        bottom = picture.height - (len(places) - index) * (font.size + 4)
        label(pen, f"{printable(place.name)}: {said}", 0, bottom, font, colour_of(index))
    return as_rgb(picture)
