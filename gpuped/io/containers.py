"""Open video files, URLs, pipes and capture devices, and tell whether a file is whole."""

import errno
import math
import os
import select
import stat
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Self

from gpuped.defaults import DEFAULT_TIMEOUT
from gpuped.errors import InputError, LoginError
from gpuped.io.fragments import Joined, fragments_of
from gpuped.io.images import MAX_PIXELS, check_size
from gpuped.io.nvdec import accelerated
from gpuped.io.urls import escaped_login, is_url, shown_mistake

VIDEO_SUFFIXES = {
    ".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".gif", ".h264", ".h265", ".hevc",
    ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".ts", ".webm", ".wmv", ".y4m",
}  # fmt: skip
STDIN = "-"
_END_SLACK = 0.25  # seconds by which a whole file may fall short of the length in its header
_LIVE_PROBE = {"analyzeduration": "500000"}  # microseconds; by default FFmpeg listens for 5 s
# FFmpeg decodes a frame as it opens a file, which is most of the cost of reading a short one.
_NO_DECODING = {"codec_whitelist": "none"}
_WITH_HEADERS = (".mkv", ".mov", ".mp4")  # that state the size and the rate


def is_stream(source: str) -> bool:
    """Return whether `source` can be read only once: a URL, stdin, a pipe or a capture device."""
    return source == STDIN or is_url(source) or _file_type(source) in (stat.S_IFIFO, stat.S_IFCHR)


def shown_name(source: str) -> str:
    """Return a source's name for results and messages, with no secret in it."""
    if source == STDIN:
        return "stdin"
    return source if not is_url(source) and _file_type(source) else shown_mistake(source)


class Video:
    """The main video stream of an open source, with what its header said when it was opened."""

    def __init__(
        self,
        source: str,
        timeout: float = DEFAULT_TIMEOUT,
        live: bool = False,
        card: int | None = None,
        quickly: bool = False,
    ) -> None:
        from av.format import Flags

        self.source, self.is_stream, self.card = source, is_stream(source), card
        self._patience = timeout if is_url(source) else math.inf
        self.is_unprobed = quickly and card is None and source.lower().endswith(_WITH_HEADERS)
        hints = _LIVE_PROBE if live else _NO_DECODING if self.is_unprobed else {}
        with ExitStack() as stack:
            self.container = container = _open(source, timeout, hints, card, stack)
            self.stream = stream = stack.enter_context(container).streams.best("video")
            self.kind: str = container.format.name.partition(",")[0]
            if stream is None or stream.codec_context is None or self.kind == "tty":  # tty is text
                raise InputError("it holds no video that can be decoded")
            self.codec = codec = stream.codec_context
            self.size: tuple[int, int] = (stream.height, stream.width)  # (0, 0) if not yet known
            if stream.width:
                check_size(*self.size)
            codec.options["max_pixels"] = str(MAX_PIXELS)  # sizes can change midway
            self.tick: Fraction = stream.time_base
            self.length: float = (container.duration or 0) / 1e6
            self._aspects = stream.sample_aspect_ratio, codec.sample_aspect_ratio
            self.first_pixel_aspect = self.pixel_aspect()
            flags = container.format.flags
            self.clock_may_jump = self.is_stream or bool(flags & Flags.ts_discont.value)
            # FFmpeg would make up 25 frames a second for these.
            is_bare = flags & Flags.no_timestamps.value or self.kind.endswith("_pipe")
            self.has_times = not is_bare or bool(codec.framerate)
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def use_threads(self, count: int, by_frame: bool) -> None:
        """Decode in so many threads, or 0 for the codec's choice. A card needs only one."""
        self.codec.thread_type = "AUTO" if by_frame else "SLICE"
        self.codec.thread_count = count if self.card is None else 1

    def packets(self, of_all_streams: bool = False) -> Iterator[Any]:
        """Yield the packets that hold anything, from where the file now stands."""
        due = time.monotonic() + self._patience
        with suppress(IndexError):  # how PyAV may end a file in which a stream began midway
            for packet in self.container.demux(*[] if of_all_streams else [self.stream]):
                if packet.size:
                    yield packet
                if packet.stream_index == self.stream.index:
                    due = time.monotonic() + self._patience
                elif time.monotonic() > due:  # its sound goes on, so FFmpeg sees no silence
                    raise TimeoutError

    def pixel_aspect(self) -> Fraction:
        """Return a stored pixel's width over its height, in the frames now being decoded."""
        stated, coded = self._aspects
        overruled = stated and stated != coded  # by the container, which players believe first
        return Fraction((not overruled and self.codec.sample_aspect_ratio) or stated or 1)

    def has_hung_up(self, error: Any) -> bool:
        """Return whether an error is only how FFmpeg ends a reply of no set length."""
        is_http = self.source.lower().startswith("http")
        return is_http and error.errno == errno.EIO and not self.container.size

    def ends_early(self, ends: Mapping[int, int]) -> bool:
        """Return whether the file promised more, given the tick at which each stream ended."""
        container, stream = self.container, self.stream
        if self.kind == "mov" and len(stream.index_entries) and (container.size or 0) > 0:
            last = stream.index_entries[len(stream.index_entries) - 1]
            return last.pos + last.size > container.size
        if self.kind == "avi" and container.size:
            promised = float(stream.frames * self.tick)
        elif self.kind in ("matroska", "flv"):
            promised = self.length
        else:
            return False  # other formats do not record their length
        times = [end * container.streams[index].time_base for index, end in ends.items()]
        return max(times, default=0) < promised - _END_SLACK - 1 / (stream.guessed_rate or 1)


class IdleVideos:
    """Files kept open between their segments, as opening one reads its whole index."""

    def __init__(self) -> None:
        self._idle: deque[Video] = deque()  # threads share it

    def keep(self, video: Video) -> None:
        self._idle.append(video)

    def take(self, source: str | None, card: int | None = None) -> Video | None:
        """Return an open copy of `source` if there is one, and close others on the way to it."""
        while True:
            try:
                video = self._idle.popleft()
            except IndexError:
                return None
            if (video.source, video.card) == (source, card):
                return video
            video.close()

    def close(self) -> None:
        self.take(None)


@contextmanager
def naming_faults(source: str, timeout: float = DEFAULT_TIMEOUT) -> Iterator[None]:
    """Turn FFmpeg's errors into `InputError`, and put the source's name on them."""
    import av

    kind = InputError
    try:
        yield
        return
    except (av.ExitError, TimeoutError):
        reason = stalled(timeout)
    except (av.InvalidDataError, av.EOFError):
        reason = "it is damaged, or not a video"
    except (av.FFmpegError, OSError) as error:
        reason = str(error.strerror)  # the whole message would show a URL's password
        if is_url(source) and error.errno == errno.EIO:
            reason = "cannot connect; check its address, and any TLS certificate"
    except InputError as error:
        kind, reason = type(error), str(error)
    raise kind(f"{shown_name(source)}: {reason}")  # here, so that it carries no cause


def stalled(timeout: float) -> str:
    return f"it stalled: nothing came for {timeout:g} s"


class _PipeReader:
    """FFmpeg's own reader would wait for ever on a silent pipe."""

    def __init__(self, handle: int, timeout: float | None) -> None:
        self._handle, self._timeout = handle, timeout
        self._stalled = False

    def read(self, size: int) -> bytes:
        if self._stalled:
            return b""
        can_wait = sys.platform != "win32"  # where only sockets can be waited for
        if can_wait and not select.select([self._handle], [], [], self._timeout)[0]:
            self._stalled = True
            raise TimeoutError
        return os.read(self._handle, size)


def _open(
    source: str, timeout: float, hints: dict[str, str], card: int | None, stack: ExitStack
) -> Any:
    import av

    def open_as(name: object, options: dict[str, str], **more: Any) -> Any:
        options = options | hints
        opener: Any = av.open if card is None else partial(accelerated, card, av.open)
        return opener(name, "r", container_options=options, metadata_errors="replace", **more)

    if is_url(source):
        return _open_url(escaped_login(source), timeout, open_as)
    local = {"protocol_whitelist": "file,fd"}  # keeps a playlist off the network
    # A live pipe that is given up on cannot be joined again.
    patience = None if hints is _LIVE_PROBE else timeout
    kind = _file_type(0 if source == STDIN else source)
    if source == STDIN:
        if os.isatty(0):
            raise InputError("it is a terminal; pipe a video into the command")
        return open_as("fd:" if kind == stat.S_IFREG else _PipeReader(0, patience), local)
    if kind == stat.S_IFIFO:
        handle = os.open(source, os.O_RDONLY | os.O_NONBLOCK)  # or opening would wait for a writer
        stack.callback(os.close, handle)
        return open_as(_PipeReader(handle, patience), local)
    if kind == stat.S_IFCHR:
        if sys.platform != "linux":
            raise InputError("capture devices are read on Linux only; pipe this one from ffmpeg")
        try:
            return open_as(source, {}, format="v4l2", timeout=timeout)
        except av.FFmpegError as error:
            if error.errno in (errno.ENOTTY, errno.ENODEV):
                raise InputError("it is not a video capture device") from None
            raise
    if kind not in (None, stat.S_IFREG):
        raise InputError("it is not a regular file")
    if pieces := fragments_of(source):
        return open_as(Joined([Path(source), *pieces]), local, format="mp4")
    return open_as(f"file:{source}", local)  # or a name such as 12:30.mp4 reads as a protocol


def _open_url(url: str, timeout: float, open_as: Callable[..., Any]) -> Any:
    import ssl

    import av

    from gpuped.io.logins import refusal

    options = {"tls_verify": "1", "rtsp_flags": "prefer_tcp", "allowed_media_types": "video"}
    if authorities := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = authorities
    try:
        try:
            return open_as(url, options, timeout=timeout)
        except av.InvalidDataError:
            if not url.startswith("rtsp:"):
                raise
        # Some cameras answer a request for TCP as if it had been for UDP.
        return open_as(url, options | {"rtsp_transport": "udp"}, timeout=timeout)
    except av.HTTPUnauthorizedError:
        raise refusal(url, timeout) from None
    except av.HTTPForbiddenError:
        raise LoginError("it refused access (403); check the login and its rights") from None
    except av.ProtocolNotFoundError:
        raise InputError("this build of PyAV lacks its protocol; pipe it from ffmpeg") from None


def _file_type(name: str | int) -> int | None:
    try:
        return stat.S_IFMT(os.stat(name).st_mode)  # noqa: PTH116 (it takes descriptors too)
    except (OSError, ValueError):
        return None
