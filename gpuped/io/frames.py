"""A decoded frame, whose shape, orientation and colours are settled here for every reader."""

import math
import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from PIL import Image

from gpuped.detections import Detections
from gpuped.errors import InputError
from gpuped.io.images import as_rgb, check_size
from gpuped.yuv import Yuv

Size = tuple[int, int]

MAX_STRETCH = 8  # no camera's pixels are longer; such a tag is a mistake
# FFmpeg's numbers for colour matrices and ranges.
_BT709, _UNTAGGED, _BT601, _YCGCO, _BT2020, _FULL_RANGE = 1, 2, 6, 8, 9, 2
_NEAREST_MATRIX = {1: _BT709, 7: _BT709, 4: _BT601, 5: _BT601, 6: _BT601, 9: _BT2020, 10: _BT2020}
_NO_MATRIX = (0, _UNTAGGED, 3)  # RGB's, which YUV frames get by mistake; none; a reserved one
MATRIX_NAMES: dict[int | None, str] = {_BT709: "bt709", _BT601: "bt601", _BT2020: "bt2020"}
_PLANAR_420 = ("yuv420p", "yuvj420p")
_PLANAR = (*_PLANAR_420, "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "yuv440p", "yuvj440p")
_UNREADABLE = ("rgb4", "bgr4")  # FFmpeg decodes these, and then cannot convert them

_scalers = threading.local()


@dataclass(frozen=True)
class Geometry:
    """How stored pixels become the picture that a player shows."""

    size: Size  # upright, in stored pixels: boxes are in these
    shown_size: Size  # with square pixels; the squeezed side is stretched, so that none is lost
    transposed: bool = False
    down: int = 1  # -1 where it is then flipped
    across: int = 1

    @classmethod
    def of(cls, frame: Any, stored: Size, pixel_aspect: Fraction) -> "Geometry":
        """Take the orientation from one of FFmpeg's frames."""
        data = frame.side_data.get("DISPLAYMATRIX")
        # The stored point (x, y) is shown at (ax + cy, bx + dy).
        a, b, c, d = np.frombuffer(data, np.int32)[[0, 1, 3, 4]].tolist() if data else [1, 0, 0, 1]
        height, width = stored
        if not 1 / MAX_STRETCH <= pixel_aspect <= MAX_STRETCH:
            pixel_aspect = Fraction(1)
        if pixel_aspect < 1:
            shown = round(height / pixel_aspect), width
        else:
            shown = height, round(width * pixel_aspect)
        check_size(*shown)
        if abs(b) > abs(a):
            return cls((width, height), shown[::-1], True, -1 if b < 0 else 1, -1 if c < 0 else 1)
        return cls(stored, shown, False, -1 if d < 0 else 1, -1 if a < 0 else 1)

    @property
    def pixel_aspect(self) -> Fraction:
        """An upright pixel's width over its height."""
        (height, width), (shown_height, shown_width) = self.size, self.shown_size
        return Fraction(shown_width * height, width * shown_height).limit_denominator(1000)

    def upright(self, stored: np.ndarray) -> np.ndarray:
        """Return a view."""
        if self.transposed:
            stored = stored.swapaxes(0, 1)
        return stored if self.down == self.across == 1 else stored[:: self.down, :: self.across]


@dataclass(frozen=True)
class Colours:
    """What a frame's samples mean."""

    matrix: int | None = None  # FFmpeg's number; None for RGB and grey
    full_range: bool = False
    is_planar: bool = False  # bytes of Y, U and V, which the detector takes as they are

    @classmethod
    def of(cls, frame: Any) -> "Colours":
        layout = frame.sw_format if frame.format.name == "cuda" else frame.format
        tag = frame.colorspace
        if layout.name in _UNREADABLE:
            raise InputError(f"its pixel format, {layout.name}, cannot be read")
        if layout.is_rgb or layout.has_palette or len(layout.components) < 3:
            return cls()
        if tag in _NO_MATRIX:  # players go by the size
            tag = _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601
        if tag != _YCGCO and tag not in _NEAREST_MATRIX:
            raise InputError(f"its colour matrix, number {tag} of ITU-T H.273, cannot be read")
        full_range = frame.color_range == _FULL_RANGE or layout.name.startswith("yuvj")
        return cls(_NEAREST_MATRIX.get(tag, tag), full_range, layout.name in _PLANAR)

    def tag(self, frame: Any) -> None:
        """Write them on a frame, for FFmpeg's scaler to follow."""
        if self.matrix is not None:
            frame.colorspace = _BT601 if self.matrix == _YCGCO else self.matrix
        if self.full_range:
            frame.color_range = _FULL_RANGE


class Frame:
    """One frame. Each form of its picture is made when it is asked for.

    Attributes
    ----------
    number : int
        From 0, counting the frames that `fps` skips.
    time : float
        Seconds from the first frame; NaN in a file that has no timestamps.
    """

    __slots__ = ("_colours", "_decoded", "_image", "geometry", "number", "time")

    def __init__(
        self, number: int, time: float, decoded: Any, geometry: Geometry, colours: Colours
    ) -> None:
        self.number, self.time, self.geometry = number, time, geometry
        self._decoded, self._colours = decoded, colours
        self._image: Yuv | np.ndarray | None = None  # kept only if `luma` had to convert it
        colours.tag(decoded)

    @classmethod
    def still(cls, pixels: np.ndarray) -> "Frame":
        """Return an (H, W, 3) uint8 RGB image as a frame with no time."""
        from av import VideoFrame

        geometry = Geometry(pixels.shape[:2], pixels.shape[:2])
        return cls(0, math.nan, VideoFrame.from_ndarray(pixels, "rgb24"), geometry, Colours())

    @property
    def size(self) -> Size:
        """The height and width of `pixels`."""
        return self.geometry.size

    @property
    def stretch(self) -> tuple[float, float]:
        """How many times wider and taller `displayed` is than `pixels`."""
        (height, width), (shown_height, shown_width) = self.geometry.size, self.geometry.shown_size
        return shown_width / width, shown_height / height

    @property
    def pixels(self) -> np.ndarray:
        """A new (H, W, 3) uint8 RGB array, upright, in the stored pixels that boxes refer to."""
        rgb = self.geometry.upright(_to_rgb(self._decoded, self._colours.matrix))
        is_decoders_own = self._decoded.format.name == "rgb24"
        return rgb.copy() if is_decoders_own else np.ascontiguousarray(rgb)

    @property
    def displayed(self) -> np.ndarray:
        """Like `pixels`, but stretched as a player would where they are not square."""
        if (shown := self.geometry.shown_size) == self.size:
            return self.pixels
        return np.array(Image.fromarray(self.pixels).resize(shown[::-1]))

    @property
    def image(self) -> Yuv | np.ndarray:
        """The displayed picture, for a detector: as a rule the decoder's own planes."""
        if self._image is not None:
            return self._image
        colours, geometry, decoded = self._colours, self.geometry, self._decoded
        if colours.matrix not in MATRIX_NAMES:
            return self.displayed
        if not colours.is_planar or geometry.shown_size != geometry.size:
            height, width = geometry.shown_size[:: -1 if geometry.transposed else 1]
            decoded = _converted(decoded, "yuv420p", width=width, height=height)
        return Yuv(_planes(decoded, geometry), MATRIX_NAMES[colours.matrix], colours.full_range)

    @property
    def luma(self) -> np.ndarray:
        """The Y plane of `image`, or else its green; as a rule far quicker to get."""
        colours, geometry = self._colours, self.geometry
        is_square = geometry.shown_size == geometry.size
        if is_square and colours.is_planar and colours.matrix in MATRIX_NAMES:
            return _view(self._decoded.planes[0], geometry)
        image = self._image = self.image
        return image.planes[0] if isinstance(image, Yuv) else image[..., 1]

    def thumbnail(self, side: int) -> np.ndarray:
        """Return a new array of `luma`'s samples, about `side` of them along its longer side."""
        luma = self.luma
        every = thinning(luma.shape, side)
        return luma[every, every].copy()

    @property
    def planes(self) -> tuple[np.ndarray, ...]:
        """Y in the pixels that boxes refer to, and U and V at half the size; not to be changed."""
        decoded = self._decoded
        if self._colours.matrix not in MATRIX_NAMES:
            decoded = type(decoded).from_ndarray(_to_rgb(decoded, self._colours.matrix), "rgb24")
            decoded = _converted(decoded, "yuv420p", dst_colorspace="ITU601")
        elif decoded.format.name not in _PLANAR_420:
            decoded = _converted(decoded, "yuv420p")
        return _planes(decoded, self.geometry)

    def in_stored_pixels(self, found: Detections) -> Detections:
        """Move what was found in `image` to where it lies in `pixels`."""
        if self.geometry.shown_size == self.geometry.size:
            return found
        stretch, corner = np.array(self.stretch), self.size[::-1]

        def moved(points: np.ndarray) -> np.ndarray:
            return np.minimum(points / stretch, corner).astype(np.float32)

        xyxy = moved(found.xyxy.reshape(-1, 2)).reshape(-1, 4)
        return Detections(
            xyxy, found.confidence, None if found.parts is None else moved(found.parts)
        )


def thinning(size: Size, side: int) -> slice:
    stride = max(max(size) // side, 1)
    return slice(stride // 2, None, stride)


def _planes(decoded: Any, geometry: Geometry) -> tuple[np.ndarray, ...]:
    return tuple([_view(plane, geometry) for plane in decoded.planes])


def _view(plane: Any, geometry: Geometry) -> np.ndarray:
    height, step = plane.height, plane.line_size
    top = 0 if step > 0 else (1 - height) * step  # some codecs store rows from the bottom up
    return geometry.upright(np.ndarray((height, plane.width), np.uint8, plane, top, (step, 1)))


def _converted(decoded: Any, layout: str, **options: Any) -> Any:
    """Convert with a scaler that this thread keeps, as making one takes longer than using it."""
    from av.video.reformatter import Interpolation, VideoReformatter

    scalers, purpose = vars(_scalers), f"{layout} {list(options)}"
    scaler = scalers.get(purpose) or scalers.setdefault(purpose, VideoReformatter())
    if "width" in options:  # what is searched must not depend on the CPU that scaled it
        exactly = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
        options["interpolation"] = exactly
    return scaler.reformat(decoded, format=layout, threads=1, **options)


def _to_rgb(decoded: Any, matrix: int | None) -> np.ndarray:
    if matrix == _YCGCO:
        return _from_ycgco(decoded)
    layout, target = decoded.format, "rgb24"
    if matrix is None and layout.components[0].bits > 8:  # these may fill only a band of the range
        target = "rgb48le" if layout.is_rgb else "gray16le"
    return as_rgb(_converted(decoded, target).to_ndarray())


def _from_ycgco(decoded: Any) -> np.ndarray:
    """FFmpeg's scaler does not know this matrix."""
    y, cg, co = _converted(decoded, "yuv444p").to_ndarray().astype(np.float32)
    cg, co = cg - 128, co - 128
    rgb = np.stack([y - cg + co, y + cg, y - cg - co], axis=2)
    if decoded.color_range != _FULL_RANGE:
        rgb = (rgb - 16) * (255 / 219)
    return rgb.round().clip(0, 255).astype(np.uint8)
