"""A camera, the updates that flow from it, and the steps and sinks that they pass through."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuped.defaults import DEFAULT_DECODER, DEFAULT_TIMEOUT
from gpuped.detections import Detections
from gpuped.detectors.scene import Polygon
from gpuped.io.formats import Record
from gpuped.io.frames import Frame
from gpuped.io.nvdec import check_decoder
from gpuped.io.sources import Source
from gpuped.io.video import check_timing

if TYPE_CHECKING:
    from gpuped.api.detector import Detector


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a camera is read and searched, as for `Detector.detect_video`."""

    min_height: float | None = None
    max_height: float | None = None
    threshold: float | None = None
    fps: float | None = None
    frame_rate: float | None = None
    timeout: float = DEFAULT_TIMEOUT
    decoder: str = DEFAULT_DECODER
    live: bool = False

    def __post_init__(self) -> None:
        check_timing(self.fps, self.timeout, self.frame_rate)
        check_decoder(self.decoder)

    @property
    def search(self) -> dict[str, Any]:
        """The options of `Detector.detect`."""
        return {name: getattr(self, name) for name in ("min_height", "max_height", "threshold")}


class Needs(NamedTuple):
    """What a camera's steps and sinks need from where the pixels are."""

    appearance: bool = False  # of each person, for tracking, which also needs frames to have times
    thumbnails: bool = False  # and an RGB picture at the start and after a change of size
    frames: bool = False


@dataclass(frozen=True)
class Item:
    """A source, its place on its camera's timeline, and which part of it is to be read."""

    source: Source
    index: int = 0  # among the job's sources
    offset: float = 0.0  # the camera's time at the source's time 0
    since: float = -math.inf  # only frames from this time of the camera's,
    until: float = math.inf  # and before this one
    wants_picture: bool = False
    is_short: bool = False  # known to be one segment
    draft: Path | None = None  # where a worker is to draw it
    segment: int = 0  # where an earlier run stopped:
    first_frame: int = 0  # the number of that segment's first frame,
    written: int = 0  # and how many of its records it wrote

    def camera_time(self, time: float | None) -> float:
        """Return a frame's time on the timeline, which is the same however footage is cut.

        It is rounded to milliseconds. The halves that 29.97 frames/s gives go safely upwards.
        """
        return math.floor((self.offset + (time or 0.0)) * 1000 + 0.51) / 1000


@dataclass(slots=True)
class Update:
    """What has come from one source since the update before."""

    item: Item
    records: Sequence[Record] = ()
    frames: Sequence[Frame] = ()  # if they are needed, and always from a live camera
    picture: np.ndarray | None = None
    problem: str | None = None
    segment_frames: int | None = None  # set on a segment's last update
    ends_source: bool = False
    is_break: bool = False  # the camera is not watched between these records and its next
    is_last: bool = False  # the break with which the driver ends a camera
    until: float = 0.0  # the time up to which the source is done
    length: float = 0.0  # seconds in the source; 0 if unknown
    events: list[Any] = field(default_factory=list)
    event_ids: list[int] = field(default_factory=list)  # once they are stored
    camera: "Camera" = field(init=False, default=None)  # type: ignore[assignment]

    def with_records(self, records: Sequence[Record], **more: Any) -> "Update":
        """Return an update that has only these, for a step that splits one in two."""
        part = Update(self.item, records, **more)
        part.camera = self.camera
        return part


class Step:
    """Work that needs a camera's frames in order, such as tracking. Each camera has its own."""

    def take(self, update: Update) -> list[Update]:
        """Return the updates to pass on. Whatever is held back must follow at the next break.

        An `InputError` stops a live camera, and any other job.
        """
        return [update]


class Sink:
    """Takes every camera's updates after its steps, in the driver's thread."""

    def begin(self, camera: "Camera") -> None:
        """A camera's first update is about to go through its steps."""

    def write(self, update: Update) -> None:
        """Take the next update."""

    def settle(self, camera: "Camera", is_ending: bool) -> None:
        """The camera's steps have passed on all that they will for now, so they can be saved."""

    def flush(self) -> None:
        """The driver is done, or has stopped with no update half way through."""

    def close(self) -> None:
        """The driver has ended, in whatever way."""


@dataclass
class Status:
    """How a camera is doing. Any thread may read it."""

    # Each of these is a state and its cause. The first that is set is the camera's.
    failure: tuple[str, str] | None = None  # failed, for good
    outage: tuple[str, str | None] | None = ("starting", None)  # or down, or wrong password
    picture: tuple[str, str] | None = None  # frozen or black; or failed, if its places do not fit
    is_overloaded: bool = False
    searched: int = 0  # frames
    dropped: int = 0
    frame: Frame | None = None  # the latest of a live camera
    people: Detections | None = None

    @property
    def state(self) -> str:
        usual = "overloaded" if self.is_overloaded else "watching"
        return (self.failure or self.outage or self.picture or (usual,))[0]

    @property
    def problem(self) -> str | None:
        return (self.failure or self.outage or self.picture or (None, None))[1]


@dataclass(eq=False)
class Camera:
    """Sources that follow each other on one timeline, or one stream.

    Attributes
    ----------
    detectors : sequence of Detector
        One model, on each device that may search it. Cameras that share these share batches.
    ignore : tuple of Polygon
        For a live camera: people who stand in these are left out. It may change at any time.
    replay : function, optional
        Gives a source's saved records, which then stand in for detection.
    """

    name: str
    items: Sequence[Item]
    detectors: Sequence["Detector"]
    options: Options
    needs: Needs = field(default_factory=Needs)
    steps: list[Step] = field(default_factory=list)
    ignore: tuple[Polygon, ...] = ()
    replay: Callable[[Source], Iterable[Record]] | None = None
    status: Status = field(default_factory=Status)
    stopped: threading.Event = field(default_factory=threading.Event)

    @property
    def is_stream(self) -> bool:
        return self.options.live or self.items[0].source.is_stream
