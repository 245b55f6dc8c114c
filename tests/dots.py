"""A model whose "people" are very red pixels, to test everything around a pipeline cheaply."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpuped.detectors.model import Calibration, Model
from gpuped.devices.kernels import Kernels
from gpuped.stages.batch import pixel_offsets
from gpuped.stages.rows import CANDIDATE_COLUMNS, COLUMNS, SUBPIXEL

KERNELS = Kernels(Path(__file__).parent / "kernels" / "dots.cu", **COLUMNS)
BYTES_PER_PIXEL = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Dots(Model):
    method = "dots"
    calibration: Calibration = field(default_factory=lambda: Calibration(1e-4, -3, 0))
    red: np.ndarray = field(default_factory=lambda: np.array([250], np.uint8))
    recordable: bool = True

    @property
    def stays_on_device(self):
        return self.recordable

    def working_bytes(self, size, search):
        return BYTES_PER_PIXEL * size[0] * size[1]

    def find(self, batch, run):
        device, count, offsets = run.device, len(batch.sizes), pixel_offsets(batch.sizes)
        boxes = run.rows("boxes", 100 * count, CANDIDATE_COLUMNS)
        if not device.is_gpu:
            for index, (height, width) in enumerate(batch.sizes):
                image = batch.pixels[offsets[index] :][: 3 * height * width].reshape(
                    height, width, 3
                )
                y, x = np.nonzero(image[..., 0] > self.red)
                rows = np.zeros((len(x), CANDIDATE_COLUMNS), np.int32)
                rows[:, 0], rows[:, 1] = index, image[y, x, 1:] @ [256, 1]
                rows[:, 2:6] = SUBPIXEL * np.column_stack([x, y, x + 1, y + 1])
                boxes.extend([rows])
        else:
            device.zeros(sum(self.working_bytes(size, None) for size in batch.sizes), np.uint8)
            dots = run.rows("dots", 32 * count, 4)
            images = device.upload(np.column_stack([offsets[:-1], batch.sizes]))
            blocks = max(height * width for height, width in batch.sizes) // 64 + 1
            found = (dots.data, dots.count, dots.capacity)
            inputs = (batch.pixels, images, device.resident(self.red))
            KERNELS.launch("find_dots", (blocks, count), 64, *inputs, *found)
            outputs = (boxes.data, boxes.count, boxes.capacity)
            KERNELS.launch("box_dots", dots.capacity // 64 + 1, 64, *found, *outputs)
        run.note("dots", boxes)
        return boxes


def noise(count, height=15, width=21, seed=0):
    """Return images in which about one pixel in fifty is a dot."""
    return np.random.default_rng(seed).integers(0, 256, (count, height, width, 3), np.uint8)
