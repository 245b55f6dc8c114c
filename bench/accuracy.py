"""Measure the accuracy figures in the docs, apart from the papers' own.

    python -m bench.accuracy DATA [--network XML] [--model M]... [--trial T]... [--docs]

DATA holds the datasets as docs/evaluation.md lays them out. The rivals do not change, so their
figures in the record are kept, unless --model names them.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import gpuped
from bench import copies, pages
from bench.record import Record, add_shared_options
from bench.report import markdown
from bench.results import (
    ADL,
    CCTV,
    COCO,
    EVERYDAY_NEGATIVES,
    FACTORY,
    INRIA,
    NEGATIVES,
    PENN_FUDAN,
    PETS,
    PRW,
    SHANGHAI,
    Table,
)
from bench.rivals import TITLES, load_rivals, use_threads
from gpuped.cli.terminal import say
from gpuped.detectors import shipped_models
from gpuped.devices.threads import get_threads, parallel_map
from gpuped.errors import GpupedError
from gpuped.evaluation import Figures, default_threshold, score
from gpuped.evaluation.matching import FALSE, assign, iou
from gpuped.io.datasets import Example, read_dataset, read_negatives
from gpuped.training.driver import trained_on
from gpuped.training.split import held_negatives

Copier = Callable[[Sequence[Example]], list[Example]]
Detectors = Mapping[str, Any]

CHUNK = 16  # images in memory at a time
STEADY_FRAMES = 40  # of each camera


@dataclass(frozen=True)
class Trial:
    """Every `step`th image of a dataset, at the default settings unless it has a `min_height`.

    A model that was trained on the dataset gets no figures.
    """

    folder: str
    step: int = 1
    min_height: float | None = None
    prepare: Copier = list
    # Each gives one more figure: of the people found, the share still found in these copies.
    degradations: Mapping[str, Copier] = field(default_factory=dict)

    def __call__(self, data: Path, detectors: Detectors) -> Table:
        examples = self.prepare(_read(data / self.folder)[:: self.step])
        unseen = {
            name: detector
            for name, detector in detectors.items()
            if name in TITLES or examples[0].dataset not in trained_on(detector.model)
        }
        search = {"min_height": self.min_height} if self.min_height else {}
        clean = score_all(unseen, examples, **search)
        table = {name: summary(clean[name]) if name in clean else {} for name in detectors}
        for kind, degrade in self.degradations.items():
            for name, figures in score_all(unseen, degrade(examples), **search).items():
                table[name][kind] = share_kept(clean[name], figures)
        return table


def negatives(data: Path, detectors: Detectors) -> Table:
    """Each model gets the negatives that its training held out; a rival gets a like draw."""
    usual = held_negatives(read_negatives([data / NEGATIVES, data / EVERYDAY_NEGATIVES]), seed=0)
    table = {}
    for name, detector in detectors.items():
        if held := usual if name in TITLES else held_out(data, detector.model.provenance):
            figures = score_all({name: detector}, held)[name]
            everyday = [
                (found.confidence >= figures.threshold).any()
                for image, found in zip(held, figures.detections, strict=True)
                if image.dataset == EVERYDAY_NEGATIVES
            ]
            table[name] = summary(figures) | {"everyday": round(float(np.mean(everyday)), 4)}
        else:
            say(f"warning: the negatives that {name} held out cannot be found in {data}")
    return table


def steadiness(data: Path, detectors: Detectors) -> Table:
    """The share of the boxes that come or go when frames of the cameras are saved again as JPEG."""
    frames = [
        example.read_image()
        for folder in (FACTORY, PRW, ADL, PETS)
        for examples in [_read(data / folder)]
        for example in examples[:: len(examples) // STEADY_FRAMES]
    ]
    saved, table = [copies.saved_again(frame) for frame in frames], {}
    for name, detector in detectors.items():
        threshold, changed, total = default_threshold(detector), 0, 0
        results = (detector.detect_batch(some, threshold=threshold) for some in (frames, saved))
        for before, after in zip(*results, strict=True):
            pairs = assign(iou(before.xyxy[:, None], after.xyxy), np.empty((len(before), 0)))
            changed += len(before) + len(after) - 2 * int((pairs != FALSE).sum())
            total += len(before)
        table[name] = {"changed": round(changed / max(total, 1), 4)}
    return table


def bare_ground(_: Path, detectors: Detectors) -> Table:
    scored = score_all(detectors, copies.bare_ground())
    return {name: summary(figures) for name, figures in scored.items()}


TRIALS: dict[str, Callable[[Path, Detectors], Table]] = {
    "shanghai": Trial(SHANGHAI),
    "factory": Trial(FACTORY),
    "prw": Trial(PRW),
    "adl-rundle-6": Trial(ADL, step=5),
    "coco": Trial(COCO, prepare=copies.without_short),
    "cctv": Trial(CCTV, prepare=copies.without_short),
    "inria": Trial(INRIA),
    "inria-100": Trial(INRIA, min_height=100),
    "penn-fudan-100": Trial(PENN_FUDAN, min_height=100),
    "pets-50": Trial(PETS, step=10, min_height=50),
    "cropped": Trial(PENN_FUDAN, prepare=copies.cropped),
    "spoilt": Trial(
        INRIA,
        step=3,
        degradations={"leaning": copies.leaning, "night": partial(copies.degraded, copies.night)},
    ),
    "steadiness": steadiness,
    "negatives": negatives,
    "bare-ground": bare_ground,
}

_read = cache(read_dataset)


def score_all(
    detectors: Detectors, examples: Sequence[Example], **search: Any
) -> dict[str, Figures]:
    """Score each detector, reading each image once for them all."""
    found: dict[str, list[gpuped.Detections]] = {name: [] for name in detectors}
    for start in range(0, len(examples) if detectors else 0, CHUNK):
        chunk = examples[start : start + CHUNK]
        each = map if chunk[0].video else parallel_map  # a video is best read in order
        images = list(each(lambda example: example.read_image(), chunk))
        for name, detector in detectors.items():
            found[name] += detector.detect_batch(images, threshold=0, **search)
    return {
        name: score(examples, found[name], default_threshold(detector))
        for name, detector in detectors.items()
    }


def summary(figures: Figures) -> dict[str, float]:
    """Like `Figures.summary`, without COCO's AP, which is slow on crowds."""
    names = "people ap50 miss_rate mean_iou calibration_error recall false_per_image"
    return {name: round(getattr(figures, name), 4) for name in names.split()}


def share_kept(clean: Figures, spoilt: Figures) -> float:
    """Of the people found at the threshold in some images, the share found in their copies."""

    def people_found(figures: Figures) -> set[tuple[int, int]]:
        return {
            (image, person)
            for image, matches in enumerate(figures.matches)
            for person in matches.person[
                matches.correct & (matches.found.confidence >= np.float32(figures.threshold))
            ]
        }

    before = people_found(clean)
    return round(len(before & people_found(spoilt)) / max(len(before), 1), 4)


def held_out(data: Path, provenance: Mapping[str, Any]) -> list[Example]:
    """Draw the negatives again as training did. Return none if the rest are not those it used."""
    used, drawn_from = provenance.get("negatives", {}), []
    # Files from 0.2.0 do not record the order. This is that of the commands that built them.
    usual = sorted(used, key=lambda name: (name in provenance["data"], name != NEGATIVES))
    in_order = provenance.get("order_of_negatives", usual)
    for name in filter(lambda name: (data / name).is_dir(), in_order):
        if name in provenance["data"]:  # training counts a dataset's empty images as negatives
            drawn_from += [example for example in _read(data / name) if not example.is_occupied]
        else:
            drawn_from += read_negatives(data / name)
    held = held_negatives(drawn_from, provenance.get("seed", 0))
    rest = Counter(example.dataset for example in set(drawn_from) - set(held))
    return held if rest == used else []


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.accuracy", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help=f"or {', '.join(TITLES)}; by default all")
    parser.add_argument("--trial", action="append", choices=TRIALS, help="by default all")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=get_threads())
    add_shared_options(parser)
    options = parser.parse_args(arguments)
    record, rivals = Record.read(options.output), load_rivals(options.network)
    use_threads(options.threads)
    detectors = {}
    for name in options.model or [*shipped_models(), *rivals]:
        if name in TITLES and name not in rivals:
            parser.error(f"{name} needs the extra `bench`, and a network needs --network too")
        detectors[name] = rivals.get(name) or gpuped.load(name, options.device)

    for trial in options.trial or TRIALS:
        start, earlier = time.perf_counter(), record.accuracy.get(trial, {})
        kept = () if options.model else earlier.keys() & TITLES
        due = {name: detector for name, detector in detectors.items() if name not in kept}
        others = {name: figures for name, figures in earlier.items() if name not in due}
        record.accuracy[trial] = others | TRIALS[trial](options.data, due)
        record.write(options.output)
        say(f"{trial}: {time.perf_counter() - start:.0f} s")
    for rows in pages.accuracy_tables(record, detectors).values():
        print(markdown(rows))
    if options.docs:
        pages.write_docs(record)


if __name__ == "__main__":
    try:
        main()
    except GpupedError as error:
        sys.exit(f"error: {error}")
