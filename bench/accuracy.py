"""Measure every accuracy figure in the docs, apart from the papers' own.

    python -m bench.accuracy DATA [--model M]... [--row R]... [--output FILE]

DATA holds the datasets as docs/evaluation.md lays them out.
"""

import argparse
import io
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import gpuped
from bench.results import INRIA, NEGATIVES, PENN_FUDAN, PETS, save_json
from gpuped.cli.terminal import print_table, progress_bar, say
from gpuped.defaults import DEFAULT_MIN_HEIGHT
from gpuped.detectors import shipped_models
from gpuped.devices.threads import get_threads, set_threads
from gpuped.evaluation import Figures, Progress, evaluate
from gpuped.evaluation.matching import iou, reshape
from gpuped.evaluation.protocols import rescaled
from gpuped.io.datasets import Example, read_dataset, read_negatives
from gpuped.training.driver import trained_on
from gpuped.training.samples import augment
from gpuped.training.split import held_negatives

COLUMNS = {
    "ap50": "AP50",
    "miss_rate": "MR",
    "recall": "found",
    "false_per_image": "false/image",
    "calibration_error": "ECE",
    "mean_iou": "IoU",
    "fixed_aspect_iou": "fixed IoU",
}


def jpeg(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Heavy compression, which training never applies."""
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(5, 11)))
    return np.array(Image.open(file))


def degraded(degrade: augment.Degradation, examples: list[Example]) -> list[Example]:
    """Spoil each image with a seed of its own, so that every detector sees the same copies."""

    def read(seed: int) -> np.ndarray:
        return degrade(examples[seed].read_image(), np.random.default_rng(seed))

    return [replace(e, read_image=partial(read, seed)) for seed, e in enumerate(examples)]


@dataclass(frozen=True)
class Row:
    folder: str
    min_height: float = 100
    prepare: Callable[[list[Example]], list[Example]] = list
    how: str = "test"  # or "negatives" or "adapt"


ROWS = {
    "inria": Row(INRIA),
    "inria-default": Row(INRIA, DEFAULT_MIN_HEIGHT),
    "negatives": Row(NEGATIVES, DEFAULT_MIN_HEIGHT, how="negatives"),
    "penn-fudan": Row(PENN_FUDAN),
    "penn-fudan-default": Row(PENN_FUDAN, DEFAULT_MIN_HEIGHT),
    "penn-fudan-rescaled": Row(PENN_FUDAN, prepare=rescaled),
    "grey": Row(INRIA, prepare=partial(degraded, augment.grey)),
    "fog": Row(INRIA, prepare=partial(degraded, augment.fade)),
    "dark": Row(INRIA, prepare=partial(degraded, augment.dark)),
    "noise": Row(INRIA, prepare=partial(degraded, augment.noise)),
    "inverted": Row(INRIA, prepare=partial(degraded, augment.invert)),
    "jpeg": Row(INRIA, prepare=partial(degraded, jpeg)),
    "pets": Row(PETS, 50, lambda frames: frames[::10]),
    "pets-last-300": Row(PETS, 50, lambda frames: frames[-300:]),
    "pets-adapted": Row(PETS, 50, lambda frames: frames[-300:], how="adapt"),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    device: str
    progress: Progress

    def measure(self, name: str, row: Row) -> dict[str, float] | None:
        """Return one detector's figures, or None where the row does not apply to it."""
        search: dict[str, Any] = {"min_height": row.min_height, "progress": self.progress}
        detector = self._load(name)
        model, more = getattr(detector, "model", None), {}
        if row.how != "test" and not model:
            return None
        if row.how == "negatives":
            seed = detector.model.provenance.get("seed", 0)
            held = held_negatives(read_negatives(self.data / row.folder), seed)
            rate = evaluate(detector, held, **search).false_per_image
            return {"images": len(held), "false_per_image": rate}
        examples = row.prepare(_read(self.data / row.folder))
        if model and examples[0].dataset in trained_on(model):
            return None
        if row.how == "adapt":
            if detector.model.method != "cascade":
                return None
            start, frames = time.perf_counter(), _read(self.data / row.folder)[:400:4]
            adapted = gpuped.train(frames, base=name, device=self.device, progress=self.progress)
            more["training_seconds"] = round(time.perf_counter() - start, 1)
            detector = gpuped.Detector(adapted, self.device)
        return _summary(evaluate(detector, examples, **search)) | more

    def _load(self, name: str) -> Any:
        if name != "hog":
            return gpuped.load(name, self.device)
        import cv2

        from bench.hog import Hog

        cv2.setNumThreads(get_threads())
        return Hog()


_read = cache(read_dataset)


def fixed_aspect_iou(figures: Figures) -> float:
    """Return the mean IoU of the correct boxes if all had the one aspect that suits them best."""
    found = np.concatenate([image.found.xyxy[image.correct] for image in figures.matches])
    people = np.concatenate([m.example.boxes[m.person[m.correct]] for m in figures.matches])
    sums = [iou(reshape(found, aspect), people).sum() for aspect in np.arange(0.2, 0.7, 0.005)]
    return float(max(sums)) / max(len(found), 1)


def _summary(figures: Figures) -> dict[str, float]:
    return figures.summary() | {"fixed_aspect_iou": round(fixed_aspect_iou(figures), 4)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help="a model, or hog; by default all")
    parser.add_argument("--row", action="append", choices=ROWS, help="by default all")
    parser.add_argument("--output", type=Path, help="a JSON file to add the figures to")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args(arguments)
    set_threads(options.threads)
    output = options.output
    results = json.loads(output.read_text()) if output and output.exists() else {}
    with progress_bar() as progress:
        bench = Bench(options.data, options.device, progress)
        for row in options.row or ROWS:
            for name in options.model or [*shipped_models(), "hog"]:
                if figures := bench.measure(name, ROWS[row]):
                    results.setdefault(row, {})[Path(name).stem] = figures
                    say(f"{row}, {name}: {figures}")
                if figures and output:
                    save_json(output, results)
    rows = [
        [row, name, *(f"{figures[field]:.3f}" if field in figures else "" for field in COLUMNS)]
        for row in ROWS
        for name, figures in results.get(row, {}).items()
    ]
    print_table(["row", "detector", *COLUMNS.values()], rows)


if __name__ == "__main__":
    main()
