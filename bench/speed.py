"""The models and their rivals on the CPU, from pixels to boxes, at default settings."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.report import Row
from bench.rivals import HOG, NETWORK, TILED, on_threads
from bench.suite import Suite, label
from gpuped.defaults import DEFAULT_MODEL
from gpuped.devices.threads import get_threads, parallel_map

CAMERAS = "Factory and PRW"
PEOPLE = "(People that the default finds in a frame)"
PLAIN_LOOP = "A plain loop"


def one_thread(suite: Suite) -> Iterator[Row]:
    """Milliseconds a frame."""
    scope, footage = suite.scope, suite.footage
    scenes = {CAMERAS: footage.cameras} if footage.cameras else {}
    for size, count, street in (
        (scope.base, scope.frames, footage.busy),
        (scope.large, scope.frames // 4, footage.street),
    ):
        scenes[f"{label(size)} street"] = street.take(size, count)
        scenes[f"{label(size)} crowd"] = footage.crowd.take(size, count)
    columns = {scene: _milliseconds(suite, frames, [1]) for scene, frames in scenes.items()}
    for name in _contenders(suite):
        yield {"Detector": name, **{scene: spent[name, 1] for scene, spent in columns.items()}}
    default, _ = suite.detectors[DEFAULT_MODEL]
    people = {
        scene: round(float(np.mean([len(found) for found in default.detect_batch(frames)])))
        for scene, frames in scenes.items()
    }
    yield {"Detector": PEOPLE, **people}


def two_threads(suite: Suite) -> Iterator[Row]:
    """How many times faster two threads are than one, on the street."""
    if get_threads() < 2:
        return
    scope, street = suite.scope, suite.footage.street
    small, large = (
        street.take(scope.base, scope.frames),
        street.take(scope.large, scope.frames // 4),
    )
    columns = {
        f"{label(scope.base)}, one by one": _milliseconds(suite, small, [1, 2]),
        f"{label(scope.base)}, in a batch": _milliseconds(suite, small, [1, 2], is_batch=True),
        f"{label(scope.large)}, one by one": _milliseconds(suite, large, [1, 2]),
    }
    for name in (*_contenders(suite), PLAIN_LOOP):
        gains = {title: spent[name, 1] / spent[name, 2] for title, spent in columns.items()}
        yield {"Detector": name, **{title: f"{gain:.1f}×" for title, gain in gains.items()}}


def _contenders(suite: Suite) -> dict[str, Any]:
    return {name: cpu for name, (cpu, _) in suite.detectors.items()} | dict(suite.rivals)


def _milliseconds(
    suite: Suite, frames: Sequence[np.ndarray], threads: Sequence[int], is_batch: bool = False
) -> dict[tuple[str, int], float]:
    """Return the time for a frame, by contender and number of threads."""
    contenders, size = _contenders(suite), frames[0].shape[:2]
    is_one_size = all(frame.shape[:2] == size for frame in frames)
    if is_untiled := TILED in contenders and is_one_size and not contenders[TILED].tiles(size):
        del contenders[TILED]  # the same work, and so the same figure
    work: dict[str, tuple[Callable[[], object], int]] = {}
    for name, detector in contenders.items():
        # HOG is slow, and does the same work whatever a frame shows.
        given = list({frame.shape: frame for frame in frames}.values()) if name == HOG else frames
        search = detector.detect_batch if is_batch else partial(_one_by_one, detector)
        work[name] = partial(search, given), len(given)
    if len(threads) > 1:
        work[PLAIN_LOOP] = partial(parallel_map, hashlib.sha256, [bytes(8 << 20)] * 8), 1

    calls = {
        (name, count): on_threads(count)(call)
        for name, (call, _) in work.items()
        for count in threads
    }
    spent = {key: 1000 * seconds / work[key[0]][1] for key, seconds in suite.race(calls).items()}
    return spent | {(TILED, count): spent[NETWORK, count] for count in threads if is_untiled}


def _one_by_one(detector: Any, frames: Sequence[np.ndarray]) -> None:
    for frame in frames:
        detector.detect(frame)
