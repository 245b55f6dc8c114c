"""Drawn people, and a recipe small enough to learn them in a second."""

import numpy as np
from PIL import Image, ImageDraw

from gpuped.detectors.windows import Windows
from gpuped.io.datasets import Example
from gpuped.training import cascade
from gpuped.training.boosting import Boosting

WINDOWS = Windows(rows=14, cols=8, person=12, levels_per_octave=4)
RECIPE = cascade.CascadeRecipe(
    windows=WINDOWS,
    people=240,
    random=600,
    mined=100,
    first=Boosting(6, features=128),
    rounds=(Boosting(24, features=128),),
)


def drawn(seed, body="ellipse"):
    rng = np.random.default_rng(seed)
    picture = Image.fromarray(rng.integers(90, 200, (8, 10, 3), "u1")).resize((150, 120))
    x, y, height = rng.integers((10, 5, 64), (100, 25, 90))
    draw = ImageDraw.Draw(picture)
    getattr(draw, body)((x, y + height / 5, x + 0.4 * height, y + height), "black")
    draw.ellipse((x + 0.1 * height, y, x + 0.3 * height, y + height / 5), "black")
    box = np.array([[x, y, x + 0.4 * height, y + height]], "f4")
    return Example(str(seed), (120, 150), lambda: np.array(picture), box)
