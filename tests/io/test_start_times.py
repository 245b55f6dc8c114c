from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from gpuped.errors import InputError
from gpuped.io.start_times import camera_of, read_start, times_in_names

BERLIN = ZoneInfo("Europe/Berlin")
MOMENT = datetime(2026, 5, 14, 8, 30, 7, tzinfo=BERLIN).timestamp()


@pytest.mark.parametrize(
    ("path", "camera"),
    [
        ("nvr/20260514_083007.mp4", "nvr"),
        ("nvr/ch01_20260514083007.mp4", "nvr/ch01"),
        ("192.168.1.64_01_20260514083007000.mp4", "192.168.1.64_01"),
        ("NVR_ch2_main_20260514083007_20260514090000.dav", "NVR_ch2_main"),
        ("2026-05-14/001/dav/08/08.30.07-08.35.00[R][0@0][0].dav", "001/dav"),
        ("sd/2026/05/14/RecM01_20260514_083007_083500_6D28808_1A468F9.mp4", "sd/RecM01"),
        ("Door/20260514AM/Door-20260514-083007-1778740207.mp4", "Door/Door"),
        ("Door 5-14-2026, 08.30.07 GMT+2 - 5-14-2026, 08.35.00 GMT+2.mp4", "Door"),
        ("Cam1.20260514_063007Z.mp4", "Cam1"),
        ("Camera1/2026-05-14/08-30-07.mp4", "Camera1"),
        ("yard/2026-05-14T08-30-07.mp4", "yard"),
        ("yard/2026-05-14_08-30-07-000000.mp4", "yard"),
        ("recordings/2026-05-14/06/door/30.07.mp4", "recordings/door"),
        ("sd/2026051408/30M07S_1778740207.mp4", "sd"),
        ("yard/1778740207.ts", "yard"),
        ("yard/14.05.2026 08.30.07 (copy).mkv", "yard"),
        ("yard/2026-05-14 at 8.30.07 AM.mov", "yard"),
        ("yard/14May2026_083007.avi", "yard"),
        ("2026-05-14_08-30-07_back.mp4", "back"),
        ("2026-05-14_08-30-07_cam2.mp4", "cam2"),
        ("ch1_01_2026-05-14_08-30-07.mp4", "ch1_01"),
        ("car/2026_0514_083007_001.MP4", "car"),
    ],
)
def test_recorders_spellings(path, camera):
    (named,) = times_in_names([path], BERLIN)
    assert (named.start, camera_of(path, named)) == (MOMENT, camera)


@pytest.mark.parametrize(
    "path",
    [
        "clip.mp4",
        "00001.MTS",
        "GX010042.MP4",
        "2026-05-14.mp4",
        "2026-05-14/0001.mp4",
        "1920x1080.mp4",
        "20261399_083007.mp4",
        "a1b1778740207c.mp4",
    ],
)
def test_names_that_hold_no_time(path):
    assert times_in_names([path], BERLIN) == [None]


def test_other_files_settle_which_way_to_read_a_date():
    doubtful = "04-05-2026_08-30-00.mp4"
    for other, month in [("13-05-2026_08-30-00.mp4", 5), ("04-13-2026_08-30-00.mp4", 4)]:
        assert times_in_names([doubtful, other], UTC)[0].day.month == month
    with pytest.raises(InputError, match="4 May 2026 or 5 April 2026"):
        times_in_names([doubtful], UTC)
    with pytest.raises(InputError, match="may be"):
        times_in_names(["260514_083007.mp4"], UTC)


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("x/door_260514-083007.mp4", "%y%m%d-%H%M%S"),
        ("x/14.05.26/door 8h30m07.mp4", "%d.%m.%y/door %Hh%Mm%S"),
        ("x/2026134083007.mp4", "%Y%j%H%M%S"),
    ],
)
def test_patterns(path, pattern):
    assert times_in_names([path], BERLIN, pattern)[0].start == MOMENT
    with pytest.raises(InputError, match="does not fit"):
        times_in_names(["clip.mp4"], BERLIN, pattern)


@pytest.mark.parametrize(
    "typed",
    [
        "2026-05-14 08.30",
        "2026-05-14 8:30",
        "2026/05/14 08:30",
        " 2026-5-14T08:30:00 ",
        "14.5.2026 8h30",
        "5/14/2026 8:30 AM",
        "May 14, 2026 08:30",
        "20260514_0830",
        "2026-05-14 08-30-00",
    ],
)
def test_starts_as_users_type_them(typed):
    assert read_start(typed) == datetime(2026, 5, 14, 8, 30)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("4/5/2026 8:30", "two ways"),
        ("08:30", "a date and"),
        ("2026-05-14 25:00", "a date and"),
        ("2026-05-14 08.5", "a date and"),
    ],
)
def test_starts_that_are_in_doubt(typed, cause):
    with pytest.raises(InputError, match=cause):
        read_start(typed)
