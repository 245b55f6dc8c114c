"""The second pass: each candidate is cut out at full resolution, scored, and its box refined."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gpuped.detectors.channels import CELL_BYTES, Channels
from gpuped.detectors.model import LOWEST_SCORE, Run
from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.cutouts import cut_out
from gpuped.stages.deep_trees import DeepTrees, judge_windows
from gpuped.stages.descriptor import Descriptor, describe
from gpuped.stages.fusion import Blend, Opinions
from gpuped.stages.integral import cell_integrals
from gpuped.stages.pyramid.tiles import FIRST, window_pitch
from gpuped.stages.rbf import Projection, Svm, project_rows, score_rows
from gpuped.stages.rows import Rows
from gpuped.stages.suppression import Overlap
from gpuped.stages.window import Window

CPU_LANES = 16  # windows that the CPU's trees take at once
CPU_ATLAS_BYTES = 256 << 10  # of windows that are cut out together, and stay in cache


@dataclass(frozen=True, eq=False)
class SvmScorer:
    """The HOT and Haar descriptor of a window, its principal components, and an RBF SVM."""

    descriptor: Descriptor
    projection: Projection
    svm: Svm

    def __post_init__(self) -> None:
        if self.projection.weights.shape != (self.svm.supports.shape[1], len(self.descriptor)):
            raise ValueError("its descriptor, projection and SVM do not match")


@dataclass(frozen=True, eq=False, kw_only=True)
class Judge:
    """Trees, an SVM, both or neither score each candidate's window; `blend` weighs them."""

    channels: Channels
    window: Window
    blend: Blend
    overlap: Overlap
    trees: DeepTrees | None = None
    scorer: SvmScorer | None = None
    bar: int = LOWEST_SCORE  # the least blended score that it passes on
    sure: int | None = None  # a box from this score up is not seen, and gets the blend's most gain

    def __post_init__(self) -> None:
        if self.trees and self.trees.shape != self.shape:
            raise ValueError("a judge's trees do not match its window")
        if self.scorer:
            descriptor = self.scorer.descriptor
            shape = descriptor.rows, descriptor.channels, descriptor.cols
            if shape != self.shape or self.channels.groups[0] != "hot":
                raise ValueError("a judge's descriptor does not match its window")
        if not all(LOWEST_SCORE <= score < -LOWEST_SCORE for score in (self.bar, self.sure or 0)):
            raise ValueError("a judge's bar, or its sure score, is out of range")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.window.rows, len(self.channels), self.window.cols

    @property
    def window_bytes(self) -> int:
        """The buffers of one candidate."""
        cells = (self.window.rows + 1) * len(self.channels) * window_pitch(self.window.cols)
        return CELL_BYTES * cells + len(self.scorer.descriptor) if self.scorer else cells

    def least_hopeful(self, bar: int) -> int:
        """Return the least score from which it could lift a box to `bar`."""
        gain = self.blend.most_gain
        return LOWEST_SCORE if gain is None else max(bar - gain, LOWEST_SCORE)

    def examine(self, octaves: Array, sizes: tuple[Size, ...], boxes: Rows, run: Run) -> Opinions:
        """Return its sources' scores for the boxes as they came, and refine those in place."""
        device, scorer = run.device, self.scorer
        if device.is_gpu:
            most = max(run.memory_budget // self.window_bytes, 1)
        else:
            step = CPU_LANES if self.trees else 1
            most = max(CPU_ATLAS_BYTES // (step * self.window_bytes), 1) * step
        groups = cut_out(boxes, sizes, self.window, most)
        sums = device.empty(boxes.capacity, np.int32) if self.trees else None
        features = scorer and device.empty((boxes.capacity, len(scorer.descriptor)), np.uint8)

        def examine_group(index: int) -> None:
            tiles = groups[index]
            cells = self.channels.cells(octaves, tiles)
            span = range(index * most, index * most + len(tiles))
            if self.trees:
                judge_windows(cells, self.trees, self.window, sizes, span, boxes, sums)
            if scorer:
                integrals = cell_integrals(cells, tiles)
                corners = tiles.table[:, FIRST] * len(self.channels) * tiles.pitch
                describe(integrals, corners, scorer.descriptor, span.start, boxes.count, features)

        run.each(examine_group, range(len(groups)))
        note = partial(run.note_beside, boxes)
        if self.trees:
            note("deep trees", sums)
        if not scorer:
            return Opinions(trees=sums)
        projected = project_rows(features, boxes.count, scorer.projection)
        scores = score_rows(projected, boxes.count, scorer.svm)
        note("descriptors", features)
        note("projection", projected)
        note("rbf", scores)
        return Opinions(svm=scores, trees=sums)
