"""The coarse search: a few windows slide over one pyramid of channels, and propose boxes."""

from dataclasses import dataclass
from functools import cached_property, partial

from gpuped.detectors.channels import Channels
from gpuped.detectors.levels import Levels, Sweep
from gpuped.detectors.model import LOWEST_SCORE, Run, Search
from gpuped.detectors.proposals import LIST_BYTES, squares_in, thinned
from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.boxes import BoxFit, fit_boxes
from gpuped.stages.cascade import Trees, scan_windows
from gpuped.stages.pyramid.tiles import PITCH
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import Overlap
from gpuped.stages.window import Window

# First guesses of the lists' lengths, for each square of the least height in an image.
CANDIDATES, SPARE_CANDIDATES, PROPOSALS = 64, 1024, 1.4
CPU_ATLAS_BYTES = 2 << 20  # so that an atlas stays in cache, and threads have several to share
MAX_PROPOSERS = 8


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

    def check_size(self, size: Size, search: Search) -> None:
        self.levels.check_size(size, search)

    def expected_proposals(self, size: Size, search: Search) -> float:
        return PROPOSALS * squares_in(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        lists = LIST_BYTES * CANDIDATES * squares_in(size, search)
        return self.levels.rows(size, search) * self.channels.row_bytes(PITCH) + round(lists)

    def propose(self, octaves: Array, sizes: tuple[Size, ...], run: Run, least: int) -> Rows:
        """Return the boxes that survive suppression: at least those that score `least`."""
        voting = max(least - self.overlap.span, LOWEST_SCORE)
        squares = sum(squares_in(size, run.search) for size in sizes)
        room = SPARE_CANDIDATES + round(CANDIDATES * squares)
        candidates = run.rows("candidates", room, CANDIDATE_COLUMNS)

        def slide(sweep: Sweep) -> None:
            atlas = self.channels.atlas(octaves, sweep.tiles)
            run.note("channels", atlas.cells, sweep.tiles.defined)
            run.note("integrals", atlas.integrals, partial(sweep.tiles.defined, extra=1))
            for proposer, tiles in zip(self.proposers, sweep.reaches, strict=True):
                if len(tiles):
                    hits = scan_windows(atlas.integrals, tiles, proposer.trees, voting, run.rows)
                    run.note("cascade", hits)
                    fit_boxes(atlas.cells, tiles, hits, proposer.boxes, candidates)

        row_bytes = self.channels.row_bytes(PITCH)
        most = run.memory_budget // row_bytes
        preferred = most if run.is_serial else CPU_ATLAS_BYTES // row_bytes
        run.each(slide, self.levels.sweeps(sizes, run.search, most, preferred))
        return thinned(candidates, sizes, self.overlap, PROPOSALS * squares, run)
