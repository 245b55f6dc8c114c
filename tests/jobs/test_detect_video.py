"""`detect_video` runs the command's own loop."""

import threading
from pathlib import Path

import numpy as np
import pytest

from gpuped import Detector
from gpuped.devices.threads import get_threads, set_threads
from gpuped.errors import InputError
from gpuped.io.video import Decoder, read_frames
from tests.dots import Dots
from tests.footage import NumberReader, records, save_video, wait_until

pytest_plugins = "tests.command_fixtures"

READER = Detector(NumberReader(), "cpu")


@pytest.fixture(autouse=True)
def three_threads():
    threads = get_threads()
    set_threads(3)
    yield
    set_threads(threads)


@pytest.mark.parametrize("fps", [None, 3])
def test_it_gives_what_the_command_writes(fps, detect, short_segments):
    path = save_video("a.mp4", 200)
    written = records(detect(path, *["--fps", fps] * bool(fps)).out)
    given = list(READER.detect_video(Path(path), fps=fps))
    assert [(n, time, found.xyxy.tolist()) for n, time, found in given] == [
        (record["frame"], record["time"], record["xyxy"]) for record in written
    ]
    with_pixels = list(READER.detect_video(path, fps=fps, pixels=True))
    assert [result[:3] for result in with_pixels] == given
    for result, frame in zip(with_pixels, read_frames(path, fps=fps), strict=True):
        np.testing.assert_array_equal(result.pixels, frame.pixels)


def test_segments_are_decoded_side_by_side(tmp_path, short_segments, monkeypatch):
    together, frames = threading.Barrier(3, timeout=120), Decoder._frames

    def meet(decoder, video):
        if decoder.start:
            together.wait()
        return frames(decoder, video)

    monkeypatch.setattr(Decoder, "_frames", meet)
    assert len(list(READER.detect_video(save_video(tmp_path / "a.mp4", 120)))) == 120


def test_a_card_sizes_the_batches_and_one_is_sent_before_the_last_is_awaited(
    simulator, tmp_path, monkeypatch
):
    path = save_video(tmp_path / "a.h264", 25)
    detector, submit, events = Detector(Dots(), simulator, 64 * 96 * 1003 * 10), Detector.submit, []
    expected = list(Detector(Dots(), "cpu").detect_video(path))

    def noted(*arguments, **options):
        pending = submit(*arguments, **options)
        events.append(len(arguments[1]))
        return type(pending)(lambda: (events.append("wait"), pending.result())[1])

    monkeypatch.setattr(Detector, "submit", noted)
    assert list(detector.detect_video(path)) == expected
    assert events == [10, 10, "wait", 5, "wait", "wait"]


def test_good_frames_come_before_the_error(simulator, tmp_path, short_segments):
    path = save_video(tmp_path / "cut.mkv", 130)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    counts = []
    for frames in (read_frames(path), Detector(Dots(), simulator).detect_video(path)):
        seen = []
        with pytest.raises(InputError, match=r"cut.mkv: .*truncated"):
            seen.extend(frames)
        counts.append(len(seen))
    assert counts[0] == counts[1] > 70


def test_stopping_early_leaves_no_thread_behind(tmp_path, short_segments):
    path = save_video(tmp_path / "a.mp4", 300)
    list(READER.detect_video(path))  # which starts the detectors' own pool
    before = {thread for thread in threading.enumerate() if thread.daemon}
    results = READER.detect_video(path, pixels=True)
    assert next(results).frame == 0
    results.close()
    wait_until(lambda: {thread for thread in threading.enumerate() if thread.daemon} <= before)


@pytest.mark.parametrize("source", [None, 0, b"a.mp4", ["a.mp4"], np.zeros((2, 9, 9, 3)), "a\0"])
def test_what_is_not_a_source_is_refused_at_the_call(source):
    with pytest.raises(InputError, match="a path or a stream's URL"):
        READER.detect_video(source)


@pytest.mark.parametrize("options", [{"fps": "2"}, {"frame_rate": 0}, {"timeout": None}])
def test_bad_options_are_refused_at_the_call(options):
    with pytest.raises(InputError, match="must be a positive number"):
        READER.detect_video("a.mp4", **options)


@pytest.mark.parametrize("source", ["", ".", "ftp://admin:hunter2@camera/1"])
def test_a_name_that_is_no_video_is_an_input_error(source):
    with pytest.raises(InputError) as error:
        list(READER.detect_video(source))
    assert "hunter2" not in str(error.value)
