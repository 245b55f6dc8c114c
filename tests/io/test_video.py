"""Every frame once, upright and with its true time, from a whole video or its segments."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from gpuped.errors import InputError
from gpuped.io import segments
from gpuped.io.segments import cuts, index_video
from gpuped.io.video import Decoder, read_frames
from tests.footage import OPEN_GOP, number_in, picture, save_video

av = pytest.importorskip("av")

UNEVEN = np.cumsum([0, *np.random.default_rng(0).choice([0.02, 0.04, 0.3], 99)]).round(3).tolist()
# A file, how it is encoded, and whether it can be split.
KINDS = {
    "open.mp4": ({}, True),
    "open.mkv": ({}, True),
    "open.ts": ({}, True),
    "open.flv": ({}, True),
    "closed.mov": ({"options": {"g": "25", "bf": "2"}}, True),
    "fragments.mp4": ({"container": {"movflags": "frag_keyframe+empty_moov"}}, True),
    "uneven.mp4": ({"times": UNEVEN}, True),
    "hevc.mp4": ({"codec": "libx265", "options": {"x265-params": "keyint=25:log-level=0"}}, True),
    "vp9.webm": ({"codec": "libvpx-vp9", "options": {"g": "25", "deadline": "realtime"}}, True),
    "mpeg2.ts": ({"codec": "mpeg2video", "options": {"g": "12", "bf": "2"}}, True),
    "plain.avi": ({"codec": "mpeg4", "options": {"g": "12"}}, True),
    "b-frames.avi": ({}, False),
    "mpeg4-b-frames.avi": ({"codec": "mpeg4", "options": {"g": "12", "bf": "2"}}, False),
    "raw.h264": ({}, False),
    "refresh.mp4": ({"options": {"x264-params": "intra-refresh=1:keyint=25:scenecut=0"}}, False),
}


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_FRAMES", 20)


def summary(frames, first=0):
    return [(first + frame.number, frame.time, frame.pixels.tobytes()) for frame in frames]


def in_segments(path, fps=None):
    frames, first = [], 0
    for start, end in pairwise([None, *cuts(str(path)), None]):
        decoder = Decoder(str(path), fps, start=start, end=end, threads=1)
        frames += summary(decoder, first)
        first += decoder.count
    return frames


def until_error(path):
    numbers = []
    with pytest.raises(InputError, match=path.name) as error:
        for frame in read_frames(path):
            numbers.append(number_in(frame.pixels))
    return numbers, str(error.value)


@pytest.mark.parametrize("name", KINDS)
def test_segments_give_the_frames_of_one_pass(name, tmp_path):
    options, splits = KINDS[name]
    path = save_video(tmp_path / name, 100, **options)
    frames = list(read_frames(path))
    assert [(f.number, number_in(f.pixels)) for f in frames] == [(n, n) for n in range(100)]
    assert [f.time for f in frames] == pytest.approx(options.get("times", np.arange(100) / 25))
    assert (len(list(cuts(str(path)))) >= 2) == splits
    assert in_segments(path) == summary(frames)
    assert in_segments(path, fps=3) == summary(read_frames(path, fps=3))


@pytest.mark.parametrize("rate", [Fraction(30000, 1001), Fraction(1, 2)])
def test_times_are_exact(rate, tmp_path):
    path = save_video(tmp_path / "a.mp4", 40, rate)
    assert [frame.time for frame in read_frames(path)] == [float(n / rate) for n in range(40)]


@pytest.mark.parametrize(
    ("fps", "kept"),
    [(5, range(0, 30, 5)), (2, [0, 13, 25]), (0.1, [0]), (25, range(30)), (99, range(30))],
)
def test_fps_keeps_the_first_frame_of_each_interval(fps, kept, tmp_path):
    frames = read_frames(save_video(tmp_path / "a.mp4", 30), fps=fps)
    assert [(f.number, number_in(f.pixels), f.time) for f in frames] == [
        (n, n, n / 25) for n in kept
    ]


def test_b_frames_stamped_in_decoding_order_get_their_times_back(tmp_path):
    source = save_video(tmp_path / "a.mp4", 60, options={"g": "25", "bf": "3", "b_strategy": "0"})
    with av.open(source) as good, av.open(path := tmp_path / "bad.mp4", "w") as bad:
        stream = bad.add_stream_from_template(good.streams.video[0])
        for count, packet in enumerate(packet for packet in good.demux() if packet.size):
            packet.pts = packet.dts = count * packet.duration
            packet.stream = stream
            bad.mux(packet)
    frames = list(read_frames(path))
    assert [(number_in(f.pixels), f.time) for f in frames] == [(n, n / 25) for n in range(60)]
    assert in_segments(path) == summary(frames)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_the_display_matrix_is_applied(degrees, mirrored, tmp_path):
    def tag(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    stored = next(read_frames(save_video(tmp_path / "plain.mp4", 1))).pixels
    shown = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    path = save_video(tmp_path / "tagged.mp4", 1, prepare=tag)
    np.testing.assert_array_equal(next(read_frames(path)).pixels, shown)


def test_odd_sizes_are_kept(tmp_path):
    path = save_video(
        tmp_path / "a.mkv", 3, size=(77, 101), codec="ffv1", options={}, pix_fmt="bgr0"
    )
    np.testing.assert_array_equal(list(read_frames(path))[2].pixels, picture(2, 77, 101))


def test_thermal_video_is_stretched_like_an_image(tmp_path):
    grey = picture(5)[..., 1]
    with av.open(tmp_path / "thermal.mkv", "w") as container:
        stream = container.add_stream("ffv1", 9, width=96, height=64, pix_fmt="gray16le")
        frame = av.VideoFrame.from_ndarray(grey.astype(np.uint16) + 7700, format="gray16le")
        container.mux(stream.encode(frame) + stream.encode(None))
    np.testing.assert_array_equal(next(read_frames(tmp_path / "thermal.mkv")).pixels[..., 0], grey)


def test_recordings_joined_end_to_end_keep_counting(tmp_path):
    part = save_video(tmp_path / "part.ts", 70).read_bytes()
    (path := tmp_path / "joined.ts").write_bytes(part + part)
    frames = list(read_frames(path))
    assert [number_in(frame.pixels) for frame in frames] == [*range(70), *range(70)]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(140) / 25)
    assert in_segments(path) == summary(frames)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_sound_that_outlasts_the_picture_is_no_truncation(suffix, tmp_path):
    def add_sound(stream):
        sound = stream.container.add_stream("mp2", 16000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 96000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 16000, 0
        stream.container.mux(sound.encode(silence) + sound.encode(None))

    path = save_video(
        tmp_path / f"a{suffix}", 70, prepare=add_sound, options={"g": "25", "bf": "0"}
    )
    assert [frame[0] for frame in in_segments(path)] == list(range(70))


@pytest.mark.parametrize("between_packets", [False, True])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".flv"])
def test_a_truncated_video_gives_its_good_frames_and_then_an_error(
    suffix, between_packets, tmp_path
):
    container = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = save_video(tmp_path / f"cut{suffix}", 60, container=container, options={"bf": "0"})
    with av.open(path) as whole:
        starts = [packet.pos for packet in whole.demux() if packet.size]
    path.write_bytes(path.read_bytes()[: starts[40] if between_packets else starts[41] - 9])
    numbers, message = until_error(path)
    assert numbers[:40] == list(range(40))
    assert len(numbers) <= 41
    assert "truncated" in message


def test_damage_midway_loses_no_later_frames(tmp_path):
    path = save_video(tmp_path / "hurt.mp4", 100, options=OPEN_GOP)
    with av.open(path) as whole:
        packet = [packet for packet in whole.demux() if packet.size][41]
    data = bytearray(path.read_bytes())
    data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(data)
    numbers, message = until_error(path)
    assert numbers[:38] + numbers[-39:] == [*range(38), *range(61, 100)]
    assert "damaged" in message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.mp4", b"", "not a video"),
        ("notes.txt", b"notes\n" * 999, "no video"),
        ("gone.mp4", None, "No such file"),
    ],
    ids=["empty", "text", "missing"],
)
def test_what_is_not_a_video_is_named(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    numbers, message = until_error(tmp_path / name)
    assert not numbers
    assert cause in message


def test_a_frame_past_the_limit_is_refused_from_the_header(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    assert "past the limit" in until_error(tmp_path / "huge.y4m")[1]


def test_a_colon_in_a_name_is_no_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(list(read_frames(save_video("door12:30.mp4", 2)))) == 2


@pytest.mark.parametrize("options", [{"fps": 0}, {"fps": float("nan")}, {"timeout": -1}])
def test_bad_options_are_refused_at_the_call(options):
    with pytest.raises(InputError, match="must be a positive number"):
        read_frames("any.mp4", **options)


def test_the_index_says_where_to_start_for_a_frame(tmp_path):
    path = str(save_video(tmp_path / "a.mp4", 100))
    count, starts = index_video(path)
    assert (count, list(starts)) == (100, [0, 30, 60])
    for number, start in starts.items():
        assert number_in(next(iter(Decoder(path, start=start))).pixels) == number
