"""The second look that `hot-haar` and `fused` take at each candidate: descriptor, then RBF SVM."""

from dataclasses import dataclass

import numpy as np

from gpuped.detectors.cascade import KEPT
from gpuped.detectors.model import Run
from gpuped.detectors.windows import Windows
from gpuped.devices import Array
from gpuped.devices.threads import parallel_map
from gpuped.stages.batch import Batch
from gpuped.stages.cutouts import cut_out
from gpuped.stages.descriptor import Descriptor, describe
from gpuped.stages.pyramid.tiles import FIRST, PITCH
from gpuped.stages.rbf import Projection, Svm, project_rows, score_rows
from gpuped.stages.rows import Rows

CPU_WINDOWS = 4  # in a sheet, which then stays in cache


@dataclass(frozen=True, eq=False)
class Rescorer:
    windows: Windows
    descriptor: Descriptor
    projection: Projection
    svm: Svm

    def __post_init__(self) -> None:
        descriptor, lengths = self.descriptor, (self.svm.supports.shape[1], len(self.descriptor))
        if (descriptor.rows, descriptor.channels, descriptor.cols) != self.windows.shape or (
            self.windows.groups[0] != "hot" or self.projection.weights.shape != lengths
        ):
            raise ValueError("its window, descriptor, projection and SVM do not match")

    @property
    def working_bytes(self) -> int:
        """The buffers for as many candidates as one image is first guessed to have."""
        return KEPT * self._window_bytes

    def score(self, octaves: Array, batch: Batch, boxes: Rows, run: Run) -> Array:
        """Return the SVM's float32 score for a window about each box, row for row."""
        device, windows = run.device, self.windows
        most = max(run.memory_budget // self._window_bytes, 1) if device.is_gpu else CPU_WINDOWS
        groups = cut_out(boxes, batch.sizes, (windows.rows, windows.cols), windows.person, most)
        features = device.empty((boxes.capacity, len(self.descriptor)), np.uint8)

        def describe_group(index: int) -> None:
            integrals = windows.sheet(octaves, groups[index]).integrals
            corners = groups[index].table[:, FIRST] * windows.channels * PITCH
            describe(integrals, corners, self.descriptor, index * most, boxes.count, features)

        list((map if device.is_gpu else parallel_map)(describe_group, range(len(groups))))
        projected = project_rows(features, boxes.count, self.projection)
        scores = score_rows(projected, boxes.count, self.svm)

        def in_order(host: np.ndarray) -> np.ndarray:
            return host[np.lexsort(device.download(boxes.data)[: boxes.length()].T)]

        for stage, output in (
            ("descriptors", features),
            ("projection", projected),
            ("rbf", scores),
        ):
            run.note(stage, output, in_order)
        return scores

    @property
    def _window_bytes(self) -> int:
        return (self.windows.rows + 1) * self.windows.row_bytes + len(self.descriptor)
