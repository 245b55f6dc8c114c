"""Inputs that broke other libraries, with every shipped model."""

from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpuped
from bench.frames import patterns
from gpuped.detectors import shipped_models
from gpuped.detectors.model import Run, Search
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.evaluation.matching import iou
from gpuped.io.images import as_rgb
from gpuped.io.video import read_frames
from gpuped.stages.batch import Batch
from tests.footage import PERSON, crop, records, save_video

pytest_plugins = "tests.command_fixtures"
pytestmark = pytest.mark.parametrize("model", shipped_models())

RGB = crop()
GREY = np.array(Image.fromarray(RGB).convert("L"))
SEARCH = {"min_height": 80, "threshold": 0}


@cache
def detector(model):
    return gpuped.load(model, "cpu")


def find(model, image):
    return detector(model).detect(image, **SEARCH)


def finds_person(found, person=PERSON, least=0.5):
    return len(found) and iou(found.xyxy[0], np.array(person, np.float32)) >= least


def assert_valid(found, height, width):
    x0, y0, x1, y1 = found.xyxy.T
    assert found.xyxy.dtype == found.confidence.dtype == np.float32
    assert ((x0 >= 0) & (x0 < x1) & (x1 <= width) & (y0 >= 0) & (y0 < y1) & (y1 <= height)).all()
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    assert (np.diff(found.confidence) <= 0).all()


@pytest.mark.parametrize("size", [(1, 1), (101, 77), (77, 101), (16, 193), (193, 16), (127, 64)])
def test_small_and_odd_sizes(model, size):
    image = np.array(Image.fromarray(RGB).resize(size[::-1]))
    assert_valid(detector(model).detect(image, threshold=0), *size)


def test_views_equal_their_copies(model):
    frozen = RGB.copy()
    frozen.flags.writeable = False
    views = [RGB[5:, 9:], RGB[..., ::-1], RGB.repeat(2, 0)[::2], np.asfortranarray(RGB), frozen]
    for view in views:
        assert finds_person(found := find(model, view), least=0.3)
        assert found == find(model, np.array(view, order="C"))


def test_other_channel_layouts(model, tmp_path):
    assert find(model, np.dstack([RGB, GREY])) == find(model, RGB)
    assert find(model, GREY) == find(model, GREY[..., None]) == find(model, np.dstack([GREY] * 3))
    assert finds_person(find(model, GREY))
    Image.fromarray(RGB).quantize().save(tmp_path / "palette.png")
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "cmyk.jpg", quality=98)
    assert finds_person(find(model, tmp_path / "palette.png"))
    assert finds_person(find(model, tmp_path / "cmyk.jpg"))


def test_wider_types_equal_bytes(model):
    assert find(model, RGB.astype(np.uint16) * 257) == find(model, RGB / 255) == find(model, RGB)


@pytest.mark.parametrize(("gain", "offset"), [(16, 0), (3, 29_000)], ids=["12-bit", "thermal"])
def test_a_narrow_band_is_no_black_frame(model, gain, offset):
    assert finds_person(find(model, GREY.astype(np.uint16) * gain + offset))


def test_unclear_arrays_get_their_cause(model):
    unclear = {
        "NaN": RGB * np.nan,
        "channels first": RGB.transpose(2, 0, 1),
        "ambiguous": RGB * 1.0,
    }
    for cause, image in unclear.items():
        with pytest.raises(InputError, match=cause):
            find(model, image)


def test_a_pyramid_past_the_limit_is_refused(model):
    with pytest.raises(InputError):
        detector(model).detect(np.broadcast_to(np.uint8(0), (15000, 16000)), min_height=1)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_orientation(model, orientation, turns, tmp_path):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.rot90(RGB, turns)).save(tmp_path / "a.jpg", exif=exif, quality=98)
    assert finds_person(find(model, tmp_path / "a.jpg"))


@pytest.mark.parametrize("degrees", [90, 270])
def test_a_rotated_mp4(model, degrees, tmp_path):
    path = save_video(
        tmp_path / "a.mp4",
        [np.rot90(RGB, -degrees // 90)],
        options={"crf": "5"},
        prepare=lambda stream: stream.set_display_rotation(degrees),
    )
    ((_, _, found),) = detector(model).detect_video(path, **SEARCH)
    assert finds_person(found)


@pytest.mark.parametrize(
    "times",
    [[n / Fraction(30000, 1001) for n in range(3)], [0, 2, 4], [0, 0.03, 0.5]],
    ids=["ntsc", "slow", "variable"],
)
def test_video_of_an_odd_size_keeps_its_timing(model, times, command):
    timing = {"times": times} if isinstance(times[1], float) else {"rate": 1 / Fraction(times[1])}
    path = save_video("a.mp4", [RGB[1:, 1:]] * 3, pix_fmt="yuv444p", **timing)
    found = records(command("detect", path, "-m", model, "-d", "cpu", "--draw", "out").out)
    assert [(r["frame"], r["height"]) for r in found] == [(n, len(RGB) - 1) for n in range(3)]
    assert [record["time"] for record in found] == pytest.approx(times, abs=1e-6)
    assert [frame.time for frame in read_frames("out/a.mp4")] == pytest.approx(times)


@pytest.mark.parametrize("value", [0, 255])
def test_a_blank_picture_has_nobody(model, value):
    blank = np.full_like(RGB, value)
    assert len(detector(model).detect(blank)) == 0
    assert_valid(find(model, blank), *blank.shape[:2])


@pytest.mark.parametrize("edge", ["left", "top", "right", "bottom"])
def test_a_person_at_an_edge(model, edge):
    x0, y0, x1, y1 = PERSON
    left, top = x0 * (edge == "left"), y0 * (edge == "top")
    image = RGB[top : y1 if edge == "bottom" else None, left : x1 if edge == "right" else None]
    found = find(model, image)
    assert finds_person(found, (x0 - left, y0 - top, x1 - left, y1 - top), least=0.6)
    assert_valid(found, *image.shape[:2])


def test_one_input_many_times_over(model):
    first = find(model, RGB)
    assert finds_person(first)
    assert detector(model).detect_batch([RGB] * 5, **SEARCH) == [first] * 5
    assert [find(model, RGB) for _ in range(3)] == [first] * 3


def test_patterns_give_valid_results(model):
    for image in patterns(160, 128).values():
        assert_valid(find(model, image), 160, 128)


@pytest.mark.slow
def test_patterns_and_crowds_flood_no_list(model):
    """What could make them slow is a flood of candidates. The benchmark has their times."""
    crowd = np.tile(RGB[12:-12, 25:-25], (17, 52, 1))[:2160, :3840]
    for name, image in (patterns(576, 768) | {"crowd": crowd}).items():
        pixels, run = as_rgb(image), Run(CPU, Search(80))
        detector(model).model.find(Batch.pack([pixels], CPU), run)
        lengths = [rows.length() for _, rows in run.lists]
        assert sum(lengths) < pixels[..., 0].size / 30, name
    assert max(lengths) > 500  # the crowd was seen


def test_a_folder_as_users_have_it(model, command):
    good = ["photos/café au lait.jpeg", "photos/IMG 0001.JPG"]
    Path("photos").mkdir()
    for name in good:
        Image.fromarray(RGB).save(name, quality=98)
    Path("photos/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    Path("photos/cut.jpg").write_bytes(Path(good[0]).read_bytes()[:2000])
    outcome = command("detect", "photos", "-m", model, "-d", "cpu", "--threshold", 0)
    found = records(outcome.out)
    assert [Path(record["source"]).as_posix() for record in found] == good
    assert all(iou(np.array(r["xyxy"][0]), np.array(PERSON)) >= 0.5 for r in found)
    assert outcome.status == 1
    assert "cut.jpg: image file is truncated" in outcome.err
    assert "DS_Store" not in outcome.err
