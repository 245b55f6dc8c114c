"""Open video files and streams, and tell whether they are whole."""

import errno
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuped.errors import InputError
from gpuped.io.images import MAX_PIXELS, SizeCheck, check_size

VIDEO_SUFFIXES = {
    ".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".gif", ".h264", ".h265", ".hevc",
    ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".ts", ".webm", ".wmv", ".y4m",
}  # fmt: skip
_URL = re.compile(r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_SECRET = re.compile(r"((?:auth|credential|key|pass|pwd|secret|sig|token)[\w-]*=)[^&;]*", re.I)
_END_SLACK = 0.25  # seconds by which a whole file may fall short of the length in its header


def is_url(source: str) -> bool:
    """Return whether `source` names a stream."""
    return bool(_URL.match(source))


def shown_name(source: str) -> str:
    """Return a source's name for results and messages: a URL loses its login and its tokens."""
    return _SECRET.sub(r"\1***", _LOGIN.sub("", source)) if is_url(source) else source


@contextmanager
def open_video(source: str, timeout: float, check: SizeCheck | None = None) -> Iterator[Any]:
    """Yield the main video stream of a file or URL. FFmpeg's errors become `InputError`."""
    import av

    try:
        with _open(source, timeout) as container:
            stream = container.streams.best("video")
            is_text = container.format.name == "tty"  # FFmpeg would play it on a terminal
            if stream is None or stream.codec_context is None or is_text:
                raise InputError("it holds no video that can be decoded")
            if stream.width:
                check_size(stream.height, stream.width)
                if check:
                    check((stream.height, stream.width))
            stream.codec_context.options["max_pixels"] = str(MAX_PIXELS)  # sizes can change midway
            yield stream
        return
    except (av.ExitError, TimeoutError):
        reason = f"it stalled: nothing came for {timeout:g} s"
    except (av.InvalidDataError, av.EOFError):
        reason = "it is damaged, or not a video"
    except av.FFmpegError as error:
        reason = str(error.strerror)  # the whole message would show a URL's password
        if is_url(source) and error.errno == errno.EIO:
            reason = "cannot connect; check its address, and any TLS certificate"
    except InputError as error:
        reason = str(error)
    raise InputError(f"{shown_name(source)}: {reason}") from None


def ends_early(stream: Any, reached: float) -> bool:
    """Return whether a file whose packets end at `reached` seconds promised more."""
    container = stream.container
    kind = container.format.name.partition(",")[0]
    if kind == "mov" and len(stream.index_entries) and container.size > 0:
        last = stream.index_entries[len(stream.index_entries) - 1]
        return last.pos + last.size > container.size
    if kind == "avi":
        promised = float(stream.frames * stream.time_base)
    elif kind in ("matroska", "flv"):
        promised = (container.duration or 0) / 1e6
    else:
        return False  # other formats do not record their length
    return reached < promised - _END_SLACK - 1 / (stream.guessed_rate or 1)


def _open(source: str, timeout: float) -> Any:
    import av

    if is_url(source):
        options = {"tls_verify": "1", "rtsp_flags": "prefer_tcp"}
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        return av.open(
            source, container_options=options, timeout=timeout, metadata_errors="replace"
        )
    if Path(source).exists() and not Path(source).is_file():
        raise InputError("it is not a regular file")
    # The prefix keeps a name such as 12:30.mp4 from reading as a protocol, and the whitelist keeps
    # a playlist off the network.
    options = {"protocol_whitelist": "file"}
    return av.open(f"file:{source}", container_options=options, metadata_errors="replace")
