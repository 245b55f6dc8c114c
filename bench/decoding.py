"""Compare decoding on a card with decoding in software: the results, and then the speed.

    python -m bench.decoding [CLIP] [--model M]

Without CLIP it makes 1080p H.264 from a bundled picture. It takes under 30 s. The exit status is 1
unless frames, boxes and appearances are equal, as they must be for H.264 and HEVC.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from operator import eq
from pathlib import Path

import numpy as np
from PIL import Image

import gpuped
from bench.report import Row, markdown
from gpuped.defaults import DEFAULT_MODEL
from gpuped.devices.threads import get_threads
from gpuped.errors import GpupedError
from gpuped.io.frames import Frame
from gpuped.io.images import as_rgb
from gpuped.io.nvdec import DECODERS, CardFrame, decoding_card
from gpuped.io.video import Decoder
from gpuped.samples import sample_paths
from gpuped.tracking.appearance import describe_yuv

SIZE, RATE = (1080, 1920), 25
ENCODED, LAPS = 50, 200  # frames, and how often the clip repeats them
COMPARED = 30  # frames
SECONDS = 5  # for each timing, which includes opening the decoders


def make_clip(path: Path) -> None:
    """Pan over a street at 4 Mbit/s, as a camera might send it."""
    import av

    from bench.packets import repeat_packets

    height, width = SIZE
    street = Image.fromarray(as_rgb(sample_paths()[0])).resize((width + 2 * ENCODED, height))
    pixels = np.asarray(street)
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", RATE, {"preset": "veryfast"}, bit_rate=4_000_000)
        stream.height, stream.width = SIZE
        packets = []
        for left in range(0, 2 * ENCODED, 2):
            picture = np.ascontiguousarray(pixels[:, left : left + width])
            packets += stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24"))
        packets += stream.encode(None)
        repeat_packets(output, stream, packets, range(0, LAPS * ENCODED, ENCODED))


def compare(clip: str, detector: gpuped.Detector, card: int | None) -> list[Row]:
    ours, theirs = (list(islice(Decoder(clip, card=one), COMPARED)) for one in (card, None))
    found, expected = (
        detector.detect_batch([frame.image for frame in frames]) for frames in (ours, theirs)
    )

    def appearances(frames: list[Frame]) -> Iterator[np.ndarray]:
        return map(describe_yuv, [one.planes for one in frames], [one.xyxy for one in expected])

    pairs = list(zip(ours, theirs, strict=True))
    checks = {
        "On the card": [isinstance(frame, CardFrame) for frame in ours],
        "Equal numbers and times": [(a.number, a.time) == (b.number, b.time) for a, b in pairs],
        "Equal luma": [np.array_equal(a.luma, b.luma) for a, b in pairs],
        "Equal RGB pixels": [np.array_equal(a.pixels, b.pixels) for a, b in pairs],
        f"Equal boxes, {sum(map(len, expected))} in all": list(map(eq, found, expected)),
        "Equal appearances": list(map(np.array_equal, appearances(ours), appearances(theirs))),
    }
    return [{"Check": name, "Frames": sum(each), "Of": len(each)} for name, each in checks.items()]


def decoded(clip: str, decoder: str, detector: gpuped.Detector) -> Iterator[object]:
    return iter(Decoder(clip, threads=1, card=decoding_card(decoder, detector.device)))


def detected(clip: str, decoder: str, detector: gpuped.Detector) -> Iterator[object]:
    return detector.detect_video(clip, decoder=decoder)


def tracked(clip: str, decoder: str, detector: gpuped.Detector) -> Iterator[object]:
    return gpuped.track(clip, detector, decoder=decoder)


def rate(work: Callable[[], Iterator[object]], threads: int) -> tuple[float, float]:
    """Return the frames a second of so many threads together, and the cores that they keep busy."""
    began, cpu_began = time.monotonic(), time.process_time()

    def run(_: int) -> tuple[float, float]:
        frames = 0
        while True:
            for _frame in work():
                frames += 1
                if (seconds := time.monotonic() - began) > SECONDS:
                    return frames / seconds, (time.process_time() - cpu_began) / seconds

    with ThreadPoolExecutor(threads) as pool:
        rates, cores = zip(*pool.map(run, range(threads)), strict=True)
    return sum(rates), max(cores)


def speeds(clip: str, detector: gpuped.Detector) -> Iterator[Row]:
    works = {
        "Decoding, in one thread": (decoded, 1),
        f"Decoding, in {get_threads()} threads": (decoded, get_threads()),
        "`detect_video`": (detected, 1),
        "`track`": (tracked, 1),
    }
    for name, (work, threads) in works.items():
        row: Row = {"Work": name}
        for decoder in DECODERS:
            for _ in islice(work(clip, decoder, detector), COMPARED):  # to compile what it needs
                pass
            frames, cores = rate(partial(work, clip, decoder, detector), threads)
            row |= {f"{decoder}: frames/s": round(frames), f"{decoder}: cores": cores}
        yield row


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.decoding", description=__doc__)
    parser.add_argument("clip", nargs="?")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    detector = gpuped.load(options.model, "cuda")
    card = decoding_card("cuda", detector.device)
    with tempfile.TemporaryDirectory() as scratch:
        if not (clip := options.clip):
            make_clip(Path(clip := f"{scratch}/street.mp4"))
        checks = compare(clip, detector, card)
        print(markdown(checks), flush=True)
        print(markdown(list(speeds(clip, detector))))
    return any(row["Frames"] != row["Of"] for row in checks)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GpupedError as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: it needs the package {error.name}")
