"""Say why a camera has refused a login. FFmpeg gives only the status."""

import re
import socket
import ssl
from contextlib import ExitStack, suppress
from http.client import HTTPException, parse_headers
from urllib.parse import urlsplit

from gpuped.errors import LoginError

_PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtsps": 322}
_SHA = re.compile(r'algorithm\s*=\s*"?(SHA-[\d-]*\d)', re.IGNORECASE)


def refusal(url: str, timeout: float) -> LoginError:
    """Return the error for a URL, as `escaped_login` gives it, that was answered with 401."""
    if "@" not in urlsplit(url).netloc:
        return LoginError("it wants a login (401); put USER:PASSWORD@ before its host")
    digests = [one for one in _challenges(url, timeout) if one.lower().startswith("digest")]
    if digests and (algorithm := _SHA.search(digests[-1])):  # FFmpeg answers only the last
        return LoginError(
            f"it asks for a {algorithm[1].upper()} digest of the password, which FFmpeg cannot "
            "give; set its authentication to MD5 digests"
        )
    return LoginError("it refused the login (401); check the user name and password")


def _challenges(url: str, timeout: float) -> list[str]:
    """Ask again with no login, which counts as no attempt, to hear how one should be sent."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    if parts.scheme.startswith("rtsp"):
        request = f"DESCRIBE {parts.scheme}://{host}{parts.path} RTSP/1.0\r\nCSeq: 1\r\n\r\n"
    else:
        request = f"GET {parts.path or '/'} HTTP/1.0\r\nHost: {host}\r\n\r\n"
    with suppress(OSError, ValueError, KeyError, HTTPException), ExitStack() as stack:
        address = parts.hostname, parts.port or _PORTS[parts.scheme]
        connection = stack.enter_context(socket.create_connection(address, timeout))
        if parts.scheme.endswith("s"):
            context = ssl.create_default_context()
            secured = context.wrap_socket(connection, server_hostname=parts.hostname)
            connection = stack.enter_context(secured)
        connection.sendall(request.encode())
        reply = stack.enter_context(connection.makefile("rb"))
        reply.readline(1024)
        return parse_headers(reply).get_all("WWW-Authenticate", [])
    return []
