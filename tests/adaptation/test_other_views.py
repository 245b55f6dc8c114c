"""A camera's model knows its own view, and leaves any other to the model that it came from."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image

import gpuped
from gpuped.adaptation.landmarks import find_landmarks
from gpuped.defaults import DEFAULT_MODEL
from gpuped.detectors import load_model
from gpuped.detectors.landmarks import PAIRS, Landmarks
from gpuped.detectors.scene import HeightMap, Polygon, Scene
from gpuped.io.images import as_rgb
from gpuped.io.model_file import write_model
from gpuped.samples import sample_paths
from gpuped.training.samples.augment import dark, fade, grey, noise
from tests.fixed_camera import snapshots, view
from tests.footage import save_video

LEARNED, LATER = map(as_rgb, sample_paths())


def resized(pixels, width=768, height=576):
    return np.array(Image.fromarray(pixels).resize((width, height)))


def shifted(down, across):
    return np.roll(LATER, (down, across), axis=(0, 1))


@cache
def landmarks():
    return find_landmarks(snapshots([LEARNED]))


@pytest.mark.parametrize(
    ("pixels", "is_own"),
    [
        pytest.param(LATER, True, id="other people"),
        pytest.param(resized(LATER, 320, 240), True, id="a smaller stream"),
        pytest.param(shifted(6, -10), True, id="sagged"),
        *(
            pytest.param(degrade(LATER, np.random.default_rng(0)), True, id=degrade.__name__)
            for degrade in (dark, fade, grey, noise)
        ),
        pytest.param(shifted(0, 100), False, id="panned"),
        pytest.param(shifted(0, -40), False, id="panned a little"),
        pytest.param(shifted(100, 0), False, id="tilted"),
        pytest.param(resized(LATER[144:432, 192:576]), False, id="zoomed"),
        pytest.param(resized(LATER[58:518, 77:691]), False, id="zoomed a little"),
        pytest.param(LATER[:, ::-1], False, id="mirrored"),
        pytest.param(resized(view()), False, id="another camera"),
        pytest.param(0 * LATER, False, id="black"),
    ],
)
def test_the_view_is_told_from_others(pixels, is_own):
    assert landmarks().are_in(pixels) == is_own


def test_each_light_in_the_footage_has_its_landmarks():
    day = resized(LEARNED, 240, 180)
    both = find_landmarks(snapshots([day] * 12 + [255 - day] * 12))
    assert both.are_in(LATER) and both.are_in(255 - LATER) and not landmarks().are_in(255 - LATER)


def camera_model(fallback=DEFAULT_MODEL, ignore=()):
    """A scene that allows nobody over 90 px, which is too little for the nearer people."""
    heights = HeightMap((576, 768), 1, (55,), (90,))
    scene = Scene(heights, ignore, replace(landmarks(), fallback=fallback))
    return replace(load_model(DEFAULT_MODEL), scene=scene)


@pytest.mark.parametrize("fallback", [DEFAULT_MODEL, ""])
def test_other_views_get_the_default_models_boxes_and_one_warning(fallback, tmp_path, caplog):
    write_model(camera_model(fallback), tmp_path / "door")
    detector, default = gpuped.load(tmp_path / "door", "cpu"), gpuped.load(device="cpu")
    own = detector.detect(sample_paths()[0])
    assert 0 < len(own) < len(default.detect(LEARNED)) and "view" not in caplog.text
    moved = [np.roll(LEARNED, 100, axis=1), resized(LEARNED[144:432, 192:576])]
    found = detector.detect_batch(iter([moved[0], LEARNED, moved[1]]))
    assert found == [default.detect(moved[0]), own, default.detect(moved[1])]
    assert caplog.text.count("does not show the view") == 1


def test_the_fallback_has_its_own_weights_but_the_cameras_ignored_places():
    left = Polygon((0, 0, 400, 0, 400, 576, 0, 576))
    model = replace(load_model("hot-haar"), scene=camera_model(ignore=(left,)).scene)
    expected = gpuped.load(device="cpu", ignore=(left,)).detect(shifted(0, 100))
    assert len(expected) and gpuped.Detector(model, "cpu").detect(shifted(0, 100)) == expected


def test_a_camera_that_is_knocked_in_the_middle_of_a_video(tmp_path):
    video = save_video(tmp_path / "a.mp4", [LEARNED, np.roll(LEARNED, 100, axis=1)])
    own, default = (
        [found for _, _, found in detector.detect_video(video)]
        for detector in (gpuped.Detector(camera_model(), "cpu"), gpuped.load(device="cpu"))
    )
    assert len(own[0]) < len(default[0]) and own[1] == default[1]


def test_frames_on_a_gpu_are_checked_too(fast_gpu, caplog):
    small = [resized(pixels, 128, 96) for pixels in (LATER, shifted(0, 100))]
    model = replace(camera_model(), scene=Scene(landmarks=landmarks()))
    detector = gpuped.Detector(model, fast_gpu)
    detector.detect(fast_gpu.upload(small[0]))
    assert "does not show the view" not in caplog.text
    detector.detect(gpuped.Yuv((fast_gpu.upload(small[1][..., 1].copy()),)))
    assert "does not show the view" in caplog.text


@pytest.mark.parametrize("points", [(), (0.5,) * 8, (1.0,) * 8 * PAIRS])
def test_landmarks_that_could_not_be_read_are_refused(points):
    with pytest.raises(ValueError, match="landmark"):
        Landmarks(points)
