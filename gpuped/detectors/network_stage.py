"""The first stage of `conv-hot`: a small network runs on each octave, and proposes boxes."""

from dataclasses import dataclass
from functools import cached_property

from gpuped.detectors.close_ups import DOUBTFUL, CloseUps
from gpuped.detectors.model import Run, Search
from gpuped.detectors.octaves import FINEST, Octaves
from gpuped.detectors.proposals import LIST_BYTES, squares_in, thinned
from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.box_head import BoxHead, propose_boxes
from gpuped.stages.close_ups.formulas import NEAR_COLS, NEAR_ROWS
from gpuped.stages.convolution import Network, run_network
from gpuped.stages.mirror import RATIO, mirror_octaves, mirrored_size, unmirror_boxes
from gpuped.stages.network_input import network_input
from gpuped.stages.network_input.formulas import BLOCK, CHANNELS
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.suppression import Overlap

# First guesses of the lists' lengths, for each square of the least height in an image.
CANDIDATES, SPARE_CANDIDATES, PROPOSALS = 12, 512, 0.5


@dataclass(frozen=True, eq=False)
class NetworkStage:
    network: Network
    head: BoxHead
    overlap: Overlap
    floor: int  # the least score of a candidate
    # The longer sides, in an octave's pixels, of the boxes that it proposes. The finest octave
    # goes lower, and the coarsest higher.
    sizes: tuple[float, float]
    smallest: float  # an octave is too coarse to start with if the least height is less in it
    close_ups: CloseUps | None = None
    mirrors: bool = False  # it also searches a mirrored copy, at sizes between the octaves

    def __post_init__(self) -> None:
        layers = self.network.layers
        if (layers[0].inputs, layers[-1].outputs) != (CHANNELS, self.head.features):
            raise ValueError("its network does not match its input or its box head")
        if not (len(self.sizes) == 2 and 16 <= 2 * self.sizes[0] <= self.sizes[1] <= 512):
            raise ValueError("its sizes must span an octave, within 8 to 512 px")
        if not (-(2**31) <= self.floor < 2**31 and 8 <= self.smallest <= 256):
            raise ValueError("its floor, or its smallest height, is out of range")
        if self.close_ups:
            rows, cols = (BLOCK * side // self.stride for side in self.close_ups.cells)
            if rows < NEAR_ROWS or cols < NEAR_COLS:
                raise ValueError("its close-ups are too small for its network")

    @cached_property
    def octaves(self) -> Octaves:
        network = self.network
        return Octaves(
            self.sizes, self.smallest, BLOCK * network.reach, network.bytes_per_cell / BLOCK**2
        )

    @property
    def stride(self) -> int:
        """The pixels of an octave along one cell of the features."""
        return BLOCK * self.network.strides[-1]

    def check_size(self, size: Size, search: Search) -> None:
        self.octaves.check_size(size, search)

    def expected_proposals(self, size: Size, search: Search) -> float:
        return PROPOSALS * squares_in(size, search)

    def working_bytes(self, size: Size, search: Search) -> int:
        lists = LIST_BYTES * CANDIDATES * squares_in(size, search)
        maps = self.octaves.working_bytes(size, search)
        if self.mirrors:
            small = mirrored_size(size)
            maps = max(maps, self.octaves.working_bytes(small, self._in_mirror(search, (size,))))
            maps, lists = maps + 2 * small[0] * small[1], 3 * lists
        if self.close_ups:
            doubtful = DOUBTFUL * self.expected_proposals(size, search)
            maps = max(maps, round(doubtful * self.close_ups.bytes_each(self.network)))
        return maps + round(lists)

    def propose(self, octaves: Array, sizes: tuple[Size, ...], run: Run, least: int) -> Rows:
        """Return the boxes that survive suppression: at least those that score `least`."""
        squares = sum(squares_in(size, run.search) for size in sizes)
        room = SPARE_CANDIDATES + round(CANDIDATES * squares)
        candidates = run.rows("candidates", room * (2 if self.mirrors else 1), CANDIDATE_COLUMNS)
        bar = max(least - self.overlap.span, self.floor)
        self._scan(octaves, sizes, run.search, run, bar, candidates)
        if self.mirrors:
            mirrored = run.rows("mirrored candidates", room, CANDIDATE_COLUMNS)
            small, search = tuple(map(mirrored_size, sizes)), self._in_mirror(run.search, sizes)
            self._scan(mirror_octaves(octaves, sizes), small, search, run, bar, mirrored)
            unmirror_boxes(mirrored, sizes, candidates)
        boxes = thinned(candidates, sizes, self.overlap, PROPOSALS * squares, run)
        if not self.close_ups:
            return boxes
        return self.close_ups.check(self.network, self.head, octaves, sizes, boxes, run, least)

    def _scan(
        self, octaves: Array, sizes: tuple[Size, ...], search: Search, run: Run, bar: int, out: Rows
    ) -> None:
        for views in self.octaves.views(sizes, search, run.memory_budget):
            inputs = network_input(octaves, sizes, views)
            run.note("network input", inputs)
            features = run_network(inputs, views.maps, self.network)
            run.note("convolution", features)
            propose_boxes(features, views, self.stride, self.head, bar, out)

    def _in_mirror(self, search: Search, sizes: tuple[Size, ...]) -> Search:
        """Of a scene, the mirrored search keeps only the whole range of heights."""
        least, greatest = zip(*map(search.heights, sizes), strict=True)
        finest = self.smallest * 2.0**FINEST
        return Search(max(min(least) / RATIO, finest), max(greatest) / RATIO)
