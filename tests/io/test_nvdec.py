"""Decoding on a card: with NVDEC itself, or over the stand-in driver with `nvdec.py`."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import gpuped
from bench import stand_in
from gpuped.devices import CPU
from gpuped.errors import InputError
from gpuped.io.containers import Video
from gpuped.io.nvdec import CardFrame, decoding_card
from gpuped.io.video import Decoder
from gpuped.tracking.appearance import describe_yuv
from tests.dots import Dots
from tests.footage import crop, save_video

av = pytest.importorskip("av")
pytest_plugins = "tests.command_fixtures"

BOXES = np.array([[3.5, 2, 60, 150], [100, 90, 160, 160.5]], np.float32)


@pytest.fixture
def nvdec(card, monkeypatch):
    if stand_in.is_installed():
        from tests.io.nvdec import install

        install(monkeypatch)
    return decoding_card("cuda", card)


def pictures(count=6):
    coarse = np.random.default_rng(0).integers(0, 230, (count, 10, 12, 3), np.uint8)
    coarse[:, 4, 5] = 255, 0, 0
    return list(coarse.repeat(16, 1).repeat(16, 2))


def turned(degrees, flip=False):
    return {"prepare": lambda stream: stream.set_display_rotation(degrees, hflip=flip)}


def squeeze(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


@pytest.mark.parametrize(
    ("settings", "stays"),
    [
        ({}, True),
        ({"pix_fmt": "yuvj420p"}, True),
        (turned(90), True),
        (turned(180), True),
        (turned(270, flip=True), True),
        ({"prepare": squeeze}, False),
        ({"codec": "libx265", "pix_fmt": "yuv420p10le", "options": {}}, False),
    ],
    ids=["plain", "full range", "90°", "180°", "mirrored", "wide pixels", "ten bits"],
)
def test_a_card_gives_what_software_does(nvdec, card, tmp_path, settings, stays):
    path = str(save_video(tmp_path / "a.mp4", pictures(), **settings))
    ours, theirs = list(Decoder(path, card=nvdec)), list(Decoder(path))
    assert [(one.number, one.time) for one in ours] == [(one.number, one.time) for one in theirs]
    for one, other in zip(ours, theirs, strict=True):
        assert isinstance(one, CardFrame) == stays
        assert np.array_equal(describe_yuv(one.planes, BOXES), describe_yuv(other.planes, BOXES))
        assert np.array_equal(one.luma, other.luma) and np.array_equal(one.pixels, other.pixels)
        assert np.array_equal(one.thumbnail(30), other.thumbnail(30))
    model = Dots(red=np.uint8([240]))
    found = gpuped.Detector(model, card).detect_batch([one.image for one in ours])
    assert found == gpuped.Detector(model, CPU).detect_batch([one.image for one in theirs])
    assert all(map(len, found))


def test_pyavs_own_frames_are_searched_on_any_stream(nvdec, card, tmp_path):
    import cupy

    path, model = str(save_video(tmp_path / "a.mp4", pictures())), Dots(red=np.uint8([240]))
    expected = gpuped.Detector(model, CPU).detect_batch([one.image for one in Decoder(path)])
    detector = gpuped.Detector(model, card)
    for as_image in (lambda frame: frame, lambda frame: gpuped.Yuv(frame.planes)):
        with Video(path, card=nvdec) as video:
            frames = [
                one for packet in [*video.packets(), None] for one in video.codec.decode(packet)
            ]
        with cupy.cuda.Stream(non_blocking=True):
            assert detector.detect_batch(map(as_image, frames[::-1])) == expected[::-1]


def test_tracking_fetches_no_picture_and_writes_softwares_bytes(nvdec, command, monkeypatch):
    frames = [np.pad(crop(), [(0, 0), (x, 64 - x), (0, 0)], "edge") for x in range(0, 12, 3)]
    options = ["track", save_video("a.mp4", frames, rate=5), "-d", "cuda", "--min-height", 96]
    expected = command(*options)
    for name in ("pixels", "luma"):
        monkeypatch.setattr(CardFrame, name, None)
    seen, image = [], CardFrame.image.fget
    monkeypatch.setattr(
        CardFrame, "image", property(lambda one: seen.append(one.number) or image(one))
    )
    assert command(*options, "--decoder", "cuda")[:2] == (0, expected.out)
    assert '"id": [1]' in expected.out and set(seen) == {0, 1, 2, 3}


def test_video_that_a_card_cannot_decode_is_refused(nvdec, tmp_path):
    path = str(save_video(tmp_path / "a.mkv", pictures(1), codec="ffv1", options={}))
    with pytest.raises(InputError, match=r"a\.mkv: the card cannot decode ffv1 .* --decoder cpu"):
        list(Decoder(path, card=nvdec))


@pytest.mark.parametrize(("decoder", "cause"), [("cuda", "needs a card"), ("gpu", "cpu or cuda")])
def test_a_decoder_that_cannot_be_had_is_refused(decoder, cause):
    with pytest.raises(InputError, match=cause):
        decoding_card(decoder, CPU)


def test_pyavs_frames_on_the_host_are_searched_and_left_as_they_were(tmp_path):
    path = str(save_video(tmp_path / "a.mp4", pictures()))
    detector = gpuped.Detector(Dots(red=np.uint8([240])), CPU)
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    tags = [frame.colorspace for frame in frames]
    assert detector.detect_batch(frames) == [found for *_, found in detector.detect_video(path)]
    assert tags == [frame.colorspace for frame in frames]


@pytest.mark.parametrize("name", ["detect", "track", "count"])
def test_a_command_with_no_card_says_so_and_writes_nothing(name, command):
    outcome = command(name, save_video("a.mp4", 1), "-d", "cpu", "--decoder", "cuda", "-o", "r.csv")
    assert outcome.status == 1 and "needs a card" in outcome.err and not Path("r.csv").exists()
