"""Eight live cameras on an overloaded machine, each dropping out now and then.

    python -m bench.live [VIDEO] [--seconds 600] [--command count] [--docs docs/live.md]

The cameras are MJPEG, MPEG-TS and RTSP servers on loopback, which loop VIDEO, or else a pan over a
bundled picture, at 640×480 and 25 frames/s. One busy process for each core competes with the
command. A frame's lag runs from when its camera sent it until its results have been written.
"""

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.loopback.cameras import KINDS, Camera, Clip
from bench.loopback.numbers import number_in, picture
from bench.report import Row, markdown, update_docs
from bench.video_path import pictures

CAMERAS, RATE, CLIP_FRAMES, KEY_FRAME_EVERY = 8, 25, 250, 25
SECONDS_BETWEEN_DROPS = 40  # for each camera, on average
TIMEOUT = 3  # seconds; shorter than some of the stalls


def numbered(video: Path | None) -> Any:
    for number, pixels in enumerate(islice(pictures(video), CLIP_FRAMES)):
        frame = np.array(Image.fromarray(pixels).resize((640, 480)))
        frame[:16, :96] = picture(number)[:16]
        yield frame


def run_command(arguments: list[str], log: Path) -> None:
    """Run gpuped, and log each frame's camera, when it was written, its number, and the memory."""
    from gpuped.cli import main
    from gpuped.jobs.run import Progress

    lines, cameras = log.open("w", buffering=1), dict[str, int]()

    def write(_: Progress, update: Any) -> None:
        """It comes after the sinks that write."""
        for frame in update.frames:
            number = number_in(frame.planes[0][:16, :, None].repeat(2, 2))
            pages = Path("/proc/self/statm").read_text().split()[1]
            camera = cameras.setdefault(update.camera.name, arguments.index(update.camera.name) - 1)
            print(camera, time.time(), number, pages, file=lines)

    Progress.write = write  # type: ignore[assignment,method-assign]
    main(arguments)


def keep_busy() -> None:
    while True:
        pass


def disturb(cameras: list[Camera], seconds: float) -> None:
    """Stall and switch off cameras at random."""
    rng, back_at = random.Random(0), [0] * len(cameras)
    for second in range(round(seconds)):
        for index, camera in enumerate(cameras):
            if second >= back_at[index]:
                camera.state = "on"
                if rng.random() < 1 / SECONDS_BETWEEN_DROPS:
                    camera.state = rng.choice(["stalled", "off"])
                    back_at[index] = second + rng.randint(1, 2 * TIMEOUT)
        time.sleep(1)


def plot(camera: np.ndarray, written: np.ndarray, lag: np.ndarray, path: Path) -> None:
    """Draw when each camera's frames were written, and how late."""
    from matplotlib.figure import Figure

    figure = Figure((8, 4), layout="constrained")
    frames, lags = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    frames.scatter(written - written[0], camera, 60, marker="|", linewidths=0.6)
    frames.set_yticks(range(CAMERAS), [f"{n + 1}: {KINDS[n % 3]}" for n in range(CAMERAS)])
    frames.set(title="Each stroke is a frame; in each gap, a camera was down", ylim=(CAMERAS, -1))
    lags.scatter(written - written[0], lag, 1)
    lags.set(xlabel="seconds", ylabel="lag in seconds", ylim=(0, max(1, lag.max())))
    figure.savefig(path, dpi=100)


def measure(video: Path | None, command: str, seconds: float, device: str) -> np.ndarray:
    """Return each frame's camera, when it was written, its number, and the memory in pages."""
    clip, spawn = Clip(numbered(video), RATE, KEY_FRAME_EVERY), multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cameras = [stack.enter_context(Camera(KINDS[n % 3], clip)) for n in range(CAMERAS)]
        output, log = (
            scratch / ("counts" if command == "count" else "people.jsonl"),
            scratch / "log",
        )
        options = ["--live", "-o", str(output), "-d", device, "--timeout", str(TIMEOUT)]
        arguments = [command, *(camera.url for camera in cameras), *options]
        job = spawn.Process(target=run_command, args=(arguments, log))
        job.start()
        stack.callback(job.kill)
        while job.is_alive() and not (log.exists() and log.stat().st_size):
            time.sleep(0.2)
        for _ in range(os.cpu_count() or 1):
            (rival := spawn.Process(target=keep_busy, daemon=True)).start()
            stack.callback(rival.kill)
        disturb(cameras, seconds)
        job.terminate()
        job.join()
        if job.exitcode:
            raise SystemExit(f"the command ended with status {job.exitcode}")
        return np.loadtxt(log)


def summarise(log: np.ndarray, picture_path: Path | None) -> Row:
    camera, written, number, pages = log.T
    lag = (written - number / RATE) % (CLIP_FRAMES / RATE)
    if picture_path:
        plot(camera, written, lag, picture_path)
    served = np.bincount(camera.astype(int), minlength=CAMERAS) / np.ptp(written)
    quarters = np.array_split(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 4)
    return {
        "Seconds": round(np.ptp(written)),
        "Lag in s: median, 99th percentile, most": ", ".join(
            f"{value:.2f}" for value in np.percentile(lag, [50, 99, 100])
        ),
        "Frames/s of the least and most served": f"{served.min():.1f}, {served.max():.1f}",
        "MB in each quarter of the run": ", ".join(f"{np.median(part):.0f}" for part in quarters),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.live", description=__doc__)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--command", choices=("detect", "track", "count"), default="count")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the run")
    parser.add_argument("--docs", type=Path, metavar="FILE", help="put the table in this page")
    options = parser.parse_args()
    log = measure(options.video, options.command, options.seconds, options.device)
    rows = [{"Command": options.command, **summarise(log, options.plot)}]
    print(markdown(rows))
    if options.docs:
        update_docs(options.docs, {"live": rows})


if __name__ == "__main__":
    main()
