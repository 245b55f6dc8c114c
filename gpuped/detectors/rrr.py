"""Randomised region rays (Shahrokni, Gawley and Ferryman, 2010): people from regions' shapes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gpuped.detectors.model import Model, Run, Search
from gpuped.detectors.rrr_regions import Classifier, Segmenter
from gpuped.devices import Array
from gpuped.errors import InputError
from gpuped.stages import poses
from gpuped.stages.batch import Batch, Size
from gpuped.stages.look_up import EVIDENCE_COLUMNS, best_poses, find_sites, mark_wanted
from gpuped.stages.part_maps import pool_maps, trace_outlines
from gpuped.stages.part_scores import part_scores
from gpuped.stages.planes import CELLS_PER_HEIGHT, LAST_STEP, Planes, nearest_step, step_height
from gpuped.stages.poses.body import MAX_OFFSET
from gpuped.stages.rays import rays_of
from gpuped.stages.regions import FIRST_PIXEL, Regions, frame_table
from gpuped.stages.rows import CANDIDATE_COLUMNS, Rows
from gpuped.stages.superpixels import shrink_map
from gpuped.stages.suppression import Overlap, suppress_rows

OVERLAP = Overlap(union=0.4, smaller=0.6)
MAX_REGIONS = 1 << 23  # in a user's map: enough for one to each pixel of a 4K frame
MAX_PLANE_CELLS = 1 << 25  # a 100-megapixel photo at the least height has 25 million
MAX_FELZENSZWALB_PIXELS = 1 << 24  # scikit-image needs some hundred bytes for each
# Bytes of buffers: for a pixel of a label map, a cell of a plane, and a region in a band.
PIXEL_BYTES, CELL_BYTES, VERDICT_BYTES = 32, 76, 16
CANDIDATES_PER_IMAGE = 4096


@dataclass(frozen=True, kw_only=True, eq=False)
class Rrr(Model):
    """A forest over regions' rays, and a body of up to three parts on Gaussian springs."""

    method: ClassVar[str] = "rrr"
    segmenter: Segmenter
    classifier: Classifier
    body: poses.Body
    steps: tuple[int, ...] = (0, LAST_STEP)  # the first and last heights that it can search
    overhang: int = 0  # rows of cells below the image, for the legs of people whom it cuts off

    def __post_init__(self) -> None:
        if self.classifier.parts != self.body.parts:
            raise ValueError("the forest and the body disagree on the number of parts")
        first, last = self.steps
        if not (isinstance(first + last, int) and 0 <= first <= last <= LAST_STEP):
            raise ValueError("its range of heights is out of order or out of range")
        if step_height(first) < CELLS_PER_HEIGHT * self.segmenter.shrink:
            raise ValueError(
                "its least height makes cells that are smaller than its regions' pixels"
            )
        if not 0 <= self.overhang <= MAX_OFFSET:
            raise ValueError("its overhang is out of range")

    def find(self, batch: Batch, run: Run) -> Rows:
        return self._find(self.segmenter.segment(batch), batch.sizes, run)

    def find_regions(self, labels: Array, count: int, run: Run) -> Rows:
        """Find people in an (H, W) int32 map of connected regions, numbered 1 to `count`."""
        if count > MAX_REGIONS:
            raise InputError(f"the map has {count:,} regions, and the limit is {MAX_REGIONS:,}")
        return self._find(shrink_map(labels, count + 1, self.segmenter.shrink), [labels.shape], run)

    def look_up(self, batch: Batch, run: Run, boxes: Rows) -> Array:
        """Return (capacity, 7) int32: for each box, the best score near it, and three part centres.

        A row stays 0 if its image is too small to hold a person. Only the segmenter and the
        outlines see the whole image; the other stages keep to the boxes' surroundings.
        """
        evidence = run.device.zeros((boxes.capacity, EVIDENCE_COLUMNS), np.int32)
        if not boxes.capacity:
            return evidence
        regions = self.segmenter.segment(batch)
        outlines = trace_outlines(regions)
        ladder = self._ladder(regions.frames, run.search)
        for planes in _groups(ladder, regions, run):
            sites = find_sites(planes, ladder, self.body, boxes)
            wanted = mark_wanted(regions, planes, self.body, sites)
            verdicts = self.classifier.judge(
                rays_of(regions, wanted.regions), planes, wanted.regions
            )
            gains = self.classifier.mix(regions, verdicts)
            maps = pool_maps(regions, planes, outlines, gains, wanted.cells)
            best_poses(planes, maps, self.body, sites, evidence)
            run.note("forest", verdicts, np.ravel)
            del wanted, verdicts, gains, maps  # free them before the next group's are made
        return evidence

    def responses(self, regions: Regions, run: Run) -> Iterator[poses.Response]:
        """Score a body at every place and height, as many heights at a time as memory allows."""
        rays = rays_of(regions)
        outlines = trace_outlines(regions)
        run.note("regions", regions.labels)
        run.note("hierarchy", regions.ancestors, np.ravel)
        run.note("centres", rays.centres)
        run.note("rays", rays.log_lengths)
        run.note("outlines", outlines)
        for planes in _groups(self._ladder(regions.frames, run.search), regions, run):
            verdicts = self.classifier.judge(rays, planes)
            maps = pool_maps(regions, planes, outlines, self.classifier.mix(regions, verdicts))
            scores = part_scores(planes, maps, self.body.filters)
            response = poses.respond(planes, maps, scores, self.body)
            run.note("forest", verdicts, np.ravel)
            run.note("part maps", maps)
            run.note("part scores", scores, np.ravel)
            run.note("distance transform", response.argmax)
            run.note("response", response.totals)
            yield response
            del verdicts, maps, scores, response  # free them before the next group's are made

    def _find(self, regions: Regions, sizes: Sequence[Size], run: Run) -> Rows:
        capacity = CANDIDATES_PER_IMAGE * len(sizes)
        candidates = run.rows("rrr candidates", capacity, CANDIDATE_COLUMNS)
        for response in self.responses(regions, run):
            poses.find_peaks(response, self.body, run.search.min_score, candidates)
            del response
        run.note("candidates", candidates)
        kept = run.rows("rrr boxes", capacity // 4, CANDIDATE_COLUMNS)
        suppress_rows(candidates, kept, sizes, OVERLAP)
        return kept

    def _ladder(self, frames: np.ndarray, search: Search) -> Planes:
        tallest = math.inf if search.max_height is None else search.max_height
        first = max(nearest_step(search.min_height), self.steps[0])
        last = min(nearest_step(tallest), self.steps[1])
        return Planes.over(
            frames[:-1, :FIRST_PIXEL], range(first, last + 1), self.segmenter.shrink, self.overhang
        )

    @property
    def part_count(self) -> int:
        return self.body.parts

    @property
    def stays_on_device(self) -> bool:
        return not self.segmenter.felzenszwalb

    def check_size(self, size: Size, search: Search) -> None:
        if self.segmenter.felzenszwalb and size[0] * size[1] > MAX_FELZENSZWALB_PIXELS:
            limit = f"{MAX_FELZENSZWALB_PIXELS / 1e6:.0f} megapixels"
            raise InputError(f"an rrr-paper model takes images of up to {limit}; use rrr")
        planes = self._ladder(frame_table([size], self.segmenter.shrink), search)
        if planes.shapes.prod(axis=1).max(initial=0) > MAX_PLANE_CELLS:
            needed = CELLS_PER_HEIGHT * math.sqrt(size[0] * size[1] / MAX_PLANE_CELLS)
            raise InputError(
                f"min_height={search.min_height:g} makes too fine a grid for a {size[1]}×{size[0]} "
                f"image; use {math.ceil(step_height(nearest_step(needed) + 1))} or more"
            )

    def working_bytes(self, size: Size, search: Search) -> int:
        frames = frame_table([size], self.segmenter.shrink)
        planes = self._ladder(frames, search)
        return PIXEL_BYTES * int(frames[-1, FIRST_PIXEL]) + CELL_BYTES * planes.cells


def _groups(ladder: Planes, regions: Regions, run: Run) -> Iterator[Planes]:
    """Split a ladder into as many heights at a time as memory allows."""
    budget = run.memory_budget
    return ladder.groups(budget // CELL_BYTES, budget // (VERDICT_BYTES * regions.slots))
