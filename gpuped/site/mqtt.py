"""Publish events to an MQTT broker, and keep its retained counts up to date."""

import json
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from gpuped.counting.store import Store, StoredEvent
from gpuped.site.delivery import IDLE, TIMEOUT, Output, Undelivered, event_json
from gpuped.site.settings import MqttSettings
from gpuped.site.states import CameraState
from gpuped.site.topics import Topics

KEEP_ALIVE = 20  # seconds
REFRESH = 2 * IDLE  # seconds between looks at the counts and states
IN_FLIGHT = 10  # messages; brokers take at least so many before they have answered
_RETAINED_KEY = "retained by MQTT"


class Connection:
    """One connection, driven by its caller's thread. It queues nothing and never redials."""

    def __init__(self, settings: MqttSettings, identifier: str, will_topic: str) -> None:
        self._client = client = Client(CallbackAPIVersion.VERSION2, identifier, protocol=MQTTv5)
        self._answers: list[Any] = []  # reason codes
        self._will_topic = will_topic
        client.on_connect = client.on_publish = lambda *given: self._answers.append(given[3])
        client.on_socket_open = _send_at_once
        client.will_set(will_topic, "offline", qos=1, retain=True)
        password = settings.password and settings.password.get_secret_value()
        client.username_pw_set(settings.username, password or None)
        try:
            if settings.uses_tls:
                client.tls_set_context(ssl.create_default_context(cafile=settings.ca_file))
            port = settings.port or (8883 if settings.uses_tls else 1883)
            client.connect(settings.host, port, KEEP_ALIVE)
        except (OSError, UnicodeError) as error:
            raise Undelivered(f"the broker cannot be reached ({error})") from None
        self._await(1, "the login")

    def publish(self, messages: Sequence[tuple[str, str]], retain: bool = False) -> None:
        """Return once the broker has taken them all. With none, keep the connection alive."""
        self._step(0)
        for first in range(0, len(messages), IN_FLIGHT):
            some = messages[first : first + IN_FLIGHT]
            for topic, payload in some:
                self._client.publish(topic, payload, qos=1, retain=retain)
            self._await(len(some), "a topic")

    def close(self) -> None:
        self._client.publish(self._will_topic, "offline", retain=True)
        self._client.disconnect()

    def _await(self, count: int, what: str) -> None:
        deadline = time.monotonic() + TIMEOUT
        while len(self._answers) < count:
            if time.monotonic() > deadline:
                raise Undelivered("the broker does not answer")
            self._step(IDLE)
        answers, self._answers = self._answers, []
        if refusals := [answer for answer in answers if answer.is_failure]:
            raise Undelivered(f"the broker refuses {what} ({refusals[0]})")

    def _step(self, seconds: float) -> None:
        try:
            has_ended = self._client.loop(seconds)
        except Exception:  # paho raises errors of many kinds at what it cannot parse
            raise Undelivered("the broker's answer is not MQTT 5") from None
        if has_ended and not any(answer.is_failure for answer in self._answers):
            raise Undelivered("the broker has hung up")


def _send_at_once(_client: Client, _data: Any, opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Mqtt(Output):
    def __init__(
        self, store: Store, settings: MqttSettings, cameras: Callable[[], Sequence[CameraState]]
    ) -> None:
        super().__init__("MQTT", store)
        self._settings, self._cameras, self._topics = settings, cameras, Topics(settings)
        self._connection: Connection | None = None
        self._retained: dict[str, str | None] = {}  # as the broker has them; None if unknown
        self._refreshed = 0.0
        self._discovery: tuple[Any, dict[str, str]] = None, {}

    def _send(self, events: Sequence[StoredEvent]) -> None:
        if not self._connection:
            identifier = f"gpuped-{self._store.id}"
            self._connection = Connection(self._settings, identifier, self._topics.status)
            self._retained = dict.fromkeys(self._store.get(_RETAINED_KEY, ()))
            self._refresh(self._connection)
        topics = [self._topics.of(event.camera, event.place, "event") for event in events]
        payloads = [json.dumps(event_json(self._store, event)) for event in events]
        self._connection.publish(list(zip(topics, payloads, strict=True)))
        if events:
            self._confirm(events[-1])
        if time.monotonic() - self._refreshed > REFRESH:
            self._refresh(self._connection)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _refresh(self, connection: Connection) -> None:
        """Publish what has changed, and clear the topics of places that have gone."""
        cameras = self._cameras()
        layout = [(one.name, [(place.name, place.kind) for place in one.places]) for one in cameras]
        if layout != self._discovery[0]:
            self._discovery = layout, self._topics.discovery(cameras)
        wanted = self._discovery[1] | self._topics.values(cameras)
        if wanted.keys() != self._retained.keys():
            self._store.put(_RETAINED_KEY, list(wanted | self._retained))
        news = [
            (topic, text) for topic, text in wanted.items() if self._retained.get(topic) != text
        ]
        gone = [(topic, "") for topic in self._retained if topic not in wanted]
        connection.publish(gone + news, retain=True)
        if gone:
            self._store.put(_RETAINED_KEY, list(wanted))
        self._retained, self._refreshed = dict(wanted), time.monotonic()
