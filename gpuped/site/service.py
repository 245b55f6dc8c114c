"""A running site: its file's cameras on the driver, and the outputs on the store."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date
from functools import cache
from typing import Self

from gpuped.api import Detector, load
from gpuped.counting.cameras import CountingCamera, Storing
from gpuped.counting.clock import Clock, machine_zone
from gpuped.counting.places import WHOLE_FRAME
from gpuped.counting.store import Store
from gpuped.devices import get_device
from gpuped.errors import InputError
from gpuped.io.ahead import join_threads, start_thread
from gpuped.jobs.camera import Options, Sink, Update
from gpuped.jobs.driver import Driver
from gpuped.site.delivery import Output
from gpuped.site.file import PlaceEdit, SiteFile
from gpuped.site.limits import Limits
from gpuped.site.mqtt import Mqtt
from gpuped.site.pictures import Snapshots
from gpuped.site.settings import CameraPlaces, Outline
from gpuped.site.states import CameraState, PlaceState
from gpuped.site.today import Today
from gpuped.site.webhook import Webhook

LAST_DELIVERIES = 3.0  # seconds that outputs get to finish, when the service stops


class _Failures(Sink):
    """Logs why a camera has stopped for good."""

    def write(self, update: Update) -> None:
        if update.problem:
            logging.getLogger("gpuped").error(update.problem)


class Site:
    """Any thread may ask for its state or change a place. Leaving it raises what ended it early."""

    def __init__(self, file: SiteFile, device: str) -> None:
        self._file, settings = file, file.settings
        self.clock = Clock(settings.timezone or machine_zone())
        self._places: dict[str, CameraPlaces] = dict(settings.cameras)
        self._limits: dict[str, Limits] = {}
        self._editing, self._stopped = threading.Lock(), threading.Event()
        self._fault: BaseException | None = None
        self._threads: list[threading.Thread] = []  # the driver's comes first
        get_device(device)  # its fault is not the file's
        detector_of = cache(lambda model, scene: load(model, device, scene=scene))
        with ExitStack() as stack:
            with file.blaming("output"):
                self.store = store = stack.enter_context(Store(settings.output))
            self.cameras = {name: self._camera(name, detector_of) for name in settings.cameras}
            self._today = Today(store, self.cameras, self.clock)
            self.snapshots = Snapshots(store, settings.output / "snapshots", settings.snapshots)
            self.outputs: list[Output] = []
            if settings.mqtt:
                self.outputs.append(Mqtt(store, settings.mqtt, self.states))
            if settings.webhook:
                self.outputs.append(Webhook(store, settings.webhook.get_secret_value()))
            sinks = Storing(store), self._today, self.snapshots, _Failures()
            self._driver = Driver(list(self.cameras.values()), sinks)
            stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._driver.stop()
        join_threads(self._threads[:1], None)  # visits end, and the outputs can still send that
        self._stopped.set()
        join_threads(self._threads, LAST_DELIVERIES)
        self.store.close()
        if self._fault:
            raise self._fault

    def start(self, on_fault: Callable[[], None]) -> None:
        """`on_fault` is called for what is no one camera's or receiver's, such as a full disk."""

        def guarded(work: Callable[..., None], *arguments: object) -> None:
            try:
                work(*arguments)
            except BaseException as error:
                self._fault = self._fault or error
                on_fault()

        self._threads.append(start_thread(guarded, self._driver.run))
        for run in (self.snapshots.run, *(output.run for output in self.outputs)):
            self._threads.append(start_thread(guarded, run, self._stopped))

    def edit(self, camera: str, name: str | None, place: PlaceEdit | None) -> None:
        """Add, replace or delete a place: in the file and at once, or else in neither."""
        with self._editing:
            document, places = self._file.edited(camera, name, place)
            running = self.cameras[camera]
            before = running.places, running.ignore
            running.change(places.counted(), places.ignored())  # it checks them against the frame
            try:
                self._file.save(document)
            except InputError:
                running.change(*before)
                raise
            self._places[camera], self._limits[camera].zones = places, places.zones

    def states(self) -> list[CameraState]:
        return [self.state(name) for name in self.cameras]

    def state(self, name: str) -> CameraState:
        camera, places = self.cameras[name], self._place_states(name, self.clock.today())
        status, frame, people = camera.status, camera.status.frame, camera.status.people
        problem = status.problem
        height, width = (frame and camera.size) or (None, None)
        shown = frame.geometry.shown_size if frame else None
        return CameraState(
            name=name,
            state=status.state,
            problem=problem and problem.removeprefix(f"{name}: "),
            places=places,
            people=0 if people is None else len(people),
            searched=status.searched,
            dropped=status.dropped,
            width=width,
            height=height,
            shape=shown[1] / shown[0] if shown else None,
        )

    def _place_states(self, camera: str, today: date) -> list[PlaceState]:
        places, occupancy = self._places[camera], self.cameras[camera].occupancy()
        outlines = places.outlines()
        if not (places.lines or places.zones):
            outlines = {WHOLE_FRAME: ("zone", Outline(points=()))} | outlines
        states = []
        for name, (kind, outline) in outlines.items():
            counts = {} if kind == "ignore" else self._today.counts(today, camera, name)
            if kind == "line":
                counts["inside"] = max(counts["in"] - counts["out"], 0)
            elif kind == "zone":
                counts["inside"] = len(occupancy.get(name, ()))
            states.append(PlaceState(name, kind, **dict(outline), counts=counts))
        return states

    def _camera(self, name: str, detector_of: Callable[[str, bool], Detector]) -> CountingCamera:
        given = self._file.settings.cameras[name]
        with self._file.blaming("cameras", name, "model"):
            detector = detector_of(given.model, given.scene)
        with self._file.blaming("cameras", name):
            wanted = {"min_height", "max_height", "threshold", "fps", "timeout", "decoder"}
            options = Options(**{key: getattr(given, key) for key in wanted})
            detector.search(**options.search)
            camera = CountingCamera.live(
                self.store,
                name,
                given.source.get_secret_value(),
                detector,
                given.counted(),
                options,
                given.ignored(),
                self.clock.zone,
            )
        self._limits[name] = Limits(given.zones, camera.occupancy)
        camera.steps.append(self._limits[name])
        return camera
