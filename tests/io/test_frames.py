"""A frame's shape and colours are those that a player shows, in every form of it."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gpuped import Detector, Yuv
from gpuped.errors import InputError
from gpuped.io import frames as frames_module
from gpuped.io.video import read_frames
from tests.dots import Dots
from tests.footage import number_of, picture, records, save_video

pytest_plugins = "tests.command_fixtures"
av = pytest.importorskip("av")

LOSSLESS = {"options": {"qp": "0", "g": "25"}}
COLOURS = np.array([[200, 40, 60], [30, 180, 70], [50, 60, 210], [128, 128, 128]])
WEIGHTS = {"601": (0.299, 0.114), "709": (0.2126, 0.0722), "2020": (0.2627, 0.0593)}  # red, blue


def tagged(aspect=1, degrees=0):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if degrees:
            stream.set_display_rotation(degrees)

    return prepare


def save_colours(path, size, matrix, tag, full_range=False, pix_fmt="yuv420p"):
    """Write stripes of `COLOURS`, by the standards' own formulas."""
    red, green, blue = COLOURS.T / 255
    if matrix == "ycgco":
        y, u, v = (red + 2 * green + blue) / 4, (2 * green - red - blue) / 4, (red - blue) / 2
    else:
        kr, kb = WEIGHTS[matrix]
        y = kr * red + (1 - kr - kb) * green + kb * blue
        u, v = (blue - y) / (2 - 2 * kb), (red - y) / (2 - 2 * kr)
    chroma = 255 if full_range else 219 if matrix == "ycgco" else 224
    samples = [255 * y if full_range else 16 + 219 * y, 128 + chroma * u, 128 + chroma * v]
    planes = np.round(samples).astype(np.uint8).repeat(size[1] // 4, axis=1)
    frame = av.VideoFrame.from_ndarray(planes[:, None].repeat(size[0], axis=1), "yuv444p")
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", 25, height=size[0], width=size[1], pix_fmt=pix_fmt)
        frame = frame.reformat(format=pix_fmt)
        stream.codec_context.colorspace = frame.colorspace = tag
        stream.codec_context.color_range = frame.color_range = 2 if full_range else 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("size", "matrix", "tag", "options"),
    [
        ((576, 768), "601", 2, {}),
        ((720, 1280), "709", 2, {}),
        ((1280, 720), "709", 2, {}),
        ((720, 1280), "601", 6, {}),
        ((48, 64), "709", 1, {}),
        ((48, 64), "709", 1, {"full_range": True}),
        ((48, 64), "601", 5, {"full_range": True, "pix_fmt": "yuv422p"}),
        ((48, 64), "601", 2, {"pix_fmt": "yuv411p"}),
        ((48, 64), "2020", 9, {"pix_fmt": "yuv420p10le"}),
        ((48, 64), "2020", 10, {"pix_fmt": "yuv444p12le"}),
        ((720, 1280), "709", 2, {"pix_fmt": "yuv422p10le"}),
        ((48, 64), "ycgco", 8, {}),
        ((48, 64), "ycgco", 8, {"full_range": True, "pix_fmt": "yuv444p10le"}),
    ],
)
def test_colours_follow_the_tag_or_else_the_size(size, matrix, tag, options, tmp_path):
    (frame,) = read_frames(save_colours(tmp_path / "a.mkv", size, matrix, tag, **options))
    assert isinstance(frame.image, Yuv) == (matrix != "ycgco")
    for rgb in (frame.pixels, frame.image if matrix == "ycgco" else frame.image.rgb()):
        assert np.abs(rgb[9, size[1] // 8 :: size[1] // 4] - COLOURS).max() <= 3
    assert [plane.shape[0] for plane in frame.planes] == [size[0], size[0] // 2, size[0] // 2]


def test_an_unknown_matrix_is_refused_with_its_cause(tmp_path):
    with pytest.raises(InputError, match=r"ictcp.mkv: its colour matrix"):
        list(read_frames(save_colours(tmp_path / "ictcp.mkv", (48, 64), "709", 14)))


def test_no_rgb_is_made_unless_something_is_drawn(detect, monkeypatch):
    monkeypatch.setattr(frames_module, "_converted", lambda *_, **__: pytest.fail("converted"))
    assert len(records(detect(save_video("a.mp4", 3, prepare=tagged(degrees=180))).out)) == 3


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("aspect", [Fraction(2), Fraction(1, 2), Fraction(4, 3)])
@pytest.mark.parametrize("pix_fmt", ["yuv420p", "gray"])
def test_pixels_that_are_not_square_are_searched_as_displayed(pix_fmt, aspect, degrees, detect):
    shown = np.rot90(picture(37, 96, 192), -degrees // 90)
    height, width = shown.shape[:2]
    squeezed = (int(width / aspect), height) if aspect > 1 else (width, int(height * aspect))
    stored = np.array(Image.fromarray(shown).resize(squeezed))
    path = save_video(
        "a.mp4", [stored], prepare=tagged(aspect, degrees), pix_fmt=pix_fmt, **LOSSLESS
    )
    (record,) = records(detect(path, "--draw", "out").out)
    upright = np.rot90(stored, degrees // 90).shape[:2]
    assert (record["height"], record["width"]) == upright
    stretch = np.array([192 / upright[1], 96 / upright[0]])
    assert np.reshape(record["xyxy"], (2, 2)) * stretch == pytest.approx(
        np.array([[37, 20], [49, 50]])
    )
    assert record["parts"][0][0] * stretch == pytest.approx([43, 25])
    for video in (path, "out/a.mp4"):
        (frame,) = read_frames(video)
        assert (frame.pixels.shape[:2], frame.displayed.shape[:2]) == (upright, (96, 192))
        assert frame.planes[0].shape == upright


def test_the_containers_aspect_overrules_the_codecs(tmp_path):
    source = save_video(tmp_path / "a.mp4", 30, prepare=tagged(2))
    data = bytearray(source.read_bytes())
    data[data.index(b"pasp") + 7] = 3
    source.write_bytes(data)
    assert {frame.stretch for frame in read_frames(source)} == {(3, 1)}


def test_size_and_shape_may_change_midway(detect, short_segments):
    parts = [((64, 96), 1), ((128, 192), 1), ((128, 192), 2), ((64, 96), 1)]
    with Path("a.ts").open("wb") as file:
        for size, aspect in parts:
            save_video("part.ts", 50, size=size, prepare=tagged(aspect), **LOSSLESS)
            file.write(Path("part.ts").read_bytes())
    shapes = [(frame.size, frame.stretch[0]) for frame in read_frames("a.ts")]
    assert shapes == [part for part in parts for _ in range(50)]
    outcome = detect("a.ts", "--draw", "out")
    found = records(outcome.out)
    assert (outcome.status, [(r["height"], r["width"]) for r in found]) == (
        0,
        [s for s, _ in shapes],
    )
    assert [number_of(record) for record in found[50:100]] == list(range(50))
    assert [frame.size for frame in read_frames("out/a.mp4")] == [(64, 96)] * 200


def test_a_frames_pixels_are_the_callers_to_change(tmp_path):
    path = save_video(
        tmp_path / "a.mov", [picture(1)] * 3, codec="qtrle", options={}, pix_fmt="rgb24"
    )
    for *_, pixels in Detector(Dots(), "cpu").detect_video(path, pixels=True):
        np.testing.assert_array_equal(pixels, picture(1))
        pixels[:] = 0
