"""Drawn people, and a recipe small enough to learn them in a second."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from gpuped.io.datasets import Example
from gpuped.training import cascade
from gpuped.training.boosting import Boosting
from gpuped.training.first_stage import FirstRecipe
from gpuped.training.samples.sample import Augmentation

SMALL = {"pool": 256, "tried": 64}
JUDGE = {
    "refining": Boosting(32, 0.3, 3, **SMALL),
    "rounds": (Boosting(32, 0.3, 3, **SMALL),) * 2,
    "samples": 40,
    "capacity": 2000,
}
RECIPE = cascade.CascadeRecipe(
    augmentation=Augmentation(heights=(60, 100), cut=0.5),
    first=FirstRecipe(
        samples=40,
        capacity=4000,
        rounds=(Boosting(6, 0.8, 2, **SMALL), Boosting(16, 0.5, 2, **SMALL)),
    ),
    judges=tuple(replace(judge, **JUDGE) for judge in (cascade.QUICK, cascade.THOROUGH)),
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
