"""A decoder's planes are searched as the picture that they show, on every device."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from gpuped import Detector, Yuv
from gpuped.detectors import load_model, shipped_models
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.evaluation.matching import iou
from gpuped.stages.batch import Batch
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import SLACK
from gpuped.yuv import MATRICES
from tests.dots import Dots
from tests.footage import PERSON, crop
from tests.foreign import on_device

SPACES = list(product(MATRICES, [False, True]))
PHOTO = crop()[: len(crop()) // 2 * 2, : crop().shape[1] // 2 * 2]


def encoded(rgb, matrix="bt601", full_range=False):
    """Return 4:2:0 planes, by the standards' formulas."""
    red, blue = MATRICES[matrix]
    luma = rgb @ [red, 1 - red - blue, blue]
    u, v = (rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)
    if not full_range:
        luma, u, v = 16 + luma * 219 / 255, u * 224 / 255, v * 224 / 255
    planes = luma, 128 + u[::2, ::2], 128 + v[::2, ::2]
    return Yuv([np.rint(plane).astype(np.uint8) for plane in planes], matrix, full_range)


def layouts(height, width):
    """Yield noise in every layout, in padded rows or turned, and in each colour space in turn."""
    rng = np.random.default_rng(height * width)

    def plane(rows, cols, *more):
        return rng.integers(256, size=(rows, cols + 5, *more), dtype="u1")[:, :cols]

    luma, rows, cols = plane(height, width), (height + 1) // 2, (width + 1) // 2
    all_planes = [
        (luma,),
        (luma, plane(rows, cols, 2)),
        (luma, plane(rows, cols, 2)[..., ::-1]),
        *((luma, plane(*size), plane(*size)) for size in product([rows, height], [cols, width])),
        tuple(np.rot90(each) for each in (luma, plane(rows, cols), plane(rows, cols))),
    ]
    for index, planes in enumerate(all_planes):
        yield Yuv(planes, *SPACES[index % len(SPACES)])


def octaves(images, device=CPU):
    return device.download(build_octaves(Batch.pack(images, device)))[:-SLACK]


@pytest.mark.parametrize(("matrix", "full_range"), SPACES)
def test_colours_equal_ffmpegs(matrix, full_range):
    av = pytest.importorskip("av")
    planes = np.random.default_rng(0).integers(60, 200, (3, 16, 64), np.uint8)
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    frame.colorspace = {"bt601": 5, "bt709": 1, "bt2020": 9}[matrix]
    frame.color_range = 2 if full_range else 1
    expected = frame.to_ndarray(format="rgb24").astype(int)
    np.testing.assert_allclose(Yuv(tuple(planes), matrix, full_range).rgb(), expected, atol=1)


@pytest.mark.parametrize(("matrix", "full_range"), SPACES)
def test_octaves_are_those_of_the_picture(matrix, full_range):
    picture = np.random.default_rng(1).integers(70, 190, (40, 70, 3), np.uint8)
    picture = picture.repeat(2, 0).repeat(2, 1)
    frame = encoded(picture, matrix, full_range)
    np.testing.assert_allclose(frame.rgb(), picture.astype(int), atol=2)
    errors = octaves([frame]).astype(int) - octaves([picture])
    assert np.abs(errors).max() <= 2 and abs(errors.mean()) < 0.05


def test_every_layout_of_one_picture_is_that_picture():
    luma, u, v = encoded(PHOTO[:37, :69]).planes
    expected = Yuv((luma.copy(), u.copy(), v.copy()))
    wide = [plane.repeat(2, 1)[:, :69] for plane in (u, v)]
    full = [plane.repeat(2, 0)[:37] for plane in wide]
    fortran = [np.asfortranarray(plane) for plane in (luma, u, v)]
    for planes in [(luma, np.dstack([u, v])), (luma, *wide), (luma, *full), fortran]:
        np.testing.assert_array_equal(octaves([Yuv(planes)]), octaves([expected]))
        np.testing.assert_array_equal(Yuv(planes).rgb(), expected.rgb())
    np.testing.assert_array_equal(octaves([Yuv((luma,), full_range=True)]), octaves([luma]))


def test_kernels_equal_twins(gpu):
    frames = [frame for size in [(1, 1), (33, 67), (6, 130)] for frame in layouts(*size)]
    np.testing.assert_array_equal(octaves(frames, gpu), octaves(frames))
    pixels = gpu.download(Batch.pack(frames, gpu).pixels)
    np.testing.assert_array_equal(pixels, Batch.pack(frames, CPU).pixels)


def test_planes_on_a_card_are_read_where_they_lie(gpu):
    frames = list(layouts(13, 21))
    placed = [
        replace(frame, planes=[on_device(gpu, plane) for plane in frame.planes]) for frame in frames
    ]
    expected = Detector(Dots(), "cpu").detect_batch([frame.rgb() for frame in frames])
    assert sum(map(len, expected)) > 100
    for device, given in product(["cpu", gpu], [frames, placed]):
        assert Detector(Dots(), device).detect_batch(given) == expected


@pytest.mark.parametrize("name", shipped_models())
def test_models_find_a_person_in_nv12(name, fast_gpu):
    luma, u, v = encoded(PHOTO, "bt709").planes
    surface = np.zeros((len(luma) * 3 // 2, 256), np.uint8)[:, : luma.shape[1]]
    surface[:] = np.vstack([luma, np.dstack([u, v]).reshape(len(u), -1)])
    options = {"min_height": 96, "threshold": 0}
    found = Detector(load_model(name), "cpu").detect(Yuv.from_nv12(surface, "bt709"), **options)
    assert iou(found.xyxy[0], np.array(PERSON, np.float32)) >= 0.5
    on_card = Yuv.from_nv12(on_device(fast_gpu, surface), "bt709")
    assert Detector(load_model(name), fast_gpu).detect(on_card, **options) == found


LUMA, CHROMA = np.zeros((6, 8), np.uint8), np.zeros((3, 4), np.uint8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Yuv((LUMA,), "rec709"), "one of bt601"),
        (lambda: Yuv(LUMA), "from_nv12"),
        (lambda: Yuv(()), "shapes"),
        (lambda: Yuv((LUMA, CHROMA)), "shapes"),
        (lambda: Yuv((LUMA, CHROMA, LUMA)), "shapes"),
        (lambda: Yuv((LUMA, CHROMA[1:], CHROMA[1:])), "shapes"),
        (lambda: Yuv((LUMA.astype(np.uint16),)), "uint8, not uint16"),
        (lambda: Yuv((b"bytes",)), "an array, not bytes"),
        (lambda: Yuv.from_nv12(LUMA[1:]), r"1\.5 H"),
        (lambda: Yuv.from_nv12(LUMA[:, 1:]), "even width"),
        (lambda: Detector(Dots(), "cpu").detect(Yuv((LUMA[:0],))), "empty"),
    ],
)
def test_planes_that_are_no_frame_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_planes_on_both_sides_are_refused(simulator):
    with pytest.raises(InputError, match="all on the host or all on a GPU"):
        Yuv((simulator.upload(LUMA), CHROMA, CHROMA))
