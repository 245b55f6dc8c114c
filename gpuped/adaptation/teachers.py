"""Other detectors' opinions of the frames: a network's, or any that are saved in a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Protocol

import numpy as np

from gpuped.adaptation.footage import Snapshot, Wanted, evenly
from gpuped.adaptation.labels import sure_from
from gpuped.adaptation.network import AT_ONCE, NICKNAMES, HubDetector
from gpuped.detections import Detections
from gpuped.devices.threads import parallel_map
from gpuped.errors import InputError
from gpuped.evaluation import Progress
from gpuped.io.datasets import Location
from gpuped.io.datasets.results import results_for
from gpuped.io.sources import Source
from gpuped.stages.suppression import suppress

PASSES = 160  # of the network, over a frame or a tile; they take nearly all of its time
LEAST_FRAMES = 26  # however many passes their tiles need
TRIALS = 4  # frames on which to find out whether tiles help
FINEST_GRID = 3  # tiles each way
TILE_OVERLAP = 0.25
WORTH_TILING = 1.25  # times as many people

Find = Callable[[np.ndarray], Detections]
Found = dict[Snapshot, Detections]


class Teacher(Protocol):
    name: str  # never a whole path
    wanted: Wanted | None  # the frames that it can label; None for any

    def label(
        self, snapshots: Sequence[Snapshot], counts: Sequence[int], progress: Progress
    ) -> Found:
        """Return its boxes in some of the frames, in order. `counts` are their likely people."""


def find_teacher(
    given: Location | None, kind: int | str | None, footage: Sequence[Source], device: str
) -> Teacher | None:
    """Tell saved boxes from a network's folder or name."""
    if given is None:
        return None
    path = Path(given)
    if path.exists() and given not in NICKNAMES and not (path / "config.json").exists():
        return SavedTeacher(path, footage, kind)
    if not (path.exists() or given in NICKNAMES or _is_hub_name(path)):
        raise InputError(
            f"the teacher {given} is neither detr, a name on the Hugging Face hub such as "
            f"{NICKNAMES['detr']}, nor a file or folder"
        )
    name = path.name if path.exists() else str(given)
    return NetworkTeacher(name, HubDetector(str(given), device, kind))


def _is_hub_name(path: Path) -> bool:
    is_file_name = path.suffix.lower() in (".json", ".jsonl", ".csv", ".txt")
    return len(path.parts) == 2 and not path.is_absolute() and not is_file_name


class SavedTeacher:
    """A detector's saved boxes. A frame that they do not list may not have been searched."""

    def __init__(self, path: Path, footage: Sequence[Source], kind: int | str | None) -> None:
        joined = results_for(path, [source.name for source in footage], kind)
        self._frames = {
            (source.name, frame.frame if source.is_video else None): frame
            for source in footage
            for frame in joined[source.name]
        }
        if not any(len(frame.found) for frame in self._frames.values()):
            raise InputError(f"{path} has no boxes in this footage")
        numbers: dict[str, list[int | None]] = {source.name: [] for source in footage}
        for source, number in self._frames:
            numbers[source].append(number)
        self.name = path.resolve().name
        self.wanted: Wanted | None = numbers

    def label(
        self, snapshots: Sequence[Snapshot], counts: Sequence[int], progress: Progress
    ) -> Found:
        return {snapshot: self._boxes(snapshot) for snapshot in snapshots}

    def _boxes(self, snapshot: Snapshot) -> Detections:
        size, stored = snapshot.size, snapshot.stored_size
        found = self._frames[snapshot.source, snapshot.number].in_pixels(stored)
        boxes = (found.xyxy * np.tile(np.divide(size, stored)[::-1], 2)).clip(0, size[::-1] * 2)
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        return Detections(boxes.astype(np.float32), found.confidence)[has_area]


@dataclass
class NetworkTeacher:
    """A network, which is shown as many frames as there is time for: those with people first."""

    name: str
    find: Find
    wanted: Wanted | None = None

    def label(
        self, snapshots: Sequence[Snapshot], counts: Sequence[int], progress: Progress
    ) -> Found:
        done = 0

        def ask(chosen: Sequence[Snapshot], grid: int, whole: Found, total: int = PASSES) -> Found:
            """Label frames with a grid of tiles, given any boxes known of the `whole` frames."""
            nonlocal done

            def one(snapshot: Snapshot) -> Detections:
                pixels = snapshot.read()
                known = whole[snapshot] if whole else self.find(pixels)
                return with_tiles(self.find, pixels, known, grid)

            found: Found = {}
            for start in range(0, len(chosen), AT_ONCE):
                progress("asking the teacher", done, total)
                group = chosen[start : start + AT_ONCE]
                found.update(zip(group, parallel_map(one, group), strict=True))
                done += len(group) * (_passes(grid) - bool(whole))
            return found

        busiest = np.argsort(counts, kind="stable")[-max(len(counts) // 3, TRIALS) :]
        trials = [snapshots[at] for at in evenly(sorted(busiest), TRIALS)]
        grid, whole = 1, ask(trials, 1, {})
        found = whole
        while grid < FINEST_GRID:  # tiles help where people are small or many
            finer = ask(trials, grid + 1, whole)
            sure = sure_from(np.concatenate([one.confidence for one in finer.values()]))
            if _people(finer, sure) <= WORTH_TILING * _people(found, sure) + 1:
                break
            grid, found = grid + 1, finer

        count = max(PASSES // _passes(grid), LEAST_FRAMES) - len(found)
        rest = [pair for pair in zip(snapshots, counts, strict=True) if pair[0] not in found]
        chosen = evenly([snapshot for snapshot, people in rest if people], count)
        chosen += evenly([snapshot for snapshot, people in rest if not people], count - len(chosen))
        found = found | ask(chosen, grid, {}, done + len(chosen) * _passes(grid))
        return {snapshot: found[snapshot] for snapshot in snapshots if snapshot in found}


def _passes(grid: int) -> int:
    return 1 if grid == 1 else 1 + grid**2


def _people(found: Found, sure: float) -> int:
    return sum(int((one.confidence >= sure).sum()) for one in found.values())


def with_tiles(find: Find, pixels: np.ndarray, whole: Detections, grid: int) -> Detections:
    """Add what `grid` × `grid` overlapping tiles show to what was found in the whole frame."""
    if grid == 1:
        return whole
    frame = np.array(pixels.shape[1::-1])
    tile = frame / (grid - TILE_OVERLAP * (grid - 1))
    parts = [whole]
    for step in product(range(grid), repeat=2):
        corner = np.multiply(step, tile * (1 - TILE_OVERLAP))
        x0, y0, x1, y1 = edges = np.rint([*corner, *(corner + tile)]).astype(int)
        found = find(pixels[y0:y1, x0:x1])
        found = replace(found, xyxy=found.xyxy + np.array([x0, y0, x0, y0], np.float32))
        is_seam = edges != [0, 0, *frame]
        is_cut = (is_seam & (np.abs(found.xyxy - edges) < 0.02 * np.tile(tile, 2))).any(axis=1)
        parts.append(found[~is_cut])
    boxes = np.concatenate([part.xyxy for part in parts])
    confidence = np.concatenate([part.confidence for part in parts])
    kept = suppress(boxes, confidence, union=0.5, smaller=0.9)
    return Detections(boxes[kept], confidence[kept])
