"""Stream URLs: how to open one, and how to name it without giving away a secret.

Cameras put passwords in the login, the path and the query, under any name. So a name shows only
what is known to be harmless: the scheme, the host, and path segments made of everyday words.
"""

import hashlib
import re
from collections.abc import Iterable
from functools import lru_cache
from os.path import commonprefix
from pathlib import PurePath
from urllib.parse import quote

from gpuped.errors import InputError

HIDDEN = "***"

_STREAM = re.compile(r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.IGNORECASE)
_PARTS = re.compile(r"\s*([a-z][a-z0-9+.-]*)://(.*)", re.IGNORECASE | re.DOTALL)
# Neither a bare number nor a name before `#` is a camera's host; both come from passwords.
_HOST = re.compile(
    r"(?!\d+(?![\w.-]))(\[[0-9a-f:.]+(?:%[\w.-]+)?\]|[\w.-]*)(:\d{1,5})?(?=[/?]|$)", re.IGNORECASE
)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_MISTYPED = re.compile(r"\b(https?|rts?ps?|rtmps?|srt|tcp|udp):|:[^/\\].*@|\?.*=", re.IGNORECASE)
_WORDS = (
    "amp api av avi axis back bin cam camera cgi ch channel channels door entrance feed flv front "
    "gate h high hls image index isapi jpeg jpg live low m main media mjpeg mjpg mkv mp mpeg onvif "
    "play playlist preview profile realmonitor sdp stream streaming sub ts u unicast video webm"
)
_WORD = rf"(?:{_WORDS.replace(' ', '|')})"
_HARMLESS = re.compile(rf"(?:{_WORD}|\d{{1,3}}(?!\d)|[._-]){{0,8}}", re.IGNORECASE)
# These do not say which camera is meant, and they change when a password or token is renewed.
_CREDENTIAL = re.compile(r"(auth|expire|pas|pwd|secret|sig|token)[\w-]*=[^&;]*", re.IGNORECASE)


def is_url(source: str) -> bool:
    """Return whether `source` is the URL of a stream."""
    return bool(_STREAM.match(source))


@lru_cache(maxsize=1024)
def shown_url(url: str) -> str:
    """Return a URL's name for results and messages. Anything else is returned as it is.

    If part of the path or a query is hidden, four letters after `#` tell the cameras apart.

    >>> shown_url("rtsp://admin:pa/ss@10.0.0.5:554/Streaming/Channels/101")
    'rtsp://10.0.0.5:554/Streaming/Channels/101'
    >>> shown_url("rtmp://host/live/KEY")[:-4]
    'rtmp://host/live/***#'
    """
    if not (parts := _PARTS.fullmatch(url)):
        return url
    scheme, rest = parts.groups()
    if not (host := _host(rest)):
        return f"{scheme}://{HIDDEN}#{_tag(rest.rpartition('@')[2])}"
    tail = rest[host.end() :]
    path, *query = re.split(r"[?#]", tail, maxsplit=1)
    segments = [part if _HARMLESS.fullmatch(part) else HIDDEN for part in path.split("/")]
    if scheme.lower().startswith("rtmp"):  # whatever follows the application is a stream key
        segments[2:] = [HIDDEN] if segments[2:] else []
    shown = "/".join(segments) + (f"?{HIDDEN}" if query else "")
    return f"{scheme}://{host[0]}{shown}" + (f"#{_tag(host[0] + tail)}" if shown != tail else "")


def shown_mistake(argument: str) -> str:
    """Return how to show an argument that names nothing, as it may be a URL with a slip in it."""
    if _PARTS.fullmatch(argument):
        return shown_url(argument)
    return f"{HIDDEN} (a mistyped URL?)" if _MISTYPED.search(argument) else argument


def without_secrets(message: str, arguments: Iterable[str]) -> str:
    """Hide the URLs among a command's arguments in a message.

    An option that was given one by mistake may have cut it short, quoted it, changed its case, or
    taken it for a path.
    """
    urls = [one[scheme.start() :] for one in arguments if (scheme := _SCHEME.search(one))]
    names = [shown_url(url).lower() for url in urls]
    for url in urls:
        spellings = [one.lower() for one in (url, str(PurePath(url)), repr(url)[1:-1])]
        openings = re.finditer(re.escape(url[: url.index(":/") + 2]), message, re.IGNORECASE)
        for start in reversed([opening.start() for opening in openings]):
            rest = message[start:].lower()
            echo = max((commonprefix([rest, one]) for one in spellings), key=len)  # noqa: RUF071
            if not any(name.startswith(echo) for name in names):
                message = message[:start] + shown_url(url) + message[start + len(echo) :]
    return message


def escaped_login(url: str) -> str:
    """Escape the characters of a login at which FFmpeg would take the host to have ended.

    The last `@` ends a login. If the host could be read in another way too, the URL is refused.
    """
    scheme, _, rest = url.partition("://")
    login, at, address = rest.rpartition("@")
    if ":" not in login and re.search("[/?]", login):  # no password: the `@` is in a path or query
        return f"{scheme.lower()}://{rest}"
    if not (host := _host(rest)) or host.start() != len(login + at):
        raise InputError(
            "its host is not clear, so nothing was sent; check the port, and write / and ? in a "
            "password as %2F and %3F, and @ after the host as %40"
        )
    login = re.sub(r"[/?#@]", lambda found: quote(found[0], safe=""), login)
    return f"{scheme.lower()}://{login}{at}{address}"


def _host(rest: str) -> re.Match[str] | None:
    """Find the host and port in what follows `://`, if only one place could hold them."""
    starts = [0, *(at.end() for at in re.finditer("@", rest))]
    hosts = [host for start in starts if (host := _HOST.match(rest, start))]
    hosts = [host for host in hosts if host[0]] or hosts[-1:]
    return hosts[0] if len(hosts) == 1 else None


def _tag(address: str) -> str:
    """It is too short to identify a secret, and too slow to compute for sifting guesses."""
    text = _CREDENTIAL.sub("", address).encode(errors="surrogatepass")
    return hashlib.pbkdf2_hmac("sha256", text, b"gpuped", 50_000, 2).hex()
