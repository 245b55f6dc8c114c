"""What the video path costs beside decoding, with detection doing nothing. It is not throughput.

    python -m bench.video_path [VIDEO] [--threads 1] [--stand-in]

The detector reports the same three people in every frame at no cost. With --stand-in it is the
real one instead, on real CuPy over the stand-in driver, whose kernels do nothing and find nobody.
VIDEO, or else a pan over a bundled picture, is encoded as H.264 at 640×480 and at 64×48. The
contenders take turns in one process, so start-up is left out.
"""

import argparse
import io
import os
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import numpy as np
from PIL import Image

from bench.packets import repeat_packets
from bench.report import Row, markdown
from gpuped import Detections, Detector, load
from gpuped.api.pending import Pending
from gpuped.cli import app
from gpuped.devices.threads import get_threads, set_threads
from gpuped.io.images import as_rgb
from gpuped.io.video import read_frames
from gpuped.samples import sample_paths

CLIPS = {(480, 640): 3000, (48, 64): 20_000}  # frames, by size
KEY_FRAME_EVERY = 50
GPU_BATCH = 64  # frames
TURNS = 7
PEOPLE = Detections(
    np.array([[10.5, 3.25, 22.0625, 40], [30, 5.5, 41.125, 44.75], [2, 1, 9.5, 30.1875]], "f"),
    np.array([0.912345, 0.823456, 0.734567], "f"),
)


def pictures(video: Path | None) -> Iterator[np.ndarray]:
    while video:
        yield from (frame.pixels for frame in read_frames(video))
    street = as_rgb(sample_paths()[0])
    for left in cycle([*range(60), *range(60, 0, -1)]):
        yield street[:, left : left + street.shape[1] - 60]


def encode(video: Path | None, path: Path, size: tuple[int, int], count: int) -> None:
    """Encode 500 frames, and repeat their packets until there are `count`."""
    with av.open(str(path), "w") as output:
        options = {"preset": "veryfast", "g": str(KEY_FRAME_EVERY)}
        stream = output.add_stream("libx264", 25, options, height=size[0], width=size[1])
        packets = []
        for pixels in islice(pictures(video), 500):
            picture = np.array(Image.fromarray(pixels).resize(size[::-1]))
            packets += stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24"))
        packets += stream.encode(None)
        repeat_packets(output, stream, packets, range(0, count, 500))


def decode_on_every_thread(path: Path) -> None:
    """Bare decoding at its best: each thread has the whole file, and so nothing to share."""

    def decode(_: int) -> None:
        with av.open(str(path)) as container:
            container.streams.video[0].thread_count = 1
            deque(container.decode(video=0), 0)

    with ThreadPoolExecutor(get_threads()) as pool:
        list(pool.map(decode, range(get_threads())))


def measure(path: Path, count: int, device: str) -> dict[str, np.ndarray]:
    """Return each contender's µs a frame in each turn, by the clock and in CPU time."""
    detector, output = load(device=device), path.with_suffix(".jsonl")

    def command() -> None:
        with redirect_stderr(io.StringIO()):
            app(
                ["detect", str(path), "-d", device, "-o", str(output), "--overwrite"],
                standalone_mode=False,
            )

    contenders: dict[str, tuple[Callable[[], Any], int]] = {
        "Bare decoding": (lambda: decode_on_every_thread(path), count * get_threads()),
        "detect_video": (lambda: deque(detector.detect_video(path), 0), count),
        "The command": (command, count),
    }
    costs = {name: np.zeros((1 + TURNS, 2)) for name in contenders}
    for turn in range(1 + TURNS):
        for name, (work, frames) in contenders.items():
            start = time.perf_counter(), time.process_time()
            work()
            costs[name][turn] = np.subtract((time.perf_counter(), time.process_time()), start)
            costs[name][turn] *= 1e6 / frames
    if (written := output.read_text().count("\n")) != count:
        raise SystemExit(f"the command wrote {written} records, not {count}")
    return {name: cost[1:] for name, cost in costs.items()}


def table(video: Path | None, device: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        for (height, width), count in CLIPS.items():
            encode(video, path := Path(scratch, f"{width}.mp4"), (height, width), count)
            costs = measure(path, count, device)
            bare = costs["Bare decoding"]
            for name, cost in costs.items():
                share, extra = np.median(bare / cost, axis=0), np.median(cost - bare, axis=0)
                yield {
                    "Frames": f"{width}×{height}",
                    "Through": name,
                    "µs a frame": float(np.median(cost[:, 0])),
                    "Of bare decoding's rate": f"{share[0]:.0%}",
                    "The same in CPU time": f"{share[1]:.0%}",
                    "More µs of CPU": round(extra[1]),
                }


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.video_path", description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--threads", type=int, default=1, help="and as many cores")
    parser.add_argument("--stand-in", action="store_true")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # or the writer's thread would have a core to itself
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    set_threads(options.threads)
    if options.stand_in:
        from bench import stand_in

        stand_in.install()
        stand_in.MACHINE.is_idle, stand_in.MACHINE.cards[0].memory = True, 80 << 30
        rows = list(table(options.video, "cuda"))
    else:
        idle: dict[str, Any] = {
            "submit": lambda _, images, **__: Pending(lambda: [PEOPLE] * len(images)),
            "batch_size": lambda *_: GPU_BATCH,
        }
        with patch.multiple(Detector, **idle):
            rows = list(table(options.video, "cpu"))
    print(markdown(rows))


if __name__ == "__main__":
    main()
