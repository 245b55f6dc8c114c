"""The pipeline of every model but `rrr`: search coarsely, then judge closely."""

from dataclasses import dataclass
from math import ceil

from gpuped.detectors.first_stage import FirstStage
from gpuped.detectors.judge import Judge
from gpuped.detectors.model import Model, Run, Search
from gpuped.detectors.network_stage import NetworkStage
from gpuped.devices import Array
from gpuped.stages.batch import Batch, Size
from gpuped.stages.fusion import rescore, set_aside
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import SLACK
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import KEEP_ALL, suppress_rows

# The first guess of the share of proposals that a judge passes on. So when a crowd lengthens their
# list, every later one grows in the same rerun.
JUDGED = 0.5
MAX_JUDGES = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class TwoStage(Model):
    """The first stage proposes boxes, and each judge in turn rescores, refines and thins them."""

    first: FirstStage | NetworkStage
    judges: tuple[Judge, ...] = ()

    def __post_init__(self) -> None:
        if len(self.judges) > MAX_JUDGES:
            raise ValueError(f"it has more than {MAX_JUDGES} judges")

    def find(self, batch: Batch, run: Run) -> Rows:
        return self.find_in(build_octaves(batch), batch, run)

    def find_in(self, octaves: Array, batch: Batch, run: Run) -> Rows:
        """`find`, for a caller that needs the batch's octaves too."""
        run.note("pyramid", octaves, lambda host: host[:-SLACK])
        least, bars = self._least_scores(run.search)
        boxes = self.first.propose(octaves, batch.sizes, run, least)
        room = ceil(JUDGED * boxes.capacity)
        for number, (judge, bar) in enumerate(zip(self.judges, bars, strict=True), 1):
            rescored = run.rows(f"rescored {number}", boxes.capacity, CANDIDATE_COLUMNS)
            if judge.sure is not None:
                doubtful = run.rows(f"doubtful {number}", room, CANDIDATE_COLUMNS)
                gain = judge.blend.most_gain or 0
                set_aside(boxes, judge.least_hopeful(bar), judge.sure, gain, doubtful, rescored)
                boxes = doubtful
            opinions = judge.examine(octaves, batch.sizes, boxes, run)
            if number == len(self.judges):
                opinions = opinions._replace(regions=self.ask_regions(batch, run, boxes))
            rescore(boxes, opinions, judge.blend, bar, rescored)
            boxes = rescored
            if judge.overlap != KEEP_ALL:
                boxes = run.rows(f"judged {number}", room, CANDIDATE_COLUMNS)
                suppress_rows(rescored, boxes, batch.sizes, judge.overlap)
            run.note(f"judge {number}", boxes)
        return boxes

    def ask_regions(self, batch: Batch, run: Run, boxes: Rows) -> Array | None:
        """Return what RRR says of the last judge's boxes, if the model has it."""
        return None

    def check_size(self, size: Size, search: Search) -> None:
        self.first.check_size(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        octaves = 2 * size[0] * size[1]
        proposals = self.first.expected_proposals(size, search)
        windows = [
            judge.window_bytes * ceil(proposals * (JUDGED if number else 1))
            for number, judge in enumerate(self.judges)
        ]
        return octaves + max([self.first.working_bytes(size, search), *windows])

    def _least_scores(self, search: Search) -> tuple[int, list[int]]:
        """Return what the first stage and each judge pass on: all that could be reported or vote.

        So a threshold saves work, and yet moves no box.
        """
        needed, bars = search.min_score, list[int]()
        for judge in reversed(self.judges):
            bars.insert(0, max(judge.bar, needed - judge.overlap.span))
            needed = judge.least_hopeful(bars[0])
        return needed, bars
