"""Made-up footage whose frames show their own numbers, and a model that reads them.

Run as a program, this is `gpuped` with that model known. Dask workers preload it.
"""

import json
import os
import time
import zlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench.loopback.numbers import number_in, picture
from gpuped import detectors
from gpuped.cli import main
from gpuped.detectors.model import Calibration, Model
from gpuped.errors import DeviceError
from gpuped.io.images import as_rgb
from gpuped.io.model_file import write_model
from gpuped.samples import sample_paths
from gpuped.stages.batch import pixel_offsets
from gpuped.stages.rows import CANDIDATE_COLUMNS, SUBPIXEL

NOBODY = 4095  # the model finds no one in the picture with this number
OPEN_GOP = {"x264-params": "open-gop=1:keyint=30:min-keyint=30:scenecut=0:bframes=3:b-adapt=0"}


PERSON = (42, 27, 83, 136)  # in `crop`


def crop():
    """A piece of the bundled sample, with one person in it."""
    return as_rgb(sample_paths()[0])[260:420, 60:188].copy()


def save_image(path, number=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(number)).save(path)
    return path


def save_video(path, frames, rate=25, times=None, codec="libx264", options=OPEN_GOP, **more):
    """Write pictures, or so many numbered ones. `more` has size, pix_fmt, container, prepare."""
    av = pytest.importorskip("av")
    if isinstance(frames, int):
        frames = [picture(number, *more.get("size", ())) for number in range(frames)]
    height, width = frames[0].shape[:2]
    tick = Fraction(1, 1000) if times else 1 / Fraction(rate)
    with av.open(f"file:{path}", "w", container_options=more.get("container", {})) as container:
        stream = container.add_stream(codec, Fraction(rate), options, time_base=tick)
        stream.height, stream.width, stream.pix_fmt = height, width, more.get("pix_fmt", "yuv420p")
        stream.codec_context.thread_count = 1
        more.get("prepare", id)(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = round(times[number] / tick) if times else number, tick
            container.mux(stream.encode(frame.reformat(format=stream.pix_fmt, threads=1)))
        container.mux(stream.encode(None))
    return path


def restamp(path, new_time):
    """Copy a video, each packet at `new_time(number, seconds)`, or left out if that is None."""
    av = pytest.importorskip("av")
    copy = Path(path).with_stem(f"{Path(path).stem}-restamped")
    with av.open(str(path)) as old, av.open(str(copy), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(packet for packet in old.demux() if packet.size):
            seconds = packet.pts * packet.time_base
            if (moved := new_time(number, seconds)) is not None:
                shift = round((moved - seconds) / packet.time_base)
                packet.dts = None if packet.dts is None else packet.dts + shift
                packet.pts, packet.stream = packet.pts + shift, stream
                new.mux(packet)
    return copy


@dataclass(frozen=True, kw_only=True, eq=False)
class NumberReader(Model):
    """Finds one "person", whose box tells the picture's number and whose score is a checksum.

    At the number that names the file `$HOLD`, it writes its process id to `$HOLD.pid` and waits
    for the file to go. At the number in `$FAIL` its device fails.
    """

    method = "number-reader"

    @property
    def part_count(self):
        return 3

    @property
    def stays_on_device(self):
        return False

    def working_bytes(self, size, search):
        return 1

    def find(self, batch, run):
        rows, found = run.rows("kept", len(batch.sizes), CANDIDATE_COLUMNS), []
        for index, start in enumerate(pixel_offsets(batch.sizes)[:-1]):
            height, width = batch.sizes[index]
            pixels = batch.pixels[start : start + 3 * height * width].reshape(height, width, 3)
            number = number_in(pixels)
            _misbehave(number)
            x, y = number % 64, 20 + number // 64
            points = np.array([x, y, x + 12, y + 30, x + 6, y + 5, x + 6, y + 15, x + 6, y + 25])
            if number != NOBODY:
                found.append([[index, zlib.crc32(pixels) % 2000, *points * SUBPIXEL]])
        rows.extend([np.array(row, np.int32) for row in found])
        return rows


def _misbehave(number):
    if os.environ.get("FAIL") == str(number):
        raise DeviceError("an illegal memory access was encountered")
    hold = Path(os.environ.get("HOLD", ""))
    if hold.is_file() and hold.name == str(number):
        Path(f"{hold}.pid").write_text(f"{os.getpid()}\n")
        wait_until(lambda: not hold.exists())


REGISTRATION = {NumberReader.method: "tests.footage.NumberReader"}


def dask_setup(worker):
    detectors.METHODS.update(REGISTRATION)


def save_model(path, threshold=0.1):
    write_model(NumberReader(calibration=Calibration(threshold=threshold)), Path(path))
    return path


def number_of(record):
    """The number that `NumberReader` saw, from its jsonl record."""
    x, y = record["xyxy"][0][:2]
    return int(x + 64 * (y - 20))


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


if __name__ == "__main__":
    dask_setup(None)
    main()
