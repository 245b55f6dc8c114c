"""Whatever users call an image becomes the same upright RGB bytes."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from gpuped.errors import InputError
from gpuped.io import depth
from gpuped.io.images import as_rgb, image_size
from tests.footage import picture

RGB = picture(5, 37, 101)
GREY = RGB[..., 1]


def png_header(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"")


def test_rgb_bytes_are_not_copied():
    view = RGB[::2, :, ::-1]
    assert as_rgb(view) is view


@pytest.mark.parametrize("pixels", [RGB, RGB // 9, RGB // 9 + 100], ids=["full", "dark", "faded"])
@pytest.mark.parametrize(
    "widen",
    [
        lambda pixels: pixels.astype(np.uint16) * 257,
        lambda pixels: (pixels.astype(np.uint16) * 257).astype(">u2"),
        lambda pixels: pixels.astype(np.uint16),
        lambda pixels: pixels.astype(np.int64),
        lambda pixels: pixels / 255,
        lambda pixels: pixels.astype(np.float32) * np.float32(1 / 255),
        lambda pixels: (pixels / 255).astype(np.float16),
    ],
)
def test_bytes_in_a_wider_type_come_back_exactly(pixels, widen):
    np.testing.assert_array_equal(as_rgb(widen(pixels)), pixels)


@pytest.mark.parametrize(("gain", "offset"), [(16, 0), (2, 29_000), (1, 7_700)])
def test_a_narrow_band_is_stretched_despite_dead_and_hot_pixels(gain, offset, monkeypatch):
    monkeypatch.setattr(depth, "STRIP_PIXELS", 500)
    band = GREY.astype(np.uint16) * gain + offset
    band[-1, :2] = 0, 65535
    np.testing.assert_array_equal(as_rgb(band)[:-1, :, 0], GREY[:-1])
    np.testing.assert_array_equal(as_rgb(band / 65535)[:-1, :, 0], GREY[:-1])


def test_fine_data_that_fills_its_range_is_only_scaled():
    levels = np.random.default_rng(0).integers(9000, 60000, (40, 50, 3)).astype(np.uint16)
    np.testing.assert_array_equal(as_rgb(levels), np.rint(levels / 257))


def test_flat_and_boolean_images_stay_flat():
    assert (as_rgb(np.full((4, 5), 30000, np.uint16)) == 117).all()
    np.testing.assert_array_equal(as_rgb(GREY > 99)[..., 2], 255 * (GREY > 99))


def test_alpha_takes_no_part_in_the_range():
    band = np.dstack([RGB.astype(np.uint16) * 16, np.full_like(GREY, 65535, np.uint16)])
    np.testing.assert_array_equal(as_rgb(band), RGB)


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "colour.png", "colour.tif", "float.tif"])
def test_deep_files_follow_the_same_rule(name, tmp_path):
    path, pixels = tmp_path / name, RGB if "colour" in name else GREY
    band = pixels.astype(np.uint16) * 3 + 1000
    if name == "colour.png":
        pytest.importorskip("cv2").imwrite(str(path), band[..., ::-1])
    elif name == "colour.tif":
        tifffile.imwrite(path, band)
    else:
        Image.fromarray(np.float32(band / 65535) if "float" in name else band).save(path)
    np.testing.assert_array_equal(as_rgb(path), as_rgb(pixels))


@pytest.mark.parametrize("compression", [None, "zlib", "lzw"])
@pytest.mark.parametrize("tile", [None, (16, 32)])
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("kind", ["<u2", ">u2", "<f4", "alpha"])
def test_deep_tiff_is_the_same_in_every_layout(kind, planes, tile, compression, tmp_path):
    if compression == "lzw":
        pytest.importorskip("imagecodecs")
    band = RGB.astype(np.uint16) * 3 + 1000
    if kind == "alpha":
        band = np.dstack([band, np.full_like(GREY, 65535, np.uint16)])
    else:
        band = (band / 65535 if kind == "<f4" else band).astype(kind)
    stored = np.moveaxis(band, 2, 0) if planes == "separate" else band
    layout = {"planarconfig": planes, "tile": tile, "compression": compression}
    turned = [(274, "H", 1, 6, True)]
    tifffile.imwrite(
        path := tmp_path / "a.tif", stored, photometric="rgb", extratags=turned, **layout
    )
    np.testing.assert_array_equal(as_rgb(path), np.rot90(RGB, -1))
    assert image_size(path) == (101, 37)
    if kind == "<u2":
        with Image.open(path) as image:
            np.testing.assert_array_equal(as_rgb(image), np.rot90(RGB, -1))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"a\.tif"):
        as_rgb(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_pillows_own_limit_neither_binds_nor_moves(suffix, tmp_path, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS == 1024**3 // 4 // 3
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    monkeypatch.setattr(depth, "STRIP_PIXELS", 500)
    Image.fromarray(RGB).save(tmp_path / f"a{suffix}")
    assert as_rgb(tmp_path / f"a{suffix}").shape == RGB.shape
    assert Image.MAX_IMAGE_PIXELS == 1000


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillows(orientation, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(depth, "STRIP_PIXELS", 500)
    path, exif = tmp_path / f"photo{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with Image.open(path) as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    assert upright.shape[:2] == ((101, 37) if orientation > 4 else (37, 101)) == image_size(path)
    np.testing.assert_array_equal(as_rgb(path), upright)
    with Image.open(path) as image:
        np.testing.assert_array_equal(as_rgb(image), upright)


@pytest.mark.parametrize("name", ["IMG.HEIC", "misnamed.jpg"])
def test_a_phones_heic_photo_is_upright(name, tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(picture(5)).save(tmp_path / name, "HEIF", exif=exif.tobytes(), quality=90)
    assert np.abs(as_rgb(tmp_path / name) - np.rot90(picture(5), -1).astype(int)).mean() < 6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA"])
def test_png_modes(mode, tmp_path):
    image = Image.fromarray(RGB).convert(mode)
    image.save(tmp_path / "a.png", **({"transparency": bytes(range(9))} if mode == "P" else {}))
    np.testing.assert_array_equal(as_rgb(tmp_path / "a.png"), image.convert("RGB"))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.full((9, 9), np.nan), "NaN"),
        (np.full((9, 9), np.inf), "infinite"),
        (RGB.astype(np.float32), "0 to 255, is ambiguous"),
        (RGB / 127.5 - 1, "-1 to 1, is ambiguous"),
        (RGB.astype(int) - 1, "must lie in 0 to 65535"),
        (RGB.transpose(2, 0, 1), "channels first"),
        (RGB[None], "detect_batch"),
        (RGB[..., :2], "has shape"),
        (RGB[:0], "empty"),
        (RGB.astype(complex), "complex"),
        (np.broadcast_to(np.uint8(0), (20000, 20000)), "past the limit"),
        (np.broadcast_to(np.uint8(0), (80_000_000, 3)), "pixels a side"),
        (None, "not NoneType"),
        ("missing.jpg", "missing.jpg: No such file"),
        (".", "not a regular file"),
        (__file__, "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_errors_name_the_cause(image, cause):
    with pytest.raises(InputError, match=cause):
        as_rgb(image)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp", ".webp"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_truncated_file_is_named(suffix, share, tmp_path):
    path = tmp_path / f"cut{suffix}"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut{suffix}: "):
        as_rgb(path)


def test_limits_are_checked_before_decoding(tmp_path, monkeypatch):
    def too_large(size):
        raise InputError(f"{size} is too large")

    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it was decoded"))
    (tmp_path / "huge.png").write_bytes(png_header(20000, 20000))
    with pytest.raises(InputError, match="past the limit of 250,000,000 pixels"):
        as_rgb(tmp_path / "huge.png")
    (tmp_path / "large.png").write_bytes(png_header(12000, 9000))
    with pytest.raises(InputError, match=r"large.png: \(9000, 12000\) is too large"):
        as_rgb(tmp_path / "large.png", too_large)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_100_megapixel_photo_needs_little_more_than_its_pixels(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (12000, 8400), "olive").save(tmp_path / "big.jpg", exif=exif)
    code = (
        "import sys; from gpuped.io.images import as_rgb; print(*as_rgb(sys.argv[1]).shape);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = [sys.executable, "-W", "error", "-c", code, tmp_path / "big.jpg"]
    *shape, kilobytes = map(int, subprocess.check_output(command).split())
    assert shape == [12000, 8400, 3]
    assert kilobytes < 800_000  # Pillow holds 4 bytes a pixel, and the result 3
