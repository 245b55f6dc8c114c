"""The plans that a workspace keeps."""

from collections.abc import Iterable
from dataclasses import replace

from gpuped.detectors.model import Search
from gpuped.runtime.chunks import Chunk, ChunkLayout
from gpuped.runtime.plan import Plan

MAX_PLANS = 32
MOST_SPARE = 0.5  # images, for each of a chunk's own
MOST_BORROWINGS = 2  # in a row, by chunks of one outline

Key = tuple[ChunkLayout, Search]


class Plans:
    """The latest plans, by what they were made for.

    A plan takes as long to make as a batch of frames takes to decode, and a video's segments end
    in batches of every length. So a chunk may borrow a longer plan, until it proves to repeat.
    """

    def __init__(self) -> None:
        self._plans: dict[Key, Plan] = {}  # least recently used first
        self._borrower: Key | None = None
        self._borrowings = 0

    def __len__(self) -> int:
        return len(self._plans)

    def values(self) -> Iterable[Plan]:
        return self._plans.values()

    def take(self, outline: ChunkLayout, search: Search) -> Plan | None:
        if plan := self._plans.pop((outline, search), None):
            self._plans[outline, search] = plan
        return plan

    def add(self, outline: ChunkLayout, search: Search, plan: Plan) -> None:
        if len(self._plans) == MAX_PLANS:
            del self._plans[next(iter(self._plans))]
        self._plans[outline, search] = plan

    def discard(self, plan: Plan) -> None:
        self._plans = {key: kept for key, kept in self._plans.items() if kept is not plan}

    def clear(self) -> None:
        self._plans.clear()

    def spare_images(self, chunk: Chunk, search: Search) -> int:
        """Return how many images a chunk must add to fit the plan that it should use."""
        count, own = len(chunk.sizes), (chunk.outline(), search)
        if own in self._plans:
            return 0
        for spare in sorted({len(outline.sizes) - count for outline, _ in self._plans}):
            is_near = 0 < spare <= MOST_SPARE * count
            if is_near and (replace(chunk, spare=spare).outline(), search) in self._plans:
                self._borrowings = self._borrowings + 1 if own == self._borrower else 1
                self._borrower = own
                return spare if self._borrowings <= MOST_BORROWINGS else 0
        return 0
