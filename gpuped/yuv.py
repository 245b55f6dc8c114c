"""A video frame as its decoder left it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuped.errors import InputError

MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
"""The shares of red and of blue in each standard's luma."""

MAP_BITS = 16  # after the point, in a map from one colour space to another

_BYTE = np.dtype(np.uint8)


@dataclass(frozen=True, eq=False)
class Yuv:
    """A frame in 8-bit YUV, which a detector searches as it is, with no conversion to RGB.

    Parameters
    ----------
    planes : tuple of uint8 arrays
        `(Y, U, V)`; or `(Y, UV)`, where `UV` is (h, w, 2), as in NV12; or `(Y,)` for grey. Along
        each axis, U and V are as long as Y or half as long, rounded up. They may have any
        strides, and lie all on the host or all on a GPU. They are not copied.
    matrix : {"bt601", "bt709", "bt2020"}
        The video's standard. HD video is nearly always BT.709.
    full_range : bool
        Whether Y runs from 0 to 255, as in JPEG, and not from 16 to 235.

    Examples
    --------
    >>> luma, chroma = np.full((4, 6), 235, np.uint8), np.full((2, 3), 128, np.uint8)
    >>> white = Yuv((luma, chroma, chroma), "bt709")
    >>> white.size, white.rgb()[0, 0].tolist()
    ((4, 6), [255, 255, 255])
    """

    planes: tuple[Any, ...]
    matrix: str = "bt601"
    full_range: bool = False

    def __post_init__(self) -> None:
        if self.matrix not in MATRICES:
            raise InputError(f"matrix must be one of {', '.join(MATRICES)}, not {self.matrix!r}")
        if not isinstance(self.planes, tuple | list):
            raise InputError("planes must be a tuple of arrays; for one array, use Yuv.from_nv12")
        planes = self.planes
        if not all(isinstance(plane, np.ndarray) for plane in planes):
            planes = tuple(map(_borrowed, planes))
            if len({isinstance(plane, np.ndarray) for plane in planes}) > 1:
                raise InputError("YUV planes must be all on the host or all on a GPU")
        object.__setattr__(self, "planes", tuple(planes))
        for plane in planes:
            if plane.dtype != _BYTE:
                raise InputError(f"YUV planes must be uint8, not {plane.dtype}")
        shapes = [plane.shape for plane in planes]
        if not _fit_together(shapes):
            raise InputError(
                "YUV planes are (Y, U, V), (Y, UV) or (Y,), with chroma of full or half size, "
                f"not arrays of the shapes {shapes}"
            )

    @classmethod
    def from_nv12(cls, array: Any, matrix: str = "bt601", full_range: bool = False) -> "Yuv":
        """Wrap a hardware decoder's (1.5 H, W) array: the rows of Y, then those of U and V."""
        whole = _borrowed(array)
        if whole.shape[2:] not in ((), (1,)) or whole.ndim < 2 or whole.shape[0] % 3:
            raise InputError(f"an NV12 frame has the shape (1.5 H, W), not {whole.shape}")
        height, width = whole.shape[0] // 3 * 2, whole.shape[1]
        if width % 2:
            raise InputError(f"an NV12 frame has an even width, not {width}")
        down, across = whole.strides[:2]
        luma = _restrided(whole, (height, width), (down, across))
        pairs = _restrided(whole[height:], (height // 2, width // 2, 2), (down, 2 * across, across))
        return cls((luma, pairs), matrix, full_range)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.planes[0].shape

    @property
    def nbytes(self) -> int:
        """How many samples the planes hold."""
        return sum(plane.size for plane in self.planes)

    def rgb(self) -> np.ndarray:
        """Return the frame as an (H, W, 3) uint8 array on the host, to draw on or to show."""
        luma, *chroma = self.on_host().planes
        weights = fixed_point(rgb_map(self.matrix, self.full_range, bool(chroma)))
        u, v = np.moveaxis(chroma[0], 2, 0) if len(chroma) == 1 else chroma or (luma, luma)
        (height, width), light = self.size, weights[0, 0] * luma  # Y weighs the same in all three
        rgb = np.empty((height, width, 3), np.uint8)
        for channel, (_, of_u, of_v, offset) in enumerate(weights):
            tint = of_u * u + of_v * v + offset
            tint = tint.repeat(1 + (u.shape[1] < width), 1).repeat(1 + (u.shape[0] < height), 0)
            rgb[..., channel] = ((light + tint[:height, :width]) >> MAP_BITS).clip(0, 255)
        return rgb

    def on_host(self) -> "Yuv":
        """Return the frame with its planes on the host."""
        if isinstance(self.planes[0], np.ndarray):
            return self
        from gpuped.devices.foreign import to_host

        return replace(self, planes=tuple(map(to_host, self.planes)))


def rgb_map(matrix: str, full_range: bool, has_chroma: bool) -> np.ndarray:
    """Return the (3, 4) map from a video's (Y, U, V, 1) to R, G and B."""
    red, blue = MATRICES[matrix]
    black, luma_gain, chroma_gain = (0, 1.0, 1.0) if full_range else (16, 255 / 219, 255 / 224)
    luma = luma_gain * np.array([1, 0, 0, -black])
    blue_excess = has_chroma * 2 * (1 - blue) * chroma_gain * np.array([0, 1, 0, -128])
    red_excess = has_chroma * 2 * (1 - red) * chroma_gain * np.array([0, 0, 1, -128])
    green_excess = -(red * red_excess + blue * blue_excess) / (1 - red - blue)
    return luma + np.array([red_excess, green_excess, blue_excess])


def fixed_point(maps: Any) -> np.ndarray:
    """Return colour maps as integers. An output is `row · (a, b, c, 1) >> MAP_BITS`."""
    return np.rint((np.array(maps) + np.array([0, 0, 0, 0.5])) * (1 << MAP_BITS)).astype(np.int32)


def _borrowed(plane: Any) -> Any:
    from gpuped.devices.foreign import borrow, is_array

    if not is_array(plane):
        raise InputError(f"a YUV plane is an array, not {type(plane).__name__}")
    return borrow(plane)


def _restrided(array: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    if isinstance(array, np.ndarray):
        return np.lib.stride_tricks.as_strided(array, shape, strides)
    return replace(array, shape=shape, strides=strides)


def _fit_together(shapes: list[tuple[int, ...]]) -> bool:
    match shapes:
        case [(_, _)]:
            return True
        case [(height, width), (rows, cols, 2)] | [(height, width), (rows, cols), _]:
            is_scaled = rows in (height, (height + 1) // 2) and cols in (width, (width + 1) // 2)
            return is_scaled and shapes[1] == shapes[-1]
    return False
