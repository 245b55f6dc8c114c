"""Post each event to a URL, as JSON."""

import ssl
from collections.abc import Sequence

import httpx

from gpuped.counting.store import Store, StoredEvent
from gpuped.errors import InputError
from gpuped.io.urls import escaped_login
from gpuped.site.delivery import TIMEOUT, Output, Undelivered, event_json


def read_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(escaped_login(text.strip()))
        url.host.encode("idna")  # as connecting will
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) not in range(2**16):
        raise InputError("it should be a URL, as in http://127.0.0.1:9000/events")
    return url


class Webhook(Output):
    """Only a status of 2xx confirms an event. A redirect is not followed."""

    def __init__(self, store: Store, url: str) -> None:
        super().__init__("webhook", store)
        self._url, certificates = read_url(url), ssl.create_default_context()  # the system's
        self._client = httpx.Client(timeout=TIMEOUT, verify=certificates, trust_env=False)

    def _send(self, events: Sequence[StoredEvent]) -> None:
        for event in events:
            body = event_json(self._store, event)
            try:
                with self._client.stream("POST", self._url, json=body) as answer:  # left unread
                    status = answer.status_code
            except httpx.ConnectError as error:
                raise Undelivered(f"the receiver cannot be reached ({error})") from None
            except httpx.HTTPError:  # its message might quote the answer, and that the URL
                raise Undelivered("the receiver does not answer") from None
            if not httpx.codes.is_success(status):
                raise Undelivered(f"the receiver answers with status {status}")
            self._confirm(event)
