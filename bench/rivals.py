"""The detectors that gpuped is measured against. One that cannot run here is left out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpuped.devices.threads import get_threads, set_threads

NETWORK, TILED, HOG = "network", "tiled-network", "hog"
TITLES = {NETWORK: "The network", TILED: "The network, tiled", HOG: "OpenCV HOG"}


def load_rivals(network: Path | None) -> dict[str, Any]:
    """Return them by name. `network` is person-detection-0200's .xml file."""
    rivals: dict[str, Any] = {}
    if network:
        if not (find_spec("openvino") and find_spec("cv2")):
            raise SystemExit('the network needs OpenVINO and OpenCV: pip install -e ".[bench]"')
        from bench.network import Network

        rivals |= {NETWORK: Network(network, tile=None), TILED: Network(network)}
    if find_spec("cv2"):
        import cv2

        from bench.hog import Hog

        if hasattr(cv2, "HOGDescriptor"):  # which OpenCV 5's main wheel lacks
            rivals[HOG] = Hog()
    use_threads(get_threads())
    return rivals


def use_threads(count: int) -> None:
    """Give gpuped and its rivals the same number of threads."""
    set_threads(count)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(count)


@contextmanager
def on_threads(count: int) -> Iterator[None]:
    usual = get_threads()
    use_threads(count)
    try:
        yield
    finally:
        use_threads(usual)
