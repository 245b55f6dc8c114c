"""The default detector: boosted trees over Haar-like features of colour and gradient channels."""

from dataclasses import dataclass
from typing import ClassVar

from gpuped.detectors.model import Model, Run, Search
from gpuped.detectors.windows import Sheet, Windows
from gpuped.devices import Array
from gpuped.stages.batch import Batch, Size
from gpuped.stages.boxes import BoxFit, fit_boxes
from gpuped.stages.cascade import Trees, scan_windows
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import Overlap, suppress_rows

# First guesses, for each image; the lists grow when they overflow.
CANDIDATES, KEPT = 2048, 64


@dataclass(frozen=True, kw_only=True, eq=False)
class Cascade(Model):
    method: ClassVar[str] = "cascade"
    windows: Windows
    trees: Trees
    boxes: BoxFit
    overlap: Overlap

    def __post_init__(self) -> None:
        trees, shape = self.trees, self.windows.shape
        if (trees.rows, trees.channels, trees.cols) != shape or self.boxes.weights.shape[
            1:
        ] != shape:
            raise ValueError("its trees or box fit do not match its window")

    def check_size(self, size: Size, search: Search) -> None:
        self.windows.check_size(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        return self.windows.working_bytes(size, search)

    def find(self, batch: Batch, run: Run) -> Rows:
        return self.find_in(build_octaves(batch), batch, run)

    def find_in(self, octaves: Array, batch: Batch, run: Run) -> Rows:
        """`find`, for a caller that needs the batch's octaves too."""
        candidates = run.rows("candidates", CANDIDATES * len(batch.sizes), CANDIDATE_COLUMNS)
        kept = run.rows("kept", KEPT * len(batch.sizes), CANDIDATE_COLUMNS)
        least = run.search.least_voter(self.overlap.span)

        def scan(sheet: Sheet) -> None:
            hits = scan_windows(sheet.integrals, sheet.tiles, self.trees, least, run.rows)
            run.note("cascade", hits)
            fit_boxes(sheet.cells, sheet.tiles, hits, self.boxes, candidates)

        self.windows.sweep(octaves, batch, run, scan)
        run.note("boxes", candidates)
        suppress_rows(candidates, kept, batch.sizes, self.overlap)
        run.note("suppression", kept)
        return kept
