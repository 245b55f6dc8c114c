"""One picture of what was learned: the scene, some labels, and boxes before and after."""

from itertools import product

import numpy as np
from PIL import Image, ImageDraw

from gpuped.adaptation.agreement import match_strictly
from gpuped.adaptation.fitting import Fitted
from gpuped.adaptation.footage import evenly
from gpuped.adaptation.pseudo_labels import PseudoLabels
from gpuped.detections import Detections
from gpuped.detectors.scene import Scene, feet
from gpuped.evaluation.matching import FALSE
from gpuped.io.datasets import Example
from gpuped.io.drawing import BOX_COLOUR, contact_sheet, draw

SEARCHED, SHORTEST, DOUBTFUL = (60, 160, 255), (255, 255, 255), (255, 220, 0)
IGNORED, UNSEARCHED = (255, 50, 50, 110), (0, 0, 0, 150)
MARKS = 4, 7  # rows and columns of the places at which heights are drawn


def draw_contact_sheet(labelled: PseudoLabels, outcome: Fitted) -> np.ndarray:
    """Return three rows of three panels. The last two rows show held-out frames."""
    busy = sorted(labelled.examples, key=lambda example: -len(example.boxes))
    samples = evenly([one for one in labelled.examples if one in busy[: len(busy) // 2]], 2)
    panels = {
        "Scene: heights searched, from white to blue. Dark: none. Red: ignored": _scene(
            labelled.scene, labelled.empty_view, np.concatenate([one.boxes for one in busy])
        )
    }
    for number, example in enumerate(samples, 1):
        panels[f"Labels {number}, by {labelled.labeller}. Yellow: doubtful"] = _labels(example)
    shown = _most_changed(outcome)
    for title, found in (("Before", outcome.before), ("After", outcome.after)):
        for number, at in enumerate(shown, 1):
            panels[f"{title}, held-out frame {number}"] = draw(
                outcome.held[at].read_image(), found[at]
            )
    return contact_sheet(panels)


def _most_changed(outcome: Fitted) -> list[int]:
    """Choose, in each third of the held-out frames, the one that changed most, for good or ill."""

    def mistakes(example: Example, found: Detections) -> int:
        is_right = match_strictly(example, found).person != FALSE
        return len(example.boxes) - 2 * int(is_right.sum()) + len(is_right)

    changes = [
        abs(mistakes(example, before) - mistakes(example, after)) + len(example.boxes) / 100
        for example, before, after in zip(outcome.held, outcome.before, outcome.after, strict=True)
    ]
    thirds = np.array_split(np.arange(len(changes)), 3)
    return [max(third.tolist(), key=changes.__getitem__) for third in thirds if len(third)]


def _labels(example: Example) -> np.ndarray:
    picture = Image.fromarray(example.read_image())
    pen, line = ImageDraw.Draw(picture), max(round(max(picture.size) / 400), 1)
    for boxes, colour in ((example.ignore, DOUBTFUL), (example.boxes, BOX_COLOUR)):
        for box in boxes.tolist():
            pen.rectangle(box, None, colour, line)
    return np.array(picture)


def _scene(scene: Scene, empty_view: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Draw on the empty view where people stood, and how tall they may be here and there."""
    assert scene.heights
    size = height, width = scene.heights.size
    picture = Image.fromarray(empty_view).resize((width, height))
    least, (_, tallest) = scene.heights.least, scene.heights.grids(size)
    shade = Image.fromarray(np.where(tallest > least, 0, UNSEARCHED[3]).astype(np.uint8))
    picture.paste(UNSEARCHED[:3], mask=shade.resize(picture.size, Image.Resampling.NEAREST))
    pen, line = ImageDraw.Draw(picture, "RGBA"), max(round(max(size) / 400), 1)
    for polygon in scene.ignore:
        pen.polygon(polygon.corners(size).ravel().tolist(), IGNORED)
    for point in feet(people).tolist():
        pen.circle(point, line, BOX_COLOUR)
    rows, columns = MARKS
    for row, column in product(range(rows), range(columns)):  # staggered, or they would overlap
        x, y = (column + (row + 0.5) / rows) / columns * width, (row + 0.7) / rows * height
        (low,), (high,) = scene.heights.at(np.array([[x, y]]), size)
        low = max(low, least)
        if high > low and not any(one.holds(np.array([[x, y]]), size) for one in scene.ignore):
            pen.line((x, y, x, y - high), SEARCHED, 2 * line)
            pen.line((x, y, x, y - low), SHORTEST, 2 * line)
            pen.line((x - 4 * line, y, x + 4 * line, y), SHORTEST, 2 * line)
    return np.array(picture)
