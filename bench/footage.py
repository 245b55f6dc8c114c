"""Measure how `gpuped detect` keeps up with a video, and how it grows with longer jobs.

    python -m bench.footage DATA/pets2009/vtest.avi [rate] [memory] [files] [start]

Every figure for the command is of a whole process, start-up included.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import gpuped
from gpuped.defaults import DEFAULT_MODEL
from gpuped.devices.threads import get_threads
from gpuped.io.video import Decoder, read_frames
from gpuped.samples import sample_paths

Figures = dict[str, float]
HELD_FRAMES = 200  # spread over the video, to time detection without decoding


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


class Bench(NamedTuple):
    video: Path
    scratch: Path
    model: str
    device: str

    def detect(self, source: Path, expected: int) -> Cost:
        """Run the command, and check that it wrote `expected` records."""
        output = self.scratch / "results.jsonl"
        options = ["-m", self.model, "-d", self.device, "-o", str(output), "--overwrite"]
        cost = run_command("detect", str(source), *options)
        if (written := output.read_text().count("\n")) != expected:
            raise SystemExit(f"{source} gave {written} records, not {expected}")
        return cost

    def frame_count(self) -> int:
        import av

        with av.open(str(self.video)) as container:
            return sum(packet.size > 0 for packet in container.demux(video=0))


def run_command(*arguments: str) -> Cost:
    # A child's peak counts the memory of the process that started it, so a small one does that.
    starter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss)"
    )
    line = [sys.executable, "-c", starter, sys.executable, "-m", "gpuped", *arguments]
    seconds, cpu_seconds, peak = map(float, subprocess.check_output(line).split())
    return Cost(seconds, cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rate(bench: Bench) -> Figures:
    """The command's frames/s against those of decoding alone and detection alone, on every core."""
    count, threads = bench.frame_count(), get_threads()

    def decode(_: int) -> None:
        for _frame in Decoder(str(bench.video), threads=1):
            pass

    with ThreadPoolExecutor(threads) as pool:
        decoding = threads * count / timed(lambda: list(pool.map(decode, range(threads))))
    spread = islice(read_frames(bench.video), 0, None, -(-count // HELD_FRAMES))
    frames = [frame.pixels for frame in spread]
    detector = gpuped.load(bench.model, bench.device)
    detector.detect_batch(frames[:32])
    detection = len(frames) / min(timed(lambda: detector.detect_batch(frames)) for _ in range(2))
    command = count / min(bench.detect(bench.video, count).seconds for _ in range(2))
    figures = {"decoding_fps": decoding, "detection_fps": detection, "command_fps": command}
    return figures | {"share": command / min(decoding, detection)}


def memory(bench: Bench) -> Figures:
    """Peak memory on the video, and on its packets ten times over."""
    import av

    count, longer = bench.frame_count(), bench.scratch / f"longer{bench.video.suffix}"
    with av.open(str(longer), "w") as output:
        for repeat in range(10):
            with av.open(str(bench.video)) as source:
                video = source.streams.video[0]
                if not repeat:
                    stream = output.add_stream_from_template(video, opaque=True)
                    stream.time_base = video.time_base
                for packet in source.demux(video):
                    if packet.pts is not None and packet.dts is not None and video.duration:
                        packet.pts += repeat * video.duration
                        packet.dts += repeat * video.duration
                        packet.stream = stream
                        output.mux(packet)
    once = bench.detect(bench.video, count).megabytes
    tenfold = bench.detect(longer, 10 * count).megabytes
    return {"once_mb": once, "tenfold_mb": tenfold, "growth": tenfold / once - 1}


def files(bench: Bench) -> Figures:
    """Seconds for 1,000 and for 10,000 JPEG files of 160×120."""
    folder, costs = bench.scratch / "images", []
    folder.mkdir()
    frames = [frame.pixels for frame in islice(read_frames(bench.video), 100)]
    for done, total in ((0, 1000), (1000, 10_000)):
        for index in range(done, total):
            top, left = 150 + index // 1000 * 10, 200 + index // 100 % 10 * 40
            crop = frames[index % len(frames)][top : top + 120, left : left + 160]
            Image.fromarray(crop).save(folder / f"{index}.jpg")
        costs.append(bench.detect(folder, total))
    few, many = costs
    figures = {"seconds_1000": few.seconds, "seconds_10000": many.seconds}
    return figures | {
        "ratio": many.seconds / few.seconds,
        "cpu_ratio": many.cpu_seconds / few.cpu_seconds,
    }


def start(bench: Bench) -> Figures:
    """The least of three runs of `--help`, and of detection in one photo."""
    return {
        "help_seconds": min(run_command("--help").seconds for _ in range(3)),
        "photo_seconds": min(bench.detect(sample_paths()[0], 1).seconds for _ in range(3)),
    }


def main() -> None:
    measures = {measure.__name__: measure for measure in (start, rate, memory, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("measures", nargs="*", default=list(measures), help=", ".join(measures))
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.video, Path(scratch), arguments.model, arguments.device)
        bench.detect(sample_paths()[0], 1)  # fills the cache of compiled code
        for name in arguments.measures:
            figures = {key: round(value, 3) for key, value in measures[name](bench).items()}
            print(json.dumps({"measure": name, "threads": get_threads(), **figures}), flush=True)


if __name__ == "__main__":
    main()
