"""Decode video into frames, each with its number and its true time."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from numbers import Real
from typing import TYPE_CHECKING, Any

from gpuped.defaults import DEFAULT_TIMEOUT
from gpuped.errors import InputError
from gpuped.io.ahead import Ahead
from gpuped.io.containers import IdleVideos, Video, naming_faults, shown_name, stalled
from gpuped.io.frames import Colours, Frame, Geometry
from gpuped.io.images import SizeCheck
from gpuped.io.nvdec import as_frame, check_on_card
from gpuped.io.timeline import LONGEST_GAP, LONGEST_PAUSE, Timeline

if TYPE_CHECKING:
    from gpuped.io.segments import KeyFrame

USUAL_RATE = 25  # frames a second, at which players show a video that does not say
PACKETS_AHEAD = 1024  # of a stream that is timed by their arrival
_MILLISECOND = Fraction(1, 1000)
_DRIFT = 2e-5  # seconds that the sum of many files' lengths may be out by
NO_TIMES = "it has no timestamps; state how many frames make a second with --frame-rate"


def read_frames(
    source: str | os.PathLike[str],
    *,
    fps: float | None = None,
    frame_rate: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    check: SizeCheck | None = None,
) -> Iterator[Frame]:
    """Yield the frames of a video file or a stream.

    `fps` keeps the first frame of every 1/fps seconds. `frame_rate` times a video that has no
    timestamps. A damaged, truncated or stalled source yields its good frames and then raises
    `InputError`.
    """
    return iter(Decoder(source_name(source), fps, timeout, check, frame_rate=frame_rate))


def source_name(source: object) -> str:
    """Return a video's path or URL as text, and refuse anything else."""
    if isinstance(source, str | os.PathLike) and "\0" not in (name := os.fsdecode(source)):
        return name
    raise InputError(
        f"a video is a path or a stream's URL, not {type(source).__name__}; "
        "detect_batch takes frames that are already decoded"
    )


def check_timing(fps: float | None, timeout: float, frame_rate: float | None = None) -> None:
    """Refuse a rate or a timeout that makes no sense."""
    rates = {"fps": fps, "frame_rate": frame_rate}
    given = {name: rate for name, rate in rates.items() if rate is not None} | {"timeout": timeout}
    for name, value in given.items():
        if not (isinstance(value, Real) and 1e-6 <= float(value) <= 1e9):
            raise InputError(f"{name} must be a positive number, not {value!r}")


@dataclass
class Decoder:
    """One pass over a video, or over its frames from `start` up to, but not including, `end`."""

    source: str
    fps: float | None = None
    timeout: float = DEFAULT_TIMEOUT
    check: SizeCheck | None = None
    start: "KeyFrame | None" = None
    end: "KeyFrame | None" = None
    threads: int = 0  # for the codec; 0 lets it choose
    _: KW_ONLY
    frame_rate: float | None = None
    needs_time: bool = False  # refuse a file whose times are unknown
    offset: float = 0.0  # seconds of footage that lead up to this file, where `fps` starts counting
    idle: IdleVideos | None = None
    is_short: bool = False  # so that opening it should decode nothing
    card: int | None = None  # that decodes, as `nvdec.decoding_card` gives it

    def __post_init__(self) -> None:
        check_timing(self.fps, self.timeout, self.frame_rate)
        self.count = 0  # frames so far, skipped ones included
        self.until = 0.0  # the time at which the latest of them ends, as a player would show it
        self.length = 0.0  # seconds in the whole video; 0 if unknown
        self.origin: float | None = None  # the stamp of time 0
        self.geometry: Geometry | None = None  # at the video's start, once a frame has come
        self.fault: str | None = None
        self.is_unfit = False  # its pictures were refused, so another try would not help
        self._arrival = 0.0  # when the latest packet came, by `time.monotonic`
        self._is_joining = True  # until the first key frame, which recordings and streams may lack

    def __iter__(self) -> Generator[Frame, None, None]:
        with naming_faults(self.source, self.timeout):
            video = self._open()
            is_reusable = False
            try:
                with closing(self._frames(video)) as frames:
                    yield from frames
                is_reusable = bool(self.end and not self.fault)
            finally:
                if self.idle and is_reusable:
                    self.idle.keep(video)
                else:
                    video.close()
            if not (self.fault or self.count or self.start):
                self.fault = "it has no frames"
            if self.fault:
                raise InputError(self.fault)

    def _open(self) -> Video:
        if video := self.start and self.idle and self.idle.take(self.source, self.card):
            return video
        video = Video(self.source, self.timeout, card=self.card, quickly=self.is_short)
        # Threads that take a frame each would hold frames back from the time of their arrival.
        video.use_threads(self.threads, by_frame=not self._goes_by_arrival(video))
        return video

    def _goes_by_arrival(self, video: Video) -> bool:
        is_file = not video.is_stream or video.container.size
        return not (video.has_times or self.frame_rate or is_file)

    def _frames(self, video: Video) -> Generator[Frame, None, None]:
        """Yield the frames that `fps` keeps."""
        self.length = video.length
        if self.check and all(video.size):
            with self._judging():
                self.check(video.size)
        by_arrival = self._goes_by_arrival(video)
        is_timed = video.has_times or self.frame_rate or by_arrival
        if not is_timed and (self.fps or self.needs_time):
            raise InputError(NO_TIMES)
        # Stamps in milliseconds are rounded, and arrivals are a little early or late.
        slack = 0.25 / (self.fps or 1) if by_arrival else 1e-3 if video.tick == _MILLISECOND else 0
        slots = (
            _Slots(self.fps, slack + self.offset + _DRIFT * bool(self.offset)) if self.fps else None
        )
        if slots and self.start:
            slots.is_new(float((self.start.before - self.start.origin) * video.tick))
        elif slots and self.offset:
            slots.is_new(-1 / float(self.frame_rate or video.stream.guessed_rate or USUAL_RATE))
        form = None
        with closing(self._packets(video)) as packets:
            for seconds, decoded in self._timed(video, self._decoded(video, packets)):
                self.count += 1
                if slots and not slots.is_new(seconds):
                    continue
                before = form
                form = decoded.height, decoded.width, decoded.format.name, decoded.colorspace
                if form != before or slots or decoded.key_frame:
                    geometry, colours = self._settle(video, decoded, form != before)
                shown_at = seconds if is_timed else math.nan
                yield as_frame(self.count - 1, shown_at, decoded, geometry, colours)

    def _settle(self, video: Video, decoded: Any, is_new: bool) -> tuple[Geometry, Colours]:
        """Work out the shape and colours again if they have changed, as they may at a key frame."""
        tags = video.codec.sample_aspect_ratio, decoded.color_range
        if is_new or tags != self._tags:
            size, aspect = (decoded.height, decoded.width), video.pixel_aspect()
            geometry = Geometry.of(decoded, size, aspect)
            with self._judging():
                if self.check:
                    self.check(geometry.shown_size)
                if self.card is not None:
                    check_on_card(decoded, video.codec.name)
            if self.geometry is None:
                at_start = video.size, video.first_pixel_aspect
                self.geometry = Geometry.of(decoded, *at_start) if all(video.size) else geometry
            self._tags: object = tags
            self._settled = geometry, Colours.of(decoded)
        return self._settled

    @contextmanager
    def _judging(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            self.is_unfit = True
            raise

    def _timed(self, video: Video, frames: Iterator[Any]) -> Iterator[tuple[float, Any]]:
        """Give each frame its time in seconds."""
        if self._goes_by_arrival(video):
            tick = Fraction(1, 1_000_000)
            stamped: Any = ((round(self._arrival * 1e6), 1000, frame) for frame in frames)
            timeline = Timeline(math.inf, witnesses=0)
        elif video.has_times:
            tick, stamped = video.tick, self._stamped(video, frames)
            timeline = timeline_of(video)
        else:
            tick = 1 / Fraction(self.frame_rate or USUAL_RATE).limit_denominator(1_000_000)
            stamped, timeline = ((None, 1, frame) for frame in frames), Timeline(math.inf)
        if self.start:
            timeline.origin = self.start.origin
            timeline.latest = self.start.before - self.start.origin
            timeline.until = self.start.pts - self.start.origin
        numerator, denominator = tick.numerator, tick.denominator
        for ticks, frame in timeline.place(stamped):
            self.origin, self.until = timeline.origin, timeline.until * numerator / denominator
            yield ticks * numerator / denominator, frame
        if timeline.restarted is not None:
            when = float(timeline.restarted * tick)
            logging.getLogger("gpuped").warning(
                f"{shown_name(self.source)}: its clock jumps after {when:.1f} s; how much time "
                "passed there cannot be known, and is taken to be none"
            )

    def _stamped(self, video: Video, frames: Iterator[Any]) -> Iterator[tuple[Any, float, Any]]:
        """Yield the stamp and the length of each frame between the bounds, and the frame."""
        usual = float(1 / (video.tick * (video.stream.guessed_rate or USUAL_RATE)))
        # AVI stores no display times, and FFmpeg's guesses come in decoding order.
        guessed = video.kind == "avi" and video.codec.has_b_frames
        awaited, end = self.start, self.end
        for frame in frames:
            stamp = frame.dts if guessed else frame.pts
            if awaited:
                if stamp is None or stamp < awaited.pts:
                    continue  # it is shown before the key frame, in the segment before
                if stamp != awaited.pts:
                    self._note_damage()
                awaited = None
            elif frame.is_corrupt:
                self._note_damage()
            if not end or stamp is None or stamp < end.pts:
                yield stamp, frame.duration or usual, frame

    def _decoded(self, video: Video, packets: Iterator[Any]) -> Iterator[Any]:
        """Yield every frame that can be decoded, and note what cannot."""
        import av

        decode = video.codec.decode
        # Some writers stamp B-frames in decoding order. Until a packet shows that this one did
        # not, the stamps are dealt out again in the order of display.
        in_doubt = (video.codec.has_b_frames or video.is_unprobed) and not self.start
        stamps: deque[int] | None = deque() if in_doubt else None
        for packet in packets:
            if packet is not None:
                self._is_joining = self._is_joining and not packet.is_keyframe
                # MPEG-TS also marks the seams of joined recordings; the codec will judge.
                if packet.is_corrupt and video.kind != "mpegts":
                    self._note_damage()
                if stamps is not None:
                    stamps.append(packet.pts)
                    if packet.pts is None or packet.pts != packet.dts:
                        stamps = None
            try:
                frames = decode(packet)
            except av.FFmpegError:
                self._note_damage()
                continue
            for frame in frames:
                while stamps and frame.key_frame and stamps[0] < frame.pts:
                    stamps.popleft()  # those of frames that were lost
                if stamps:
                    frame.pts = stamps.popleft()
                yield frame

    def _packets(self, video: Video) -> Generator[Any, None, None]:
        """Yield the packets between the bounds, and then None, which drains the codec."""
        import av

        try:
            if self.end:
                yield from self.end.packets_before(self._demuxed(video))
            elif self._goes_by_arrival(video):
                yield from self._as_they_arrive(video)
            else:
                yield from self._demuxed(video)
        except (av.ExitError, TimeoutError):
            self.fault = stalled(self.timeout)
        except av.FFmpegError as error:
            if video.kind == "mov" and video.is_stream and not (self.count or video.container.size):
                self.fault = "an MP4 file whose index comes last cannot be streamed; name the file"
            elif not video.has_hung_up(error):
                self.fault = f"it broke off after {self.until:.1f} s: {error.strerror}"
        yield None

    def _demuxed(self, video: Video) -> Iterator[Any]:
        ends: dict[int, int] = {}  # of every stream, since sound may outlast the picture
        wanted = video.stream.index
        for packet in (
            self.start.packets(video) if self.start else video.packets(of_all_streams=True)
        ):
            index, pts = packet.stream_index, packet.pts
            if pts is not None and pts >= ends.get(index, pts):
                ends[index] = pts + (packet.duration or 0)
            if index == wanted:
                yield packet
        if video.ends_early(ends):
            self.fault = f"it is truncated: it ends after {self.until:.1f} s"

    def _as_they_arrive(self, video: Video) -> Iterator[Any]:
        """Read in a thread that never waits for the detector, and so sees when packets come."""
        arrivals = ((time.monotonic(), packet) for packet in self._demuxed(video))
        # The source must not be closed while that thread is reading it.
        with Ahead(arrivals, size=PACKETS_AHEAD, patience=None) as arrived:
            for self._arrival, packet in arrived:
                yield packet

    def _note_damage(self) -> None:
        if not self._is_joining:
            self.fault = self.fault or f"it is damaged or truncated near {self.until:.1f} s"


def timeline_of(video: Video) -> Timeline:
    """Return what turns a video's stamps into times, in ticks."""
    if not video.clock_may_jump:
        return Timeline(math.inf)
    sure = float(max(LONGEST_GAP, 10 / (video.stream.guessed_rate or USUAL_RATE)) / video.tick)
    return Timeline(sure if video.is_stream else float(LONGEST_PAUSE / video.tick), sure_gap=sure)


class _Slots:
    """Picks the first frame of every 1/fps seconds."""

    def __init__(self, fps: float, slack: float) -> None:
        self._fps, self._slack = float(fps), slack + 1e-7  # that much is lost in a float's rounding
        self._slot: int | None = None

    def is_new(self, seconds: float) -> bool:
        before, self._slot = self._slot, math.floor((seconds + self._slack) * self._fps)
        return self._slot != before
