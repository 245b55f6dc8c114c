"""The detector that users call."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np

from gpuped.api.inputs import as_images, gpu_groups, host_groups, on_host
from gpuped.api.label_maps import connected_regions
from gpuped.api.pending import Pending
from gpuped.api.results import best_first, spans, to_detections
from gpuped.api.view_check import for_other_views, submit_by_view
from gpuped.defaults import DEFAULT_DECODER, DEFAULT_TIMEOUT
from gpuped.detections import Detections
from gpuped.detectors.model import MEMORY_BUDGET, Model, Run, Search
from gpuped.detectors.scene import SHORTEST_SEARCH
from gpuped.devices import CPU, Device, get_device
from gpuped.devices.gpu import Gpu
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.errors import InputError
from gpuped.io.images import SizeCheck, check_size
from gpuped.runtime.chunks import MAX_IMAGES, image_bytes, upload_limit
from gpuped.runtime.workspace import ChunkInFlight, Workspace
from gpuped.stages.batch import Batch, Size
from gpuped.stages.rows import CANDIDATE_COLUMNS, IMAGE

GPU_MEMORY_BUDGET = 16 << 30
FRAME_BYTES_PER_PIXEL = 1.75  # YUV 4:2:0, with room for a decoder's padded rows
CPU_FRAMES_PER_THREAD = 2

Found = tuple[np.ndarray, list[Size]]
"""All images' candidate rows, sorted, and the images' sizes."""


class Detector:
    """A model on a device. Threads may share one, and it can be pickled for other processes.

    Parameters
    ----------
    model : Model
    device : {"auto", "cpu", "cuda", "cuda:N", "cuda-sim"}
    memory_budget : int, optional
        About how many bytes of working buffers to use; the boxes do not depend on it. By default,
        256 MiB for each image in progress on the CPU, and on a GPU a quarter of its free memory,
        up to 16 GiB.
    full_search : bool
        Search every frame of a video, even with a camera's model.
    """

    def __init__(
        self,
        model: Model,
        device: str | Device = "auto",
        memory_budget: int | None = None,
        full_search: bool = False,
    ) -> None:
        if memory_budget is not None and not _is_between(memory_budget, 1, 2**62):
            raise InputError(f"memory_budget must be a number of bytes, not {memory_budget!r}")
        self.model = model
        self.memory_budget = memory_budget and int(memory_budget)
        self.full_search = full_search
        self._requested = device
        self._check_size = lru_cache(1024)(partial(check_search, model))
        self._working_bytes = lru_cache(1024)(model.working_bytes)
        # By process: a forked child must neither use nor free what its parent has on a card.
        self._places: dict[int, tuple[Device, Workspace | None]] = {}
        self._place()

    @property
    def device(self) -> Device:
        return self._place()[0]

    @property
    def workspace(self) -> Workspace | None:
        """The plans and buffers that it keeps on a GPU."""
        return self._place()[1]

    @property
    def skips_unchanged(self) -> bool:
        """Whether it skips a video's frames that have not changed, as with a camera's model."""
        return bool(self.model.scene and self.model.scene.heights) and not self.full_search

    def __repr__(self) -> str:
        return f"<Detector: {self.model.method} on {self.device.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        name = self._requested if isinstance(self._requested, str) else self._requested.name
        return Detector, (self.model, name, self.memory_budget, self.full_search)

    def detect(
        self,
        image: Any,
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
    ) -> Detections:
        """Find the people in one image.

        Parameters
        ----------
        image : path, PIL image, array or Yuv
            An array is RGB, RGBA or grey, from NumPy, CuPy or any DLPack producer, with any
            strides.
        min_height, max_height : float, optional
            The heights, in pixels, of the people to look for: by default the model's own.
        threshold : float, optional
            The least confidence to report: by default the model's own, and 0 for every box.
        """
        return self.detect_batch([image], min_height, max_height, threshold)[0]

    def detect_batch(
        self,
        images: Iterable[Any],
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
    ) -> list[Detections]:
        """Like `detect`, for images of any sizes or one (N, H, W, C) array."""
        return self.submit(images, min_height, max_height, threshold).result()

    def submit(
        self,
        images: Iterable[Any],
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
    ) -> Pending:
        """Like `detect_batch`, but return as soon as a GPU has the work queued.

        Submit the next batch before asking for this one's `result()`, from one thread or several,
        and its copy and upload overlap this one's kernels. Leave the images unchanged until then.
        The CPU does its work before this returns.
        """
        search, least = self.search(min_height, max_height, threshold)

        def own(images: Iterable[Any]) -> Pending:
            finish = self._start(images, search)
            return Pending(lambda: to_detections(*finish(), self.model, least))

        def other(images: Iterable[Any]) -> Pending:
            return self._for_other_views.submit(images, min_height, max_height, threshold)

        if not (search.scene and search.scene.landmarks):
            return own(images)
        check = partial(self._check_size, search=search)
        return submit_by_view(images, search.scene.landmarks, check, own, other)

    def batch_size(
        self, size: Size, min_height: float | None = None, max_height: float | None = None
    ) -> int:
        """Return how many video frames of this height and width are best submitted together."""
        search = self.search(min_height, max_height, None)[0]
        check_size(*size)
        self._check_size(size, search=search)
        workspace = self._place()[1]
        frame_bytes = math.ceil(FRAME_BYTES_PER_PIXEL * size[0] * size[1])
        if workspace:
            each = image_bytes(size, partial(self._working_bytes, search=search))
            wanted = min(MAX_IMAGES, workspace.memory_budget // each)
        else:
            wanted = CPU_FRAMES_PER_THREAD * get_threads()
        limit = upload_limit(frame_bytes, workspace.memory_budget if workspace else 0)
        return max(min(wanted, limit // frame_bytes), 1)

    def detect_video(
        self,
        source: str | os.PathLike[str],
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
        *,
        fps: float | None = None,
        frame_rate: float | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        decoder: str = DEFAULT_DECODER,
        pixels: bool = False,
    ) -> Iterator[Any]:
        """Yield the number, the time in seconds and the `Detections` of each frame.

        A damaged video yields its good frames, then raises `InputError`.

        Parameters
        ----------
        source : path or str
            A file, a stream URL, a pipe, a capture device, or "-" for stdin.
        fps : float, optional
            Take only the first frame of every 1/fps seconds.
        frame_rate : float, optional
            The frames a second of a video with no timestamps. Without it, a file's times are NaN.
        timeout : float
            How many seconds a stream may stay silent.
        decoder : {"cpu", "cuda"}
            Whether FFmpeg's software decodes, or the detector's card.
        pixels : bool
            Also yield each frame's (H, W, 3) uint8 RGB pixels, as a fourth item.
        """
        from gpuped.jobs.camera import Options
        from gpuped.jobs.frames import detect_frames

        options = Options(
            min_height=min_height,
            max_height=max_height,
            threshold=threshold,
            fps=fps,
            frame_rate=frame_rate,
            timeout=timeout,
            decoder=decoder,
        )
        return detect_frames(source, self, options, pixels)

    def detect_regions(
        self,
        label_map: Any,
        min_height: float | None = None,
        max_height: float | None = None,
        threshold: float | None = None,
    ) -> Detections:
        """Like `detect`, from an (H, W) integer map of regions and no pixels. Needs an RRR model.

        Each connected piece of each value is one region; no value means background.
        """
        find_regions = getattr(self.model, "find_regions", None)
        if find_regions is None:
            raise InputError(f'a {self.model.method} model needs pixels; use gpuped.load("rrr")')
        search, threshold = self.search(min_height, max_height, threshold)
        labels, count = connected_regions(label_map, self.device)
        self._check_size(labels.shape, search)
        run = Run(self.device, search, self.memory_budget or MEMORY_BUDGET)
        rows = best_first(run.complete(find_regions, labels, count))
        return to_detections(rows, [labels.shape], self.model, threshold)[0]

    def search(
        self, min_height: float | None, max_height: float | None, threshold: float | None
    ) -> tuple[Search, float]:
        """Check the options; return them as a pipeline takes them, and the threshold in force."""
        if threshold is None:
            threshold = self.model.calibration.threshold
        scene = self.model.scene
        if min_height is None:
            min_height = SHORTEST_SEARCH if scene and scene.heights else self.model.min_height
        if not _is_between(threshold, 0, 1):
            raise InputError(f"threshold must be from 0 to 1, not {threshold!r}")
        if not _is_between(min_height, 1, 2**31):
            raise InputError(f"min_height must be 1 pixel or more, not {min_height!r}")
        if max_height is not None and not _is_between(max_height, min_height, math.inf):
            raise InputError(
                f"max_height must be min_height ({min_height}) or more, not {max_height!r}"
            )
        tallest = None if max_height is None or max_height > 2**31 else float(max_height)
        least_score = self.model.calibration.least_score(threshold)
        return Search(float(min_height), tallest, least_score, scene), float(threshold)

    def candidates(self, images: Iterable[Any], search: Search) -> list[np.ndarray]:
        """Return each image's int32 candidate rows, best first, neither clipped nor calibrated."""
        rows, sizes = self._find(images, search)
        return [rows[span] for span in spans(rows, len(sizes))]

    @cached_property
    def _for_other_views(self) -> "Detector":
        model, warning = for_other_views(self.model)
        logging.getLogger("gpuped").warning(warning)
        return Detector(model, self._requested, self.memory_budget)

    def _find(self, images: Iterable[Any], search: Search) -> Found:
        return self._start(images, search)()

    def _start(self, images: Iterable[Any], search: Search) -> Callable[[], Found]:
        """Begin a search; return the function that waits for it."""
        workspace = self._place()[1]
        check = partial(self._check_size, search=search)
        checked = as_images(images, check)
        if not workspace:
            found = self._find_on_cpu(checked, search, check)
            return lambda: found
        cost = partial(self._working_bytes, search=search)
        blocks: list[np.ndarray] = []
        sizes: list[Size] = []
        in_flight: list[ChunkInFlight] = []
        for stacks in gpu_groups(checked, workspace.gpu, check):
            earlier, in_flight = in_flight, workspace.submit(stacks, len(sizes), search, cost)
            blocks += workspace.collect(earlier)  # so that their pixels can go
            for stack in stacks:
                sizes += [stack.size] * stack.count
        return lambda: (_sorted(blocks + workspace.collect(in_flight)), sizes)

    def _find_on_cpu(self, images: Any, search: Search, check: SizeCheck) -> Found:
        def find(image: Any) -> tuple[np.ndarray, Size]:
            batch = Batch.pack([on_host(image, check)], CPU)
            run = Run(CPU, search, self.memory_budget or MEMORY_BUDGET)
            return self.model.find(batch, run).data, batch.sizes[0]

        blocks: list[np.ndarray] = []
        sizes: list[Size] = []
        for group in host_groups(images):
            # A thread takes a whole image, but all share each of the few that are left over.
            even = len(group) - len(group) % get_threads()
            for rows, size in (*parallel_map(find, group[:even]), *map(find, group[even:])):
                rows[:, IMAGE] += len(sizes)
                blocks.append(rows)
                sizes.append(size)
        return _sorted(blocks), sizes

    def _place(self) -> tuple[Device, Workspace | None]:
        process = os.getpid()
        if process not in self._places:
            device, workspace = get_device(self._requested), None
            if isinstance(device, Gpu):
                budget = self.memory_budget or min(
                    device.driver.free_bytes() // 4, GPU_MEMORY_BUDGET
                )
                workspace = Workspace(self.model, device, budget)
            self._places.setdefault(process, (device, workspace))
        return self._places[process]


def check_search(model: Model, size: Size, search: Search) -> None:
    """Raise `InputError` if an image of this size cannot be searched so."""
    if search.scene:
        search.scene.check_size(size)
    model.check_size(size, search)


def _sorted(blocks: list[np.ndarray]) -> np.ndarray:
    return best_first(np.concatenate(blocks or [np.empty((0, CANDIDATE_COLUMNS), np.int32)]))


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high
