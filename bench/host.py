"""The host's share of a GPU's work, with kernels that do nothing. It is not a GPU's throughput.

    python -m bench.host

Real CuPy runs over the stand-in driver, which skips uploads and kernels and finds nobody. What is
left is gpuped's Python, CuPy's, and the copy to pinned memory, on one thread, at 640×480.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench import stand_in
from bench.report import Row, markdown
from gpuped import Detector, Yuv, load
from gpuped.devices.selection import cupy_backend
from gpuped.devices.threads import set_threads

FRAMES, HEIGHT, WIDTH = 256, 480, 640
TURNS = 9
CARD_BYTES = 80 << 30  # which the stand-in never touches


def on_host(*shape: int) -> np.ndarray:
    return np.full((FRAMES, *shape), 128, np.uint8)


def on_card(dtype: type, *shape: int) -> Any:
    return cupy_backend().cupy.empty((FRAMES, *shape), dtype)


def planar(surface: np.ndarray) -> Yuv:
    u, v = surface[HEIGHT:].reshape(2, HEIGHT // 2, WIDTH // 2)
    return Yuv((surface[:HEIGHT], u, v))


SURFACE = (HEIGHT * 3 // 2, WIDTH)
BATCHES: dict[str, Callable[[], Any]] = {
    "Host, packed RGB": lambda: list(on_host(HEIGHT, WIDTH, 3)),
    "Host, BGR views": lambda: list(on_host(HEIGHT, WIDTH, 3)[..., ::-1]),
    "Host, RGBA": lambda: list(on_host(HEIGHT, WIDTH, 4)),
    "Host, grey": lambda: list(on_host(HEIGHT, WIDTH)),
    "Host, views of channels first": lambda: list(on_host(3, HEIGHT, WIDTH).transpose(0, 2, 3, 1)),
    "Host, YUV 4:2:0": lambda: [planar(surface) for surface in on_host(*SURFACE)],
    "Card, one uint8 array": lambda: on_card(np.uint8, HEIGHT, WIDTH, 3),
    "Card, one uint16 array": lambda: on_card(np.uint16, HEIGHT, WIDTH),
    "Card, one float32 array": lambda: on_card(np.float32, HEIGHT, WIDTH, 3),
    "Card, a list of uint8 arrays": lambda: list(on_card(np.uint8, HEIGHT, WIDTH, 3)),
    "Card, NV12": lambda: [Yuv.from_nv12(surface) for surface in on_card(np.uint8, *SURFACE)],
}


def host_share(detector: Detector) -> Iterator[Row]:
    """Each input takes turns with packed RGB, so that noise falls on both alike."""
    packed = BATCHES["Host, packed RGB"]()
    for name, make in BATCHES.items():
        batch = make()
        together, usual = _cpu_seconds(
            *(partial(detector.detect_batch, b) for b in (batch, packed))
        )
        calls = stand_in.MACHINE.calls
        calls.clear()
        detector.detect_batch(batch)
        waits = sum(count for call, count in calls.items() if call.endswith("Synchronize"))
        row: Row = {
            "Frames": name,
            f"µs a frame, in a batch of {FRAMES}": 1e6 * together / FRAMES,
            "× packed RGB": round(together / usual, 2),
            "Waits a chunk": waits / calls["cudaGraphLaunch"],
        }
        (alone,) = _cpu_seconds(partial(detector.detect, batch[0]))
        yield row | {"µs for one alone": 1e6 * alone}


def _cpu_seconds(*calls: Callable[[], object]) -> list[float]:
    """Return each call's median, once plans, graphs and buffers have been made."""
    spent = np.zeros((3 + TURNS, len(calls)))
    for turn in spent:
        for index, call in enumerate(calls):
            start = time.thread_time()
            call()
            turn[index] = time.thread_time() - start
    return np.median(spent[-TURNS:], axis=0).tolist()


def main() -> None:
    argparse.ArgumentParser("python -m bench.host", description=__doc__).parse_args()
    stand_in.install()
    stand_in.MACHINE.is_idle, stand_in.MACHINE.cards[0].memory = True, CARD_BYTES
    set_threads(1)
    rows = list(host_share(load(device="cuda")))
    print(f"{__doc__.splitlines()[0]}\n\n{markdown(rows)}")


if __name__ == "__main__":
    main()
