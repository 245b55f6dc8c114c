"""Cameras that are watched for good: always in the present, and reconnected when they drop out."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpuped.errors import InputError
from gpuped.io.ahead import Ahead
from gpuped.io.containers import STDIN, Video, shown_name, stalled
from gpuped.io.frames import Frame
from gpuped.io.video import PACKETS_AHEAD, Decoder

MAX_LAG = 0.5  # seconds after its arrival at which a frame is dropped in any case
PATIENT_LAG = 0.25  # seconds that a frame may wait, if a newer one could be taken instead
BEHIND = 1.0  # seconds after a frame has waited longer than that, for which only the newest waits
JITTER = 0.2  # seconds; a frame's time is at most so long before its arrival
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between attempts to connect, which double
STEADY = 2.0  # seconds that a connection must last for the next retry to be a quick one again
LARGE_FRAME = 1920 * 1088  # pixels; a larger one needs threads that each hold a frame back

_log = logging.getLogger("gpuped")


class Clock:
    """Unix time that follows the system's clock forward, and never back."""

    def __init__(self) -> None:
        self._offset = -math.inf

    def at(self, monotonic: float) -> float:
        self._offset = max(self._offset, time.time() - time.monotonic())
        return monotonic + self._offset


class LiveDecoder(Decoder):
    """One connection. If decoding falls behind, it skips to the latest key frame."""

    began = 0.0  # the `time.monotonic` of time 0
    skipped = 0  # packets
    rests_until = 0.0  # frames that come before then, and that no others need, are skipped

    def _open(self) -> Video:
        video = Video(self.source, self.timeout, live=True, card=self.card)
        video.use_threads(self.threads, by_frame=math.prod(video.size) > LARGE_FRAME)
        return video

    def _goes_by_arrival(self, video: Video) -> bool:
        return True

    def _as_they_arrive(self, video: Video) -> Iterator[Any]:
        latest_key = 0

        def arrivals() -> Iterator[tuple[int, float, Any]]:
            nonlocal latest_key
            for serial, packet in enumerate(self._demuxed(video)):
                if packet.is_keyframe:
                    latest_key = serial
                yield serial, time.monotonic(), packet

        resume_at, all_stand_alone = 0, video.codec.codec.intra_only
        with Ahead(arrivals(), size=PACKETS_AHEAD, patience=None) as arrived:
            for serial, self._arrival, packet in arrived:
                if time.monotonic() - self._arrival > PATIENT_LAG:
                    resume_at = latest_key
                if serial < resume_at or (all_stand_alone and self._arrival < self.rests_until):
                    self._skip()
                else:
                    yield packet

    def _timed(self, video: Video, frames: Iterator[Any]) -> Iterator[tuple[float, Any]]:
        """Time frames by their arrival, but space those that come in a burst by their stamps.

        After a stall come the frames that it held up. Their stamps show them to be old.
        """
        moment, stamp = -math.inf, None  # of the last frame that was kept
        previous, interval, wary_until = math.inf, 0.0, 0.0
        for frame in frames:
            arrival, due = self._arrival, math.inf
            if video.has_times and None not in (stamp, frame.pts) and frame.pts > stamp:
                due = moment + 1.01 * float(
                    (frame.pts - stamp) * video.tick
                )  # lest a slow clock lag
            if arrival - previous > max(MAX_LAG, 3 * interval):
                wary_until = arrival + MAX_LAG
            previous, interval = arrival, arrival - previous
            if arrival < wary_until and arrival - due > MAX_LAG:
                self._skip()
                continue
            moment, stamp = max(min(due, arrival), arrival - JITTER, moment + 1e-3), frame.pts
            self.began = self.began or moment
            self.until = moment - self.began
            yield self.until, frame

    def _skip(self) -> None:
        self.skipped += 1
        self.count += 1

    def _note_damage(self) -> None:
        """A live picture mends at the next key frame, and there is nothing for anyone to do."""


class Camera:
    """`watch` runs in a thread of its own, and another `take`s the frames.

    Frames' times are Unix seconds, and their numbers go on from one connection to the next.
    """

    def __init__(self, settings: LiveDecoder, change: threading.Condition, name: str) -> None:
        self.name = name
        self.dropped = 0  # frames
        self.has_ended = False  # only stdin does
        self.problem: str | None = None  # with which it ended
        self._settings, self._change = settings, change
        self._clock = Clock()
        self._waiting: deque[tuple[float, Frame] | None] = deque()  # None is an outage
        self._last_seen = time.monotonic()
        self._is_lost = False
        self._behind_until = 0.0

    def watch(self, stop: threading.Event) -> None:
        """Decode, and reconnect, until `stop` is set."""
        delay, first_number = FIRST_RETRY, 0
        while not stop.is_set():
            decoder, problem = replace(self._settings), None
            try:
                self._read(decoder, first_number, stop)
            except InputError as error:
                problem = str(error).replace(shown_name(decoder.source), self.name, 1)
            first_number += decoder.count
            with self._change:
                if decoder.source == STDIN:
                    self.has_ended, self.problem = True, problem
                    self._change.notify_all()
                    return
                if not stop.is_set():
                    self._lose(problem or f"{self.name}: it hung up")
            delay = FIRST_RETRY if decoder.until > STEADY else delay
            stop.wait(delay)
            delay = min(2 * delay, LAST_RETRY)

    def take(self) -> Frame | None:
        """Return the next frame that is still fresh, if any. Hold the condition meanwhile."""
        self._drop_late()
        if not self._is_lost and time.monotonic() - self._last_seen > self._settings.timeout:
            self._lose(f"{self.name}: {stalled(self._settings.timeout)}")
        if self._waiting and (first := self._waiting[0]):
            self._waiting.popleft()
            return first[1]
        return None

    def take_outage(self) -> bool:
        """Return whether the camera was lost after the frames taken so far."""
        if is_next := bool(self._waiting) and self._waiting[0] is None:
            self._waiting.popleft()
        return is_next

    @property
    def has_news(self) -> bool:
        return self.has_ended or self.is_waiting

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def _read(self, decoder: LiveDecoder, first_number: int, stop: threading.Event) -> None:
        skipped = 0
        for frame in decoder:
            if stop.is_set():
                return
            moment = decoder.began + frame.time
            frame.number, frame.time = first_number + frame.number, self._clock.at(moment)
            with self._change:
                if self._is_lost:
                    away = time.monotonic() - self._last_seen
                    _log.warning(f"{self.name}: it is back after {away:.1f} s")
                self._is_lost, self._last_seen = False, time.monotonic()
                self.dropped, skipped = self.dropped + decoder.skipped - skipped, decoder.skipped
                self._waiting.append((moment, frame))
                self._drop_late()
                if self._last_seen < self._behind_until:
                    decoder.rests_until = moment + PATIENT_LAG / 2
                self._change.notify_all()

    def _drop_late(self) -> None:
        now, entries = time.monotonic(), list(self._waiting)
        self._waiting.clear()
        for place, entry in enumerate(entries, 1):
            age, is_newest = now - entry[0] if entry else 0, place == len(entries)
            if age > PATIENT_LAG:
                self._behind_until = now + BEHIND
            if entry and (age > MAX_LAG if is_newest else now < self._behind_until):
                self.dropped += 1
            else:
                self._waiting.append(entry)

    def _lose(self, problem: str) -> None:
        if not self._is_lost:
            self._is_lost = True
            _log.warning(f"{problem}; waiting for it to come back")
            self._waiting.append(None)
            self._change.notify_all()
