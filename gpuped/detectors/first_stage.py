"""The coarse search: a few windows slide over one pyramid of channels, and propose boxes."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from gpuped.detectors.channels import Channels
from gpuped.detectors.levels import Levels, Sweep
from gpuped.detectors.model import Run, Search
from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.boxes import BoxFit, fit_boxes
from gpuped.stages.cascade import Trees, scan_windows
from gpuped.stages.changes import stirred_hits
from gpuped.stages.changes.narrowing import Narrower
from gpuped.stages.pyramid.tiles import PITCH
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import Overlap, suppress_rows
from gpuped.stages.window import Window

# First guesses of lists' lengths, for each square of the least height in an image, and once for a
# batch. Lists grow when they overflow. Spare candidates are cheap, and so leave room for a crowd;
# each spare proposal gives every judge's kernels an empty block.
CANDIDATES, SPARE_CANDIDATES = 64, 1024
PROPOSALS, SPARE_PROPOSALS = 1.4, 128
MOST_SQUARES = 1024  # that are counted in one image
LIST_BYTES = 72  # for each candidate: its row, its hit, and suppression's links
CPU_SHEET_BYTES = 2 << 20  # so that a sheet stays in cache, and threads have several to share
MAX_PROPOSERS = 8


def expected_proposals(size: Size, search: Search) -> float:
    """Return an image's share of the first guess."""
    return PROPOSALS * _squares(size, search)


def _squares(size: Size, search: Search) -> float:
    return min(size[0] * size[1] / search.heights(size)[0] ** 2, MOST_SQUARES)


@dataclass(frozen=True, eq=False)
class Proposer:
    """One window, the soft cascade that slides it, and the fit of a box to what it finds."""

    window: Window
    trees: Trees
    boxes: BoxFit


@dataclass(frozen=True, eq=False)
class FirstStage:
    channels: Channels
    proposers: tuple[Proposer, ...]
    levels_per_octave: int
    overlap: Overlap
    lead: float = 0.0  # see `Levels`

    def __post_init__(self) -> None:
        if not 1 <= len(self.proposers) <= MAX_PROPOSERS:
            raise ValueError(f"it must have 1 to {MAX_PROPOSERS} windows")
        if not (1 <= self.levels_per_octave <= 32 and 0 <= self.lead <= 0.5):
            raise ValueError("it must have 1 to 32 levels an octave, and lead by at most a half")
        for proposer in self.proposers:
            window, trees = proposer.window, proposer.trees
            shapes = (trees.rows, trees.channels, trees.cols), proposer.boxes.weights.shape[1:]
            if set(shapes) != {(window.rows, len(self.channels), window.cols)}:
                raise ValueError("its trees or box fit do not match its window")

    @cached_property
    def levels(self) -> Levels:
        windows = tuple(proposer.window for proposer in self.proposers)
        return Levels(windows, self.levels_per_octave, self.lead)

    def working_bytes(self, size: Size, search: Search) -> int:
        lists = LIST_BYTES * CANDIDATES * _squares(size, search)
        return self.levels.rows(size, search) * self.channels.row_bytes(PITCH) + round(lists)

    def propose(
        self,
        octaves: Array,
        sizes: tuple[Size, ...],
        run: Run,
        least: int,
        changes: Array | None = None,
    ) -> Rows:
        """Return the boxes of windows that score `least` or more, and survive suppression.

        With a batch's `changes`, only the windows that those stir count.
        """
        squares = sum(_squares(size, run.search) for size in sizes)
        room = SPARE_CANDIDATES + round(CANDIDATES * squares)
        candidates = run.rows("candidates", room, CANDIDATE_COLUMNS)

        def slide(sweep: Sweep) -> None:
            sheet = self.channels.sheet(octaves, sweep.tiles)
            run.note("channels", sheet.cells, sweep.tiles.defined)
            run.note("integrals", sheet.integrals, partial(sweep.tiles.defined, extra=1))
            for proposer, tiles in zip(self.proposers, sweep.reaches, strict=True):
                if len(tiles):
                    hits = scan_windows(sheet.integrals, tiles, proposer.trees, least, run.rows)
                    if changes is not None:
                        hits = stirred_hits(hits, tiles, proposer.window, changes, run.rows)
                    run.note("cascade", hits)
                    fit_boxes(sheet.cells, tiles, hits, proposer.boxes, candidates)

        row_bytes = self.channels.row_bytes(PITCH)
        most = run.memory_budget // row_bytes
        preferred = most if run.is_serial else CPU_SHEET_BYTES // row_bytes
        if changes is None or run.device.is_gpu:
            run.each(slide, self.levels.sweeps(sizes, run.search, most, preferred))
        else:
            narrower = _narrower(self.levels, sizes, run.search, most)
            run.each(slide, [Sweep(*sheet) for sheet in narrower.sheets(changes, most, preferred)])
        run.note("boxes", candidates)
        room = SPARE_PROPOSALS + round(PROPOSALS * squares)
        proposals = run.rows("proposals", room, CANDIDATE_COLUMNS)
        suppress_rows(candidates, proposals, sizes, self.overlap)
        run.note("proposals", proposals)
        return proposals


@lru_cache(32)
def _narrower(levels: Levels, sizes: tuple[Size, ...], search: Search, most_rows: int) -> Narrower:
    sweeps = levels.sweeps(sizes, search, most_rows, most_rows)
    return Narrower(levels.windows, [(sweep.tiles, sweep.reaches) for sweep in sweeps])
