"""The size of a mirrored image."""

import math

from gpuped.stages.batch import Size
from gpuped.stages.pyramid.tiles import ONE

RATIO = 1.5  # an image's pixels along one of its mirror's
SPACING = round(RATIO * ONE)


def mirrored_size(size: Size) -> Size:
    return math.ceil(size[0] / RATIO), math.ceil(size[1] / RATIO)
