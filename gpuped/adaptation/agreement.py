"""How well a model agrees with pseudo-labels.

Their doubtful places are many, and often lie round a labelled person. They excuse a box that may be
of someone else, but not a second box on that person.
"""

from functools import cached_property

import numpy as np

from gpuped.detections import Detections
from gpuped.evaluation import Figures
from gpuped.evaluation.matching import IGNORED, Matches, assign, iou, reshape, share_inside
from gpuped.io.datasets import Example

NESTED = 0.7  # of the smaller box's area: a box that shares this much with a person is on them
SAME_BOX = 0.6  # IoU with a doubtful place, which then was itself a box round someone half hidden


class Agreement(Figures):
    @cached_property
    def matches(self) -> list[Matches]:
        return list(map(match_strictly, self.examples, self.detections))


def match_strictly(example: Example, found: Detections) -> Matches:
    """Like `evaluation.matching.match`, but a second box on one person is wrong anywhere."""
    found = found[np.argsort(-found.confidence, kind="stable")]
    boxes, people = found.xyxy[:, None], example.boxes
    nesting = np.maximum(share_inside(boxes, people), share_inside(people, boxes))
    is_on_person = (nesting >= NESTED).any(axis=1, keepdims=True)
    excuses = np.where(
        is_on_person, iou(boxes, example.ignore) >= SAME_BOX, share_inside(boxes, example.ignore)
    )
    person = assign(iou(reshape(found.xyxy)[:, None], reshape(people)), excuses)
    return Matches(example, found[person != IGNORED], person[person != IGNORED])
