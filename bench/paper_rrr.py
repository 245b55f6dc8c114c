"""Reproduce the RRR paper on Penn-Fudan, and cross-validate the `rrr` recipe beside it.

Writes rrr-paper.json and rrr-roc.png.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import gpuped
from bench.blind import Blind
from bench.copies import degraded
from bench.hog import Hog
from bench.results import CCP, NEGATIVES, PENN_FUDAN, Table, save_json, save_plot, show, start
from gpuped.cli.terminal import progress_bar
from gpuped.detectors.rrr_regions import Segmenter
from gpuped.devices import CPU
from gpuped.evaluation import Figures, Progress, detect_all, evaluate, score
from gpuped.evaluation.plots import plot_precision_recall, plot_roc
from gpuped.evaluation.protocols import rescaled, split_folds
from gpuped.io.datasets import Example, read_dataset
from gpuped.stages.batch import Batch
from gpuped.stages.forest import forest_scores
from gpuped.stages.regions import Regions
from gpuped.stages.superpixels import SHRINK, Hierarchy, superpixels
from gpuped.stages.superpixels.layout import SPARE_SLOTS
from gpuped.training.rrr import paper as rrr_paper
from gpuped.training.rrr.scenes import MaskedScene
from gpuped.training.samples import augment

CLASSES = "upper", "middle", "lower", "background"
PUBLISHED, SIZED = "as published", "as published, told the size"
WIDE: dict[str, Any] = {"min_height": 100}
NARROW = {"min_height": 240, "max_height": 320}

Trials = dict[str, tuple[list[Example], dict[str, Any]]]  # copies of the images, and the search
Results = dict[str, dict[str, Figures]]  # by detector, then by trial


@dataclass(frozen=True)
class Remembering(Segmenter):
    """Segments each picture once, however many folds use it."""

    known: dict[int, Regions] = field(default_factory=dict)

    def segment(self, batch: Batch) -> Regions:
        key = zlib.crc32(batch.pixels)
        if key not in self.known:
            self.known[key] = super().segment(batch)
        return self.known[key]


def cross_validate_trials(
    name: str, trials: Trials, folds: int, fit: Callable[[list[Example]], Any], progress: Progress
) -> dict[str, Figures]:
    """Train on the published images of each fold, and test every copy of those left out."""
    examples = trials[PUBLISHED][0]
    found: dict[str, dict[int, Any]] = {trial: {} for trial in trials}
    for done, (training, test) in enumerate(split_folds(examples, folds)):
        progress(name, done, folds)
        detector, numbers = fit(training), [examples.index(example) for example in test]
        for trial, (copies, search) in trials.items():
            boxes = detect_all(detector, [copies[number] for number in numbers], **search)
            found[trial].update(zip(numbers, boxes, strict=True))
    return {
        trial: score(copies, [found[trial][number] for number in range(len(copies))])
        for trial, (copies, _) in trials.items()
    }


def paper(trials: Trials, segmenter: Segmenter, progress: Progress) -> tuple[Results, Table]:
    """Run the leave-one-out test and the training-set test; also score each left-out region."""
    examples = trials[PUBLISHED][0]
    labelled = {e: rrr_paper.label_example(e, segmenter, CPU, parts=3) for e in examples}
    truth, votes = [], []

    def fit(training: list[Example]) -> Any:
        model = rrr_paper.fit_regions([labelled[e] for e in training], segmenter, seed=0)
        for example in labelled.keys() - set(training):
            truth.append(labelled[example].parts % len(CLASSES))
            votes.append(forest_scores(model.classifier.forest, labelled[example].features))
        return gpuped.Detector(model, "cpu")

    results = {
        "rrr-paper": cross_validate_trials("rrr-paper", trials, len(examples), fit, progress)
    }
    detector = fit(examples)
    results["rrr-paper on its training images"] = {PUBLISHED: evaluate(detector, examples, **WIDE)}
    return results, part_figures(np.concatenate(truth), np.concatenate(votes))


def part_figures(truth: np.ndarray, votes: np.ndarray) -> Table:
    """For each class: its regions, the share labelled right, and its AUC against the rest."""
    return {
        name: {
            "regions": int((truth == number).sum()),
            "accuracy": float((votes[truth == number].argmax(axis=1) == number).mean()),
            "auc": float(roc_auc_score(truth == number, votes[:, number])),
        }
        for number, name in enumerate(CLASSES)
    }


def best_ious(labels: np.ndarray, masks: np.ndarray) -> list[float]:
    """For each person, the IoU of the best mask that can be made of whole regions."""
    areas, ious = np.bincount(labels.ravel()), []
    for person in np.unique(masks[masks > 0]):
        inside = np.bincount(labels[masks == person], minlength=len(areas))
        order = np.argsort(-inside / areas.clip(1))
        ious.append(
            (inside[order].cumsum() / (inside.sum() + (areas - inside)[order].cumsum())).max()
        )
    return ious


def compare_segmenters(examples: list[Example], paper_segmenter: Segmenter) -> Table:
    """Score Felzenszwalb's regions, and gpuped's when held to as few in each image."""
    counts = []
    ious: list[tuple[float, ...]] = []
    for example in examples:
        scene = MaskedScene.of(example)
        regions = paper_segmenter.segment(Batch.pack([scene.image], CPU))
        area = math.ceil(scene.masks.size / SHRINK**2 / max(regions.slots - SPARE_SLOTS, 1))
        ours = superpixels(scene.image, hierarchy=Hierarchy((area,), Hierarchy().thresholds[:1]))
        maps = regions.labels.reshape(example.size), ours[0]
        counts.append([labels.max() + 1 for labels in maps])
        ious += zip(*(best_ious(labels, scene.masks) for labels in maps), strict=True)
    means = zip(("Felzenszwalb", "gpuped"), np.mean(counts, 0), np.mean(ious, 0), strict=True)
    return {name: {"regions": count, "best_iou": iou} for name, count, iou in means}


def summary(figures: Figures) -> dict[str, float]:
    firsts = [len(image.correct) and image.correct[0] for image in figures.matches]
    return {
        "ap50": figures.ap50,
        "miss_rate": figures.miss_rate,
        "best_box_right": float(np.mean(firsts)),
    }


def plot(results: Results) -> Figure:
    curves = {name: trials[PUBLISHED] for name, trials in results.items()}
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    roc, precision = figure.subplots(1, 2)
    plot_roc(roc, curves)
    plot_precision_recall(precision, curves)
    labels = [text.get_text() for text in precision.get_legend().get_texts()]
    for axes in (roc, precision):
        axes.get_legend().remove()
    figure.legend(roc.lines, labels, loc="outside lower center", ncols=3, frameon=False)
    return figure


def reproduce(
    examples: list[Example], fit_rrr: Callable[[list[Example]], Any], progress: Progress
) -> tuple[Results, dict[str, Table]]:
    wide: Trials = {
        PUBLISHED: (examples, WIDE),
        "rescaled": (rescaled(examples), WIDE),
        "fogged": (degraded(augment.fade, examples), WIDE),
        "darkened": (degraded(augment.dark, examples), WIDE),
    }
    trials = wide | {SIZED: (examples, NARROW)}
    segmenter = Remembering(felzenszwalb=rrr_paper.SEGMENTER.felzenszwalb)
    results, parts = paper(wide, segmenter, progress)
    tables = {"class": parts, "segmenter": compare_segmenters(examples, segmenter)}
    results["rrr"] = cross_validate_trials("rrr", wide, 5, fit_rrr, progress)
    results["blind"] = cross_validate_trials("blind", wide, 5, Blind, progress)
    peers = ("HOG", Hog(), trials), ("HOG, paper's settings", Hog(0.5, overlap=None), [PUBLISHED])
    for name, hog, chosen in peers:
        results[name] = {
            trial: evaluate(hog, trials[trial][0], progress=progress, **trials[trial][1])
            for trial in chosen
        }
    return results, tables


def main(arguments: list[str] | None = None) -> None:
    data, output = start("paper_rrr", __doc__, arguments)
    examples, ccp = (read_dataset(data / name) for name in (PENN_FUDAN, CCP))

    def fit_rrr(training: list[Example]) -> Any:
        """Train on the two datasets that have masks, less this fold's test images."""
        return gpuped.Detector(gpuped.train([*training, *ccp], "rrr", negatives=data / NEGATIVES))

    with progress_bar() as progress:
        results, tables = reproduce(examples, fit_rrr, progress)
    figures = {name: {t: summary(f) for t, f in trials.items()} for name, trials in results.items()}
    save_json(output / "rrr-paper.json", {"detection": figures} | tables)
    save_plot(output / "rrr-roc.png", plot(results))
    for title, table in (figures | tables).items():
        show(title, table)


if __name__ == "__main__":
    main()
