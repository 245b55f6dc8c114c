"""What both kinds of first stage share: the size of their lists, and the suppression at the end."""

from gpuped.detectors.model import Run, Search
from gpuped.stages.batch import Size
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import Overlap, suppress_rows

# Lists start at a guess, and grow when they overflow. Spare candidates are cheap, and so leave room
# for a crowd; each spare proposal gives every judge's kernels an empty block.
SPARE_PROPOSALS = 128  # once for a batch
MOST_SQUARES = 1024  # that are counted in one image
LIST_BYTES = 72  # for each candidate: its row, its hit, and suppression's links


def squares_in(size: Size, search: Search) -> float:
    """Return an image's area in squares of the least height, by which lists are sized."""
    return min(size[0] * size[1] / search.heights(size)[0] ** 2, MOST_SQUARES)


def thinned(
    candidates: Rows, sizes: tuple[Size, ...], overlap: Overlap, expected: float, run: Run
) -> Rows:
    """Return the candidates that survive suppression."""
    run.note("boxes", candidates)
    proposals = run.rows("proposals", SPARE_PROPOSALS + round(expected), CANDIDATE_COLUMNS)
    suppress_rows(candidates, proposals, sizes, overlap)
    run.note("proposals", proposals)
    return proposals
