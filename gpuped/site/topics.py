"""What is published over MQTT, and where: counts, states, and Home Assistant's discovery."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from gpuped.site.settings import MqttSettings
from gpuped.site.states import CameraState, PlaceState

_EVENTS = {"line": ["in", "out"], "zone": ["enter", "leave", "crowded", "lingering"]}


class Topics:
    def __init__(self, settings: MqttSettings) -> None:
        self._root, self._discovery = settings.topic, settings.discovery
        self.status = f"{self._root}/status"

    def of(self, *names: str) -> str:
        """Return a topic in which each name is one level, and no wildcard."""
        levels = (re.sub(r"[^\w .-]", lambda odd: quote(odd[0], ""), name) for name in names)
        return "/".join([self._root, *levels])

    def values(self, cameras: Sequence[CameraState]) -> dict[str, str]:
        """Return the retained counts and states, by topic."""
        values = {self.status: "online"}
        for camera in cameras:
            values[self.of(camera.name, "state")] = camera.state
            values[self.of(camera.name, "availability")] = ("offline", "online")[camera.available]
            for place in camera.places:
                for figure, count in place.counts.items():
                    values[self.of(camera.name, place.name, figure)] = str(count)
        return values

    def discovery(self, cameras: Sequence[CameraState]) -> dict[str, str]:
        """Return the retained messages that make each camera a device in Home Assistant."""
        messages = {}
        for camera in cameras if self._discovery else ():
            device = {"name": camera.name, "identifiers": [_identifier(self.of(camera.name))]}
            for component, entity in self._entities(camera):
                identifier = _identifier(entity["state_topic"])
                entity |= {"unique_id": identifier, "device": device | {"manufacturer": "gpuped"}}
                messages[f"{self._discovery}/{component}/{identifier}/config"] = json.dumps(entity)
        return messages

    def _entities(self, camera: CameraState) -> Iterator[tuple[str, dict[str, Any]]]:
        state = {"name": "State", "state_topic": self.of(camera.name, "state")}
        yield "sensor", state | {"entity_category": "diagnostic", "availability_topic": self.status}
        topics = self.status, self.of(camera.name, "availability")
        shared = {"availability": [{"topic": one} for one in topics], "availability_mode": "all"}
        for place in camera.places:
            for figure in place.counts:
                yield "sensor", shared | self._sensor(camera, place, figure)
            if place.counts:
                yield "event", shared | self._event(camera, place)

    def _sensor(self, camera: CameraState, place: PlaceState, figure: str) -> dict[str, Any]:
        is_total = figure != "inside"
        return {
            "name": f"{place.name} {figure}{' today' * is_total}",
            "state_topic": self.of(camera.name, place.name, figure),
            "state_class": "total_increasing" if is_total else "measurement",
            "unit_of_measurement": "people",
            "icon": "mdi:walk" if is_total else "mdi:account-group",
        }

    def _event(self, camera: CameraState, place: PlaceState) -> dict[str, Any]:
        return {
            "name": place.name,
            "state_topic": self.of(camera.name, place.name, "event"),
            "event_types": _EVENTS[place.kind],
            "value_template": "{{ dict(value_json, event_type=value_json.event) | to_json }}",
        }


def _identifier(topic: str) -> str:
    """Home Assistant takes only ASCII letters and digits here, which not every name has."""
    return f"gpuped_{hashlib.sha256(topic.encode()).hexdigest()[:16]}"
