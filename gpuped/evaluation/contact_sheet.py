"""One picture of a detector's worst misses and false alarms."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Rectangle

from gpuped.evaluation.figures import Figures
from gpuped.io.datasets import Example

COLUMNS = 10
LABELLED, DETECTED = "#2ecc40", "#ff4136"


class WrongBox(NamedTuple):
    example: Example
    box: np.ndarray
    confidence: float  # 0 for a person who was never found


def worst_misses(figures: Figures) -> list[WrongBox]:
    """Return the people missed at the threshold: least confidence first, then the tallest."""
    misses = []
    for image in figures.matches:
        confidence = np.zeros(len(image.example.boxes))
        confidence[image.person[image.correct]] = image.found.confidence[image.correct]
        missed = ~np.isin(range(len(confidence)), image.person) | (confidence < figures.threshold)
        misses += [
            WrongBox(image.example, image.example.boxes[row], confidence[row])
            for row in np.flatnonzero(missed)
        ]
    return sorted(misses, key=lambda miss: (miss.confidence, miss.box[1] - miss.box[3]))


def worst_false_alarms(figures: Figures) -> list[WrongBox]:
    """Return the false boxes at the threshold, the most confident first."""
    alarms = [
        WrongBox(image.example, image.found.xyxy[row], image.found.confidence[row])
        for image in figures.matches
        for row in np.flatnonzero(~image.correct & (image.found.confidence >= figures.threshold))
    ]
    return sorted(alarms, key=lambda alarm: -alarm.confidence)


def contact_sheet(results: Mapping[str, Figures]) -> Figure:
    """Return a Matplotlib figure with a row of misses and one of false alarms per detector."""
    figure = Figure(figsize=(1.4 * COLUMNS, 5.8 * len(results)), layout="constrained")
    rows = iter(figure.subfigures(2 * len(results), squeeze=False)[:, 0])
    for name, figures in results.items():
        _draw_row(next(rows), f"{name}: misses", worst_misses(figures), LABELLED)
        _draw_row(next(rows), f"{name}: false alarms", worst_false_alarms(figures), DETECTED)
    return figure


def _draw_row(row: SubFigure, title: str, mistakes: list[WrongBox], colour: str) -> None:
    shown = min(len(mistakes), COLUMNS)
    row.suptitle(f"{title}, the worst {shown} of {len(mistakes)}", parse_math=False)
    for index, (example, box, confidence) in enumerate(mistakes[:COLUMNS]):
        axes = row.add_subplot(1, COLUMNS, index + 1)
        centre = (box[:2] + box[2:]) / 2
        reach = max(box[3] - box[1], 1.5 * (box[2] - box[0]), 1) * np.array([0.5, 0.75])
        (left, top), (right, bottom) = centre - reach, centre + reach
        x0, y0 = max(int(left), 0), max(int(top), 0)
        crop = example.read_image()[y0 : max(int(bottom), 0) + 1, x0 : max(int(right), 0) + 1]
        if crop.size:
            axes.imshow(crop, extent=(x0, x0 + crop.shape[1], y0 + crop.shape[0], y0))
        outlines = [(other, LABELLED, 0.7) for other in example.boxes] + [(box, colour, 2)]
        for (x, y, x1, y1), edge, width in outlines:
            axes.add_patch(Rectangle((x, y), x1 - x, y1 - y, fill=False, ec=edge, lw=width))
        axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="equal")
        name = Path(example.name).name if example.frame is None else f"frame {example.frame}"
        verdict = f"confidence {confidence:.2f}" if confidence else "never found"
        axes.set_xlabel(f"{name[-20:]}\n{verdict}", fontsize=8, parse_math=False)
