"""The first stage of `conv-hot`: a small network runs on each octave, and proposes boxes."""

from dataclasses import dataclass
from functools import cached_property

from gpuped.detectors.model import Run, Search
from gpuped.detectors.octaves import Octaves
from gpuped.detectors.proposals import LIST_BYTES, squares_in, thinned
from gpuped.devices import Array
from gpuped.stages.batch import Size
from gpuped.stages.box_head import BoxHead, propose_boxes
from gpuped.stages.convolution import Network, run_network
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

    def __post_init__(self) -> None:
        layers = self.network.layers
        if (layers[0].inputs, layers[-1].outputs) != (CHANNELS, self.head.features):
            raise ValueError("its network does not match its input or its box head")
        if not (len(self.sizes) == 2 and 16 <= 2 * self.sizes[0] <= self.sizes[1] <= 512):
            raise ValueError("its sizes must span an octave, within 8 to 512 px")
        if not (-(2**31) <= self.floor < 2**31 and 8 <= self.smallest <= 256):
            raise ValueError("its floor, or its smallest height, is out of range")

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
        return self.octaves.working_bytes(size, search) + round(lists)

    def propose(self, octaves: Array, sizes: tuple[Size, ...], run: Run, least: int) -> Rows:
        """Return the boxes of cells that score `least` or more, and survive suppression."""
        squares = sum(squares_in(size, run.search) for size in sizes)
        room = SPARE_CANDIDATES + round(CANDIDATES * squares)
        candidates = run.rows("candidates", room, CANDIDATE_COLUMNS)
        for views in self.octaves.views(sizes, run.search, run.memory_budget):
            inputs = network_input(octaves, sizes, views)
            run.note("network input", inputs)
            features = run_network(inputs, views.maps, self.network)
            run.note("convolution", features)
            bar = max(least, self.floor)
            propose_boxes(features, views, self.stride, self.head, bar, candidates)
        return thinned(candidates, sizes, self.overlap, PROPOSALS * squares, run)
