"""A site's state in Prometheus's terms."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpuped.site.service import Site
from gpuped.site.states import STATES


def registry_of(site: Site) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SiteCollector(site))
    ProcessCollector(registry=registry)
    return registry


class _SiteCollector(Collector):
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[Metric]:
        up = _gauge("camera_up", "Whether the camera is counting", "camera")
        states = _gauge("camera_state", "1 for the camera's present state", "camera", "state")
        searched = _counter("frames_searched", "Frames searched for people", "camera")
        dropped = _counter("frames_dropped", "Frames dropped to keep up", "camera")
        people = _gauge("people_in_view", "People in the latest frame", "camera")
        inside = _gauge("inside", "People in a zone, or in less out today", "camera", "place")
        passed = _counter("passes", "People since midnight", "camera", "place", "direction")
        for camera in self._site.states():
            up.add_metric([camera.name], camera.available)
            for state in STATES:
                states.add_metric([camera.name, state], state == camera.state)
            searched.add_metric([camera.name], camera.searched)
            dropped.add_metric([camera.name], camera.dropped)
            people.add_metric([camera.name], camera.people)
            for place in (place for place in camera.places if place.counts):
                inside.add_metric([camera.name, place.name], place.counts["inside"])
                for direction in ("in", "out"):
                    passed.add_metric([camera.name, place.name, direction], place.counts[direction])
        yield from (up, states, searched, dropped, people, inside, passed)

        up = _gauge("output_up", "Whether the broker or receiver takes events", "output")
        waiting = _gauge("events_waiting", "Events that it has yet to confirm", "output")
        for output in self._site.outputs:
            up.add_metric([output.name], output.problem is None)
            waiting.add_metric([output.name], output.waiting)
        yield from (up, waiting)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"gpuped_{name}", meaning, labels=labels)


def _counter(name: str, meaning: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"gpuped_{name}", meaning, labels=labels)
