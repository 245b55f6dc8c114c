"""Cut windows from a sample with the very stages that detection runs."""

from dataclasses import dataclass

import numpy as np

from gpuped.detectors.channels import Channels
from gpuped.detectors.model import Run, Search
from gpuped.detectors.two_stage import TwoStage
from gpuped.devices import CPU
from gpuped.stages.batch import Batch
from gpuped.stages.cutouts import cut_out
from gpuped.stages.deep_trees.trees import CELL_PITCH
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import window_pitch
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SUBPIXEL, X0, Rows
from gpuped.stages.window import Window
from gpuped.training.samples.sample import Sample


@dataclass(frozen=True)
class Cutter:
    """One sample, with its pyramid."""

    sample: Sample
    batch: Batch
    octaves: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Cutter":
        batch = Batch.pack([sample.pixels], CPU)
        return cls(sample, batch, build_octaves(batch))

    @property
    def run(self) -> Run:
        return Run(CPU, Search(self.sample.least))

    def found_by(self, model: TwoStage) -> np.ndarray:
        """Return a model's boxes, as (N, 4) pixels."""
        return boxes_of(model.find_in(self.octaves, self.batch, self.run))

    def cells(self, channels: Channels, window: Window, boxes: np.ndarray) -> np.ndarray:
        """Return the (N, rows, channels, CELL_PITCH) cells of the windows about (N, 4) boxes."""
        shape = len(boxes), window.rows + 1, len(channels), window_pitch(window.cols)
        if len(boxes):
            [tiles] = cut_out(as_rows(boxes), self.batch.sizes, window, len(boxes))
            cells = channels.cells(self.octaves, tiles)[:-1].reshape(shape)
        else:
            cells = np.empty(shape, np.uint8)
        return cells[:, :-1, :, :CELL_PITCH]


def as_rows(boxes: np.ndarray) -> Rows:
    table = np.zeros((len(boxes), CANDIDATE_COLUMNS), np.int32)
    table[:, X0:PARTS] = np.rint(boxes * SUBPIXEL)
    rows = Rows(CPU, 0, CANDIDATE_COLUMNS)
    rows.extend([table])
    return rows


def boxes_of(rows: Rows) -> np.ndarray:
    return rows.download()[:, X0:PARTS] / SUBPIXEL


def jittered(
    boxes: np.ndarray, shift: float, zoom: float, rng: np.random.Generator, edges: float = 0.0
) -> np.ndarray:
    """Move and resize boxes, and then each edge alone, by up to these shares of their heights."""
    count, heights = len(boxes), boxes[:, 3:] - boxes[:, 1:2]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 + rng.uniform(-shift, shift, (count, 2)) * heights
    halves = (boxes[:, 2:] - boxes[:, :2]) / 2 * np.exp(rng.uniform(-zoom, zoom, (count, 1)))
    moves = rng.uniform(-edges, edges, (count, 4)) * np.tile(2 * halves, 2)
    return np.hstack([centres - halves, centres + halves]) + moves
