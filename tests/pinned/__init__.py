"""The exact boxes of the shipped models, and of a small file from each released format version.

`version-N/` holds files that a release wrote; neither they nor their boxes may ever change. After
retraining a shipped model, `python -m tests.pinned` pins the shipped models' boxes again.
"""

import json
from pathlib import Path

import gpuped
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths

FOLDER = Path(__file__).parent


def boxes_of(model, device="cpu"):
    """Return every box in two crops of the samples, as rows of corners, confidence and parts."""
    first, second = map(as_rgb, sample_paths())
    detector = gpuped.load(model, device)
    return [
        [
            [*found.xyxy[row].tolist(), round(float(found.confidence[row]), 5)]
            + ([] if found.parts is None else found.parts[row].ravel().tolist())
            for row in range(len(found))
        ]
        for found in detector.detect_batch(
            [first[120:440, :400], second[100:400, 251:]], threshold=0
        )
    ]


def read_boxes(path):
    return json.loads(path.read_text())


def write_boxes(model, path):
    path.write_text(json.dumps(boxes_of(model)).replace("], [", "],\n [") + "\n")
