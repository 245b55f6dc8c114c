"""Cameras that are watched for good: always in the present, and reconnected when they drop out."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpuped.errors import InputError, LoginError
from gpuped.io.ahead import Ahead
from gpuped.io.containers import STDIN, Video, is_stream, shown_name, stalled
from gpuped.io.frames import Frame
from gpuped.io.urls import is_url
from gpuped.io.video import PACKETS_AHEAD, USUAL_RATE, Decoder

MAX_LAG = 0.5  # seconds after its arrival at which a frame is dropped in any case
PATIENT_LAG = 0.25  # seconds that a frame may wait, if a newer one could be taken instead
BEHIND = 1.0  # seconds after a frame has waited longer than that, for which only the newest waits
JITTER = 0.2  # seconds; a frame's time is at most so long before its arrival
FIRST_RETRY, LAST_RETRY = 0.25, 10.0  # seconds between attempts to connect, which double
FIRST_LOGIN_RETRY, LAST_LOGIN_RETRY = 60.0, 3600.0  # the same for a refused login; they quadruple
MENDING = 2.0  # seconds for which, after frames were lost, those before a key frame are dropped
JOINING = 10.0  # the same, when a stream is joined between key frames
SLOW_OPENING = 1.25  # seconds; in a longer one the camera may have stalled and lost frames
BURST = 0.02  # seconds between packets, under which the later one had been waiting
STEADY = 2.0  # seconds that a connection must last for the next retry to be a quick one again
SET_BACK = 4.0  # seconds; more than the longest break across which people are followed
LARGE_FRAME = 1920 * 1088  # pixels; a larger one needs threads that each hold a frame back

_log = logging.getLogger("gpuped")


class SteadyClock:
    """Unix time that follows the system's clock: forward, and back only if that is set far back."""

    def __init__(self) -> None:
        self._offset = -math.inf

    def at(self, monotonic: float) -> float:
        offset = time.time() - time.monotonic()
        if not self._offset - SET_BACK < offset < self._offset:
            self._offset = offset
        return monotonic + self._offset


class LiveDecoder(Decoder):
    """One connection, or one showing of a file at its own pace.

    If decoding falls behind, it skips to the latest key frame.
    """

    began = 0.0  # the `time.monotonic` of time 0
    skipped = 0  # packets
    rests_until = 0.0  # frames that come before then, and that no others need, are skipped
    _opened, _opening = 0.0, 0.0  # when it was opened, and the seconds that that took
    _is_backlog = False  # the latest packet came meanwhile, so nothing shows how old it is

    def _open(self) -> Video:
        began = time.monotonic()
        video = Video(self.source, self.timeout, live=True, card=self.card)
        self._opened = time.monotonic()
        self._opening = self._opened - began if is_url(self.source) else 0.0
        video.use_threads(self.threads, by_frame=math.prod(video.size) > LARGE_FRAME)
        return video

    def _goes_by_arrival(self, video: Video) -> bool:
        return True

    def _demuxed(self, video: Video) -> Iterator[Any]:
        packets = super()._demuxed(video)
        comes_at_once = not video.is_stream or video.kind == "hls"  # seconds of it, in a segment
        return _at_their_pace(packets, video) if comes_at_once else packets

    def _as_they_arrive(self, video: Video) -> Iterator[Any]:
        latest_key = 0

        def arrivals() -> Iterator[tuple[int, float, bool, Any]]:
            nonlocal latest_key
            is_backlog, asked = self._opening > MAX_LAG, time.monotonic()
            for serial, packet in enumerate(self._demuxed(video)):
                if packet.is_keyframe:
                    latest_key = serial
                arrival = time.monotonic()
                is_backlog = is_backlog and arrival < min(asked + BURST, self._opened + MAX_LAG)
                yield serial, arrival, is_backlog, packet
                asked = time.monotonic()

        resume_at, all_stand_alone = 0, video.codec.codec.intra_only
        with Ahead(arrivals(), size=PACKETS_AHEAD, patience=None) as arrived:
            for serial, self._arrival, self._is_backlog, packet in arrived:
                if time.monotonic() - self._arrival > PATIENT_LAG:
                    resume_at = latest_key
                is_resting = all_stand_alone and self._arrival < self.rests_until
                may_hide_loss = self._is_backlog and self._opening > SLOW_OPENING
                if serial < resume_at or is_resting or may_hide_loss:
                    self._skip()
                else:
                    yield packet

    def _timed(self, video: Video, frames: Iterator[Any]) -> Iterator[tuple[float, Any]]:
        """Time frames by their arrival, but space those that come in a burst by their stamps."""
        staleness = _Staleness()
        moment, kept = -math.inf, math.nan  # the time and the stamp of the last frame that was kept
        for frame in frames:
            arrival = self._arrival
            is_stamped = video.has_times and frame.pts is not None
            stamp = float(frame.pts * video.tick) if is_stamped else math.nan
            due = (
                moment + 1.01 * (stamp - kept) if stamp > kept else math.inf
            )  # lest a slow clock lag
            if staleness.finds(arrival, stamp, due, frame.key_frame) or self._is_backlog:
                self._skip()
                continue
            moment, kept = max(min(due, arrival), arrival - JITTER, moment + 1e-3), stamp
            self.began = self.began or moment
            self.until = moment - self.began
            yield self.until, frame

    def _skip(self) -> None:
        self.skipped += 1
        self.count += 1

    def _note_damage(self) -> None:
        """A live picture mends at the next key frame, and there is nothing for anyone to do."""


class _Staleness:
    """Tells which frames after a stall show the past, although they have only just come.

    There are two kinds. Some were held up, by the link or by FFmpeg, which keeps a stream's last
    frames until more come. Others follow frames that were lost, and are drawn on an old picture.
    """

    def __init__(self) -> None:
        self._arrival = self._stamp = math.nan  # of the frame before
        self._wait = self._step = 0.0  # seconds from the one before that: by arrival, and by stamp
        self._wary_until = self._mending_until = 0.0
        self._was_held_up = False

    def finds(self, arrival: float, stamp: float, due: float, is_key: bool) -> bool:
        """Take each frame in turn. `due` is its time by its stamp, or ∞; a stamp may be NaN."""
        wait, step = arrival - self._arrival, stamp - self._stamp
        has_stalled = wait > max(MAX_LAG, 3 * self._wait)
        if has_stalled:
            self._wary_until = arrival + MAX_LAG
        if is_key:
            self._mending_until = 0.0
        elif math.isnan(wait):
            self._mending_until = arrival + JOINING
        elif step > max(MAX_LAG, 3 * self._step):
            self._mending_until = arrival + MENDING
        if math.isnan(stamp):  # as in a whole stream, or in the scrap that a time-out flushes
            is_held_up = has_stalled or (self._was_held_up and not math.isnan(self._stamp))
        else:
            is_held_up = (has_stalled and due == math.inf) or (
                arrival < self._wary_until and arrival - due > MAX_LAG
            )
            self._stamp, self._step = stamp, step
        self._arrival, self._wait, self._was_held_up = arrival, wait, is_held_up
        return is_held_up or arrival < self._mending_until


def _at_their_pace(packets: Iterator[Any], video: Video) -> Iterator[Any]:
    """Yield recorded packets as a camera would send them. No pause is longer than a second."""
    due, before = time.monotonic(), None
    for packet in packets:
        if video.has_times and None not in (before, packet.dts):
            due += min(max(float((packet.dts - before) * video.tick), 0), 1)
        else:
            due += 1 / (video.stream.guessed_rate or USUAL_RATE)
        before = packet.dts
        time.sleep(max(due - time.monotonic(), 0))
        yield packet


class LiveStream:
    """`watch` runs in a thread of its own, and another `take`s the frames.

    Frames' times are Unix seconds, and their numbers go on from one connection to the next. A file
    plays again and again, with an outage between its showings.

    Attributes
    ----------
    state : {"starting", "watching", "down", "wrong password"}
    problem : str or None
        Why it is not being watched, or why it has ended.
    has_ended : bool
        As stdin does, and a camera whose pictures are refused.
    """

    def __init__(self, settings: LiveDecoder, change: threading.Condition, name: str) -> None:
        self.name, self.state = name, "starting"
        self.dropped = 0  # frames
        self.has_ended = False
        self.problem: str | None = None
        self._settings, self._change = settings, change
        self._clock = SteadyClock()
        self._waiting: deque[tuple[float, Frame] | None] = deque()  # None is an outage
        self._last_seen = time.monotonic()
        self._behind_until = 0.0

    def watch(self, stop: threading.Event) -> None:
        """Decode, and reconnect, until `stop` is set."""
        delay, login_delay, first_number = FIRST_RETRY, FIRST_LOGIN_RETRY, 0
        while not stop.is_set():
            decoder, problem, is_refused = replace(self._settings), None, False
            try:
                self._read(decoder, first_number, stop)
            except InputError as error:
                problem = str(error).replace(shown_name(decoder.source), self.name, 1)
                is_refused = isinstance(error, LoginError)
            first_number += decoder.count
            with self._change:
                if decoder.source == STDIN or decoder.is_unfit:
                    self.has_ended, self.problem = True, problem
                    self._change.notify_all()
                    return
                if stop.is_set():
                    return
                if problem or is_stream(decoder.source):
                    self._lose(problem or f"{self.name}: it hung up", is_refused)
                else:
                    self._waiting.append(None)
                    self._change.notify_all()
            if decoder.count:
                login_delay = FIRST_LOGIN_RETRY
            if is_refused:
                stop.wait(login_delay)
                login_delay = min(4 * login_delay, LAST_LOGIN_RETRY)
            else:
                delay = FIRST_RETRY if decoder.until > STEADY or self.state == "watching" else delay
                stop.wait(delay)
                delay = min(2 * delay, LAST_RETRY)

    def take(self) -> Frame | None:
        """Return the next frame that is still fresh, if any. Hold the condition meanwhile."""
        self._drop_late()
        if not self.problem and time.monotonic() - self._last_seen > self._settings.timeout:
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
                if self.problem:
                    away = time.monotonic() - self._last_seen
                    _log.warning(f"{self.name}: it is back after {away:.1f} s")
                self.state, self.problem, self._last_seen = "watching", None, time.monotonic()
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

    def _lose(self, problem: str, is_refused: bool = False) -> None:
        state = "wrong password" if is_refused else "down"
        if not self.problem:
            self._waiting.append(None)
            self._change.notify_all()
        if state != self.state:
            plan = (
                "it is tried only rarely, lest it lock you out"
                if is_refused
                else "waiting for it to come back"
            )
            _log.warning(f"{problem}; {plan}")
        self.state, self.problem = state, problem
