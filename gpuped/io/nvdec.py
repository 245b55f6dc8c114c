"""Video that a card's own decoder, NVDEC, decodes through PyAV, and whose frames stay there."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from gpuped.devices import Device
from gpuped.devices.foreign import borrow, to_host
from gpuped.devices.selection import cupy_backend, is_card
from gpuped.errors import DeviceError, InputError
from gpuped.io.frames import MATRIX_NAMES, Colours, Frame, Geometry, thinning
from gpuped.yuv import Yuv

DECODERS = ("cpu", "cuda")

# For each of NVDEC's pixel formats, the one in which software gives the same samples.
_SOFTWARE_FORMATS = {"nv12": "yuv420p", "p010le": "yuv420p10le", "nv16": "yuv422p"}


def check_decoder(decoder: str) -> None:
    if decoder not in DECODERS:
        raise InputError(f"decoder must be {' or '.join(DECODERS)}, not {decoder!r}")


def decoding_card(decoder: str, device: Device) -> int | None:
    """Return the number of the card that is to decode for `device`, or None for software."""
    check_decoder(decoder)
    if decoder == "cpu":
        return None
    if not is_card(device):
        raise InputError(
            f"the cuda decoder needs a card to detect on, not the device {device.name}"
        )
    card = int(device.name.partition(":")[2])
    _check_card(card)
    return card


def accelerated(card: int, opener: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call one of PyAV's functions that take `hwaccel`, so that frames will stay on a card."""
    from av.codec.hwaccel import HWAccel

    # FFmpeg would set its own flags on the card's primary context, and fail as CuPy has started it.
    shared_context: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    hwaccel = HWAccel("cuda", str(card), options=shared_context, is_hw_owned=True)
    return cupy_backend().on_card(card, opener, *arguments, hwaccel=hwaccel, **options)


@cache
def _check_card(card: int) -> None:
    """Fail now if FFmpeg cannot reach the card, or each video would seem to be at fault."""
    import av

    try:
        accelerated(card, av.CodecContext.create, "h264", "r")
    except (av.FFmpegError, ValueError) as error:
        raise DeviceError(
            f"PyAV cannot decode on cuda:{card} ({error}); use --decoder cpu"
        ) from None


def check_on_card(decoded: Any, codec: str) -> None:
    """Refuse a frame for which FFmpeg has fallen back to software, as it does without a word."""
    if decoded.format.name != "cuda":
        raise InputError(
            f"the card cannot decode {codec} of {decoded.width}×{decoded.height} in "
            f"{decoded.format.name}, or its driver lacks the video capability; use --decoder cpu"
        )


def as_frame(number: int, time: float, decoded: Any, geometry: Geometry, colours: Colours) -> Frame:
    """Wrap one of PyAV's frames. One on a card stays there, unless it must be converted."""
    if decoded.format.name != "cuda":
        return Frame(number, time, decoded, geometry, colours)
    is_even = decoded.height % 2 == decoded.width % 2 == 0  # or PyAV's chroma lacks its last row
    is_plain = decoded.sw_format.name == "nv12" and colours.matrix in MATRIX_NAMES
    if is_plain and is_even and geometry.shown_size == geometry.size:
        return CardFrame(number, time, decoded, geometry, colours)
    return _downloaded(number, time, decoded, geometry)


def image_of(decoded: Any) -> Yuv | np.ndarray:
    """Return one of PyAV's frames that a user has decoded, for a detector, as it is stored."""
    size, tags = (decoded.height, decoded.width), (decoded.colorspace, decoded.color_range)
    try:
        return as_frame(0, 0.0, decoded, Geometry(size, size), Colours.of(decoded)).image
    finally:
        decoded.colorspace, decoded.color_range = tags


class CardFrame(Frame):
    """NV12 on a card. `image` and `planes` lie there; `pixels` and `luma` are fetched."""

    __slots__ = ()

    @property
    def pixels(self) -> np.ndarray:
        return _downloaded(self.number, self.time, self._decoded, self.geometry).pixels

    @property
    def image(self) -> Yuv:
        if not isinstance(self._image, Yuv):
            planes = [_upright(borrow(plane), self.geometry) for plane in self._decoded.planes]
            matrix = MATRIX_NAMES[self._colours.matrix]
            self._image = Yuv(tuple(planes), matrix, self._colours.full_range)
        return self._image

    @property
    def luma(self) -> np.ndarray:
        return to_host(self.planes[0])

    def thumbnail(self, side: int) -> np.ndarray:
        every = thinning(self.size, side)
        return to_host(_sliced(self.planes[0], every, every))

    @property
    def planes(self) -> tuple[Any, ...]:
        """Y, and the pairs of U and V."""
        return self.image.planes


def _downloaded(number: int, time: float, decoded: Any, geometry: Geometry) -> Frame:
    layout = decoded.sw_format.name
    on_host = decoded.reformat(format=_SOFTWARE_FORMATS.get(layout, layout), threads=1)
    return Frame(number, time, on_host, geometry, Colours.of(on_host))


def _upright(plane: Any, geometry: Geometry) -> Any:
    """Return what `Geometry.upright` does, of a plane on a card."""
    if geometry.transposed:
        plane = _transposed(plane)
    if geometry.down == geometry.across == 1:
        return plane
    return _sliced(plane, slice(None, None, geometry.down), slice(None, None, geometry.across))


def _sliced(plane: Any, rows: slice, columns: slice) -> Any:
    return _transposed(_transposed(plane[rows])[columns])


def _transposed(plane: Any) -> Any:
    (height, width, *pair), (down, across, *step) = plane.shape, plane.strides
    return replace(plane, shape=(width, height, *pair), strides=(across, down, *step))
