"""Adapt to each camera on its first 58%, with the labels hidden, and score its last 35%.

    python -m bench.adapting DATA [--teacher detr] [--camera NAME]... [--seeds N]

DATA holds the datasets as docs/evaluation.md lays them out. Each model runs at its default
settings. With several seeds, a figure is their mean.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import gpuped
from bench.processes import run_command
from bench.results import PETS, Table, save_json, show
from gpuped.devices.threads import get_threads, set_threads
from gpuped.io.datasets import Example, read_dataset

CAMERAS = "factory", "prw", PETS
ADAPTED, SCORED = 0.58, 0.35
TIMED_FRAMES, TURNS = 20, 5


def measure(folder: Path, teacher: str | None, seed: int, output: Path) -> dict[str, float]:
    """Return one camera's figures. The model and its sheet are left in `output`."""
    frames = sorted(read_dataset(folder), key=lambda frame: (frame.name, frame.frame or 0))
    model = output / f"{folder.name}-{'taught' if teacher else 'alone'}.safetensors"
    with tempfile.TemporaryDirectory() as footage:
        for number, frame in enumerate(frames[: int(ADAPTED * len(frames))]):
            Image.fromarray(frame.read_image()).save(f"{footage}/{number}.bmp")
        options = [f"--seed={seed}", *(["--teacher", teacher] if teacher else [])]
        cost = run_command("adapt", footage, "-o", str(model), "-d", "cpu", "--overwrite", *options)

    test = frames[-int(SCORED * len(frames)) :]
    default, adapted = gpuped.load(device="cpu"), gpuped.load(model, "cpu")
    before = gpuped.evaluate(default, test)
    after = gpuped.evaluate(adapted, test)
    default_ms, adapted_ms = _milliseconds([default, adapted], test)
    return {
        "default AP50": 100 * before.ap50,
        "adapted AP50": 100 * after.ap50,
        "default found": 100 * before.recall,
        "adapted found": 100 * after.recall,
        "default false": before.false_per_image,
        "adapted false": after.false_per_image,
        "default ms": default_ms,
        "adapted ms": adapted_ms,
        "seconds": cost.seconds,
        "CPU seconds": cost.cpu_seconds,
        "MB": cost.megabytes,
    }


def _milliseconds(detectors: Sequence[gpuped.Detector], frames: Sequence[Example]) -> list[float]:
    """Time a frame on one thread at default settings, with the detectors taking turns."""
    images = [frame.read_image() for frame in frames[:: -(-len(frames) // TIMED_FRAMES)]]
    threads, seconds = get_threads(), np.empty((TURNS, len(detectors)))
    set_threads(1)
    for turn, index in np.ndindex(seconds.shape):
        start = time.thread_time()
        detectors[index].detect_batch(images)
        seconds[turn, index] = time.thread_time() - start
    set_threads(threads)
    return list(1000 * seconds.min(axis=0) / len(images))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.adapting", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--teacher")
    parser.add_argument("--camera", action="append", help="a folder in DATA; may be repeated")
    parser.add_argument("--seeds", type=int, default=1, metavar="N")
    parser.add_argument("--output", type=Path, default=Path("build"), metavar="DIR")
    options = parser.parse_args(arguments)
    table: Table = {}
    for camera in options.camera or CAMERAS:
        runs = [
            measure(options.data / camera, options.teacher, seed, options.output)
            for seed in range(options.seeds)
        ]
        table[camera] = {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}
    save_json(options.output / f"adapting-{'taught' if options.teacher else 'alone'}.json", table)
    figures = {
        name: {camera: table[camera][name] for camera in table}
        for name in next(iter(table.values()))
    }
    show(
        "", {name: row | {"mean": float(np.mean([*row.values()]))} for name, row in figures.items()}
    )


if __name__ == "__main__":
    main()
