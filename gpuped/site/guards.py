"""What every request must pass: the right host, the page's own origin, and any token."""

import base64
import hmac
import ipaddress
import re
import socket
from collections.abc import Iterable
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SAFETY = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


class Guard:
    """Wraps the whole application, so that no route can be left out.

    A site elsewhere can point a name of its own at this address, and a visitor's browser then takes
    the service for part of that site. So a request must name the address at which it arrived, this
    machine, or one of `hosts`.
    """

    def __init__(self, app: ASGIApp, token: str | None, hosts: Iterable[str]) -> None:
        self._app, self._token = app, token
        machine = socket.gethostname()
        own = [machine, f"{machine}.local"] if token else []
        self._hosts = {name.lower() for name in ("localhost", *own, *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = Headers(raw=message["headers"])
                added = {name: value for name, value in _SAFETY.items() if name not in own}
                message["headers"] = [*own.raw, *Headers(added).raw]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name = re.sub(r":\d+$", "", host).strip("[]")
        if name not in self._hosts and name != scope["server"][0].removeprefix("::ffff:"):
            return PlainTextResponse("To use this name for the service, add it to `hosts`.", 403)
        if _is_from_elsewhere(scope, headers, host):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if self._token and not hmac.compare_digest(_token_in(headers), self._token.encode()):
            ask = {"www-authenticate": 'Basic realm="gpuped", charset="UTF-8"'}
            return PlainTextResponse("Give the token as the password, with any name.", 401, ask)
        return None


def _is_from_elsewhere(scope: Scope, headers: Headers, host: str) -> bool:
    if "origin" in headers:
        return headers["origin"].lower() not in (f"http://{host}", f"https://{host}")
    is_link_to_page = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link_to_page


def _token_in(headers: Headers) -> bytes:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given.encode("latin-1") if scheme.lower() == "bearer" else b""
