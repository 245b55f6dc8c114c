"""Hard negatives: the places in the training images where the network sees people who are not."""

import numpy as np
from PIL import Image

from gpuped.api.detector import Detector
from gpuped.detectors.conv_hot import ConvHot
from gpuped.detectors.model import Calibration
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices.threads import parallel_map
from gpuped.evaluation.matching import iou, share_inside
from gpuped.training.boosting.losses import SCORE_ONE
from gpuped.training.network.crops import Cropper

IMAGES = 2400  # in one sweep
ZOOMS = 0.6, 1.2  # an octave, so that each sweep has views of its own
MIN_HEIGHT = 54
LEAST = 0.1  # score
# Someone with no label is the likely cause of a box in a crowd, or of a sure one among people.
CROWD, MOST = 8, 0.5


def false_alarms(stage: NetworkStage, cropper: Cropper, rng: np.random.Generator) -> np.ndarray:
    """Search some of the images. Return rows for `Cropper.alarms`."""
    model = ConvHot(first=stage, min_height=MIN_HEIGHT, calibration=Calibration(1 / SCORE_ONE, 0))
    detector = Detector(model, "cpu")

    def search(job: tuple[int, float]) -> np.ndarray:
        index, zoom = job
        source = cropper.sources[index]
        size = np.ceil(zoom * np.array(source.size)).astype(int).tolist()
        picture = cropper.picture(source).resize(size, Image.Resampling.BILINEAR).convert("RGB")
        found = detector.detect(np.asarray(picture), threshold=LEAST)
        boxes, labels = found.xyxy / zoom, np.concatenate([source.people, source.ignore])
        is_near = (iou(boxes[:, None], labels) > 0.2) | (share_inside(boxes[:, None], labels) > 0.4)
        is_false = ~is_near.any(axis=1) & (found.confidence < (MOST if len(labels) else np.inf))
        return np.column_stack([np.full(len(boxes), index), found.confidence, boxes])[is_false]

    clean = [
        index
        for index, source in enumerate(cropper.sources)
        if not source.has_bystanders and len(source.people) + 2 * len(source.ignore) < CROWD
    ]
    picks = rng.permutation(clean)[:IMAGES].tolist()
    low, high = np.log(ZOOMS)
    zooms = np.exp(rng.uniform(low, high, len(picks))).tolist()
    return np.vstack(
        [cropper.alarms[:0], *parallel_map(search, list(zip(picks, zooms, strict=True)))]
    )
