"""HOT and Haar-like features, scored by an RBF SVM (Chethan and Sohail)."""

from dataclasses import dataclass, replace
from typing import ClassVar

from gpuped.detectors.cascade import Cascade
from gpuped.detectors.model import LOWEST_SCORE, Model, Run, Search
from gpuped.detectors.rescorer import Rescorer
from gpuped.devices import Array
from gpuped.stages.batch import Batch, Size
from gpuped.stages.fusion import Blend, rescore
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import Overlap, suppress_rows


@dataclass(frozen=True, kw_only=True, eq=False)
class HotHaar(Model):
    """Boosted trees reject nearly every window, and the SVM scores the rest."""

    method: ClassVar[str] = "hot-haar"
    first: Cascade
    rescorer: Rescorer
    overlap: Overlap

    def check_size(self, size: Size, search: Search) -> None:
        self.first.check_size(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        return self.first.working_bytes(size, search) + self.rescorer.working_bytes

    def find(self, batch: Batch, run: Run) -> Rows:
        boxes, scores = self.score_candidates(batch, run)
        evidence, blend = self._other_sources(batch, run, boxes)
        rescored = run.rows("rescored", boxes.capacity, CANDIDATE_COLUMNS)
        rescore(boxes, scores, evidence, blend, run.search.least_voter(self.overlap.span), rescored)
        run.note("rescoring", rescored)
        kept = run.rows("final boxes", boxes.capacity, CANDIDATE_COLUMNS)
        suppress_rows(rescored, kept, batch.sizes, self.overlap)
        run.note("final boxes", kept)
        return kept

    def score_candidates(self, batch: Batch, run: Run) -> tuple[Rows, Array]:
        """Return all the first stage's boxes, and the SVM's score for each."""
        octaves = build_octaves(batch)
        unbounded = replace(run, search=replace(run.search, min_score=LOWEST_SCORE))
        boxes = self.first.find_in(octaves, batch, unbounded)
        return boxes, self.rescorer.score(octaves, batch, boxes, run)

    def _other_sources(self, batch: Batch, run: Run, boxes: Rows) -> tuple[Array | None, Blend]:
        """Return any evidence from regions, and the weights of all sources: here, the SVM alone."""
        return None, Blend()
