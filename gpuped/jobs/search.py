"""From a video's frames to their people, in batches."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby, islice, repeat
from typing import TYPE_CHECKING, Any

from gpuped.api.changes import Watch, search_changes
from gpuped.detections import Detections
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError
from gpuped.io.ahead import Ahead
from gpuped.io.containers import is_stream
from gpuped.io.frames import Frame, Size
from gpuped.io.video import Decoder

if TYPE_CHECKING:
    from gpuped.api.detector import Detector

CODEC_THREADS = 4  # for a video that is not split
STREAM_FRAMES = 8  # that may wait for the detector, which takes as many as have come

Searched = tuple[list[Frame], list[Detections]]
"""Some frames in order, and the people in each."""


@dataclass(frozen=True)
class Searcher:
    """A detector and the options of its `detect`. Threads may share one."""

    detector: "Detector"
    options: Mapping[str, Any]

    def batch_size(self, size: Size) -> int:
        """Raises `InputError` if pictures of this size cannot be searched."""
        heights = self.options["min_height"], self.options["max_height"]
        return self.detector.batch_size(size, *heights)

    def search_video(self, decoder: Decoder, skip: int = 0) -> Generator[Searched, None, None]:
        """Yield a segment's frames and people. Good frames come before any `InputError`.

        The first `skip` frames, which must be a multiple of `RUN_FRAMES`, are passed over.
        """
        # A long video that is not split has to overlap decoding and searching within itself.
        is_whole = not (decoder.start or decoder.end or decoder.is_short)
        decoder.check = self.batch_size
        decoder.threads = min(get_threads(), CODEC_THREADS) if is_whole else 1
        with ExitStack() as stack:
            frames = _skipping(decoder, skip)
            if is_stream(decoder.source):  # its results must not wait for frames yet to come
                arrived = stack.enter_context(Ahead(frames, size=STREAM_FRAMES))
                yield from self.search_frames(arrived.groups(STREAM_FRAMES), overlap=False)
            else:
                batches: Iterable[list[Frame]] = self._batches(frames)
                if is_whole:
                    batches = stack.enter_context(Ahead(batches, size=1))
                else:
                    stack.enter_context(closing(frames))
                yield from self.search_frames(batches, overlap=self.detector.device.is_gpu)

    def search_frames(
        self, batches: Iterable[list[Frame]], overlap: bool, watches: Iterable[Watch] = ()
    ) -> Iterator[Searched]:
        """With `overlap`, each batch is decoded and sent while the one before is being searched.

        The frames are a video's, in order; or else `watches` has the camera of each.
        """
        watches = iter(watches or repeat(Watch()))
        sent: list[tuple[list[Frame], Any]] = []

        def finish() -> Searched:
            frames, pending = sent.pop(0)
            return frames, list(map(Frame.in_stored_pixels, frames, pending.result()))

        try:
            for detector, frames in self._by_detector(batches):
                if detector.skips_unchanged:
                    submit = partial(detector.submit, **self.options)
                    sent.append((frames, search_changes(submit, frames, watches)))
                else:
                    images = [frame.image for frame in frames]
                    sent.append((frames, detector.submit(images, **self.options)))
                if len(sent) > overlap:
                    yield finish()
        except InputError:
            if sent:
                yield finish()
            raise
        if sent:
            yield finish()

    def _by_detector(
        self, batches: Iterable[list[Frame]]
    ) -> Iterator[tuple["Detector", list[Frame]]]:
        """Places to ignore are typed in stored pixels, and the search is of displayed ones."""
        scene = self.detector.model.scene
        for batch in batches:
            if not (scene and scene.ignore):
                yield self.detector, batch
                continue
            for stretch, frames in groupby(batch, lambda frame: frame.stretch):
                is_square = stretch == (1, 1)
                yield self.detector if is_square else _stretched(self.detector, stretch), [*frames]

    def _batches(self, frames: Iterator[Frame]) -> Iterator[list[Frame]]:
        batch: list[Frame] = []
        geometry, wanted = None, 1
        try:
            for frame in frames:
                if frame.geometry is not geometry:
                    geometry, wanted = frame.geometry, self.batch_size(frame.geometry.shown_size)
                batch.append(frame)
                if len(batch) >= wanted:
                    yield batch
                    batch = []
        except InputError:
            if batch:
                yield batch
            raise
        if batch:
            yield batch


@lru_cache(8)
def _stretched(detector: "Detector", stretch: tuple[float, float]) -> "Detector":
    scene = detector.model.scene
    model = replace(detector.model, scene=scene and scene.stretched(stretch))
    return type(detector)(model, detector.device, detector.memory_budget, detector.full_search)


def _skipping(decoder: Decoder, count: int) -> Generator[Frame, None, None]:
    with closing(iter(decoder)) as frames:
        yield from islice(frames, count, None)
