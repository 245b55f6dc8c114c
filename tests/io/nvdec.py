"""NVDEC for the stand-in driver: software decodes, into frames like PyAV's on a card."""

from types import SimpleNamespace

import av
import numpy as np

from gpuped.devices import get_device
from gpuped.io import containers, nvdec
from tests.foreign import on_device

CARD_FORMATS = {"yuv420p": "nv12", "yuvj420p": "nv12", "yuv420p10le": "p010le"}
PITCH = 256  # bytes, of which each row takes a multiple


class Proxy:
    def __init__(self, real, **own):
        vars(self).update(real=real, **own)

    def __getattr__(self, name):
        return getattr(self.real, name)

    def __setattr__(self, name, value):
        setattr(self.real, name, value)


class Plane:
    """Filled on the null stream, with no wait; and it refuses to be told of a stream."""

    def __init__(self, samples):
        import cupy

        rows = np.zeros((len(samples), -(-samples[0].nbytes // PITCH) * PITCH), np.uint8)
        view = rows.view(samples.dtype)[:, : samples[0].size].reshape(samples.shape)
        view[...] = samples
        self._source, self._array = (on_device(get_device("cuda"), view) for _ in range(2))
        nbytes, null = np.ptp(np.lib.array_utils.byte_bounds(view)), cupy.cuda.Stream.null
        self._array.data.memset_async(0, nbytes, null)
        get_device("cuda").synchronize()
        self._array.data.copy_from_device_async(self._source.data, nbytes, null)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None):
        if stream is not None:
            raise NotImplementedError("CUDA stream synchronization is not supported.")
        return self._array.__dlpack__(stream=-1)


def on_card(frame):
    """Like FFmpeg, leave in software what the card cannot take."""
    if frame.format.name not in CARD_FORMATS:
        return frame
    layout = CARD_FORMATS[frame.format.name]
    stored = frame.reformat(format=layout, dst_color_range=frame.color_range)
    planes = tuple(Plane(np.from_dlpack(plane)) for plane in stored.planes)
    return Proxy(
        stored,
        format=SimpleNamespace(name="cuda"),
        sw_format=stored.format,
        planes=planes,
        side_data=frame.side_data,
    )


def install(monkeypatch):
    real_open, real_init = av.open, containers.Video.__init__

    def open_in_software(*arguments, hwaccel=None, **options):
        if hwaccel:
            import cupy

            assert hwaccel.is_hw_owned and cupy.cuda.driver.ctxGetCurrent()
            assert hwaccel.options == {"primary_ctx": "0", "current_ctx": "1"}
        return real_open(*arguments, **options)

    def init(video, *arguments, **options):
        real_init(video, *arguments, **options)
        if video.card is not None and (codec := video.codec).name in ("h264", "hevc"):
            video.codec = Proxy(codec, decode=lambda packet: [*map(on_card, codec.decode(packet))])

    monkeypatch.setattr(av, "open", open_in_software)
    monkeypatch.setattr(containers.Video, "__init__", init)
    monkeypatch.setattr(nvdec, "_check_card", lambda card: None)
