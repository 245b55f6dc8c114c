"""`adapt` on the shipped model, with real people cut from the sample frames."""

import sys
from functools import cache, partial

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import gpuped
from gpuped.adaptation import fitting
from gpuped.devices.threads import get_threads, set_threads
from gpuped.evaluation import silent
from gpuped.io.datasets import Example
from gpuped.io.images import as_rgb
from gpuped.samples import sample_paths
from gpuped.training import tuning
from tests.fixed_camera import save_frames

STREET, EMPTIER = map(as_rgb, sample_paths())
# In STREET. Nobody is at these places in EMPTIER.
WALKERS = [(184, 165, 211, 239), (280, 211, 309, 294), (520, 166, 544, 236), (681, 218, 728, 308)]
VIEW = np.s_[190:446, 448:768]  # of EMPTIER, in which one man stands as still as a poster
SIZE = 256, 320


@cache
def cutout(number):
    x0, y0, x1, y1 = WALKERS[number]
    pixels = STREET[y0:y1, x0:x1]
    differs = np.abs(pixels - EMPTIER[y0:y1, x0:x1].astype(int)).max(axis=2) > 25
    return Image.fromarray(np.dstack([pixels, np.uint8(255) * ndimage.binary_closing(differs)]))


def frame(time):
    """Two people walk past the poster, in front of it and on the dark grass."""
    rng, picture, boxes = np.random.default_rng(time), Image.fromarray(EMPTIER[VIEW]), []
    for left in (0, 160):
        x, y = left + rng.integers(110), rng.integers(130, 250)
        person, height = cutout(rng.integers(len(WALKERS))), round(55 + y / 5)
        person = person.resize((person.width * height // person.height, height))
        picture.paste(person, (x, y - height), person)
        boxes.append([x, y - height, x + person.width, y])
    return Example(f"{time}.png", SIZE, partial(np.array, picture), np.float32(boxes))


@pytest.fixture(autouse=True)
def quick_and_without_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(tuning, "TUNING", tuning.Tuning(steps=(60, 60), samples=40))
    monkeypatch.setattr(fitting, "CROWDED_FRAMES", 30)


def test_adapt_improves_the_shipped_model(tmp_path):
    footage = save_frames(tmp_path / "door", [frame(time).read_image() for time in range(30)])
    gpuped.adapt(footage, tmp_path / "door.safetensors", base="conv-hot", device="cpu")
    detector, later = gpuped.load(tmp_path / "door.safetensors", "cpu"), map(frame, range(50, 80))
    later, shipped = list(later), gpuped.load("conv-hot", "cpu")
    before, after = gpuped.evaluate(shipped, later), gpuped.evaluate(detector, later)
    assert 1 - after.ap50 < (1 - before.ap50) / 2 and after.recall >= before.recall
    assert after.false_per_image < 0.2 and before.false_per_image >= 1
    elsewhere = STREET[100:356, 150:470]
    assert detector.detect(elsewhere) == shipped.detect(elsewhere)


def test_tuning_does_not_depend_on_the_threads():
    first, heads = gpuped.load("conv-hot", "cpu").model.first, []
    threads = get_threads()
    for count in (1, 2):
        set_threads(count)
        heads.append(tuning.tune(first, [frame(0), frame(1)], [], 3, 0, silent).head.weights)
    set_threads(threads)
    assert np.array_equal(*heads) and not np.array_equal(heads[0], first.head.weights)
