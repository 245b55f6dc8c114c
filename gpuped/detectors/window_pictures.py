"""Pictures of what a two-stage model sees: each stage's channels, and the boxes that it leaves."""

from dataclasses import replace
from math import ceil

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from gpuped.detectors.channels import GROUPS, Channels
from gpuped.detectors.first_stage import FirstStage
from gpuped.detectors.judge import Judge
from gpuped.detectors.model import MEMORY_BUDGET, Run, Search
from gpuped.detectors.network_stage import NetworkStage
from gpuped.detectors.two_stage import TwoStage
from gpuped.devices import CPU
from gpuped.stages.batch import Batch
from gpuped.stages.convolution import Network, run_network
from gpuped.stages.cutouts import cut_out
from gpuped.stages.network_input import network_input
from gpuped.stages.network_input.views import Views
from gpuped.stages.pyramid import build_octaves
from gpuped.stages.pyramid.tiles import CELL, TILE_COLS, Tiles
from gpuped.stages.rows import CANDIDATE_COLUMNS, PARTS, SCORE, SUBPIXEL, X0, Rows

MOST_BOXES = 400  # that are outlined in one picture
GROUP_NAMES = {"gradient": "colour and gradient", "hot": "HOT"}


def explain(model: TwoStage, image: np.ndarray, search: Search) -> dict[str, np.ndarray]:
    """Return titled RGB pictures, in the order of the pipeline.

    A judge's channels are those of the best box. In the pictures of boxes, brighter is better.
    """
    batch, run = Batch.pack([image], CPU), Run(CPU, search)
    octaves = build_octaves(batch)
    found = model.find_in(octaves, batch, run).download()
    lists = {name: rows.download() for name, rows in run.lists}
    dim = np.array(Image.fromarray(image).convert("L").convert("RGB")) // 2

    if isinstance(model.first, NetworkStage):
        pictures = _network_maps(model.first, octaves, batch, search)
    else:
        title = f"First stage: {_names(model.first.channels)} channels"
        pictures = {title: _level(model.first, octaves, batch, search)}
    pictures |= {
        "First stage: the candidates": _glow(dim, lists["candidates"]),
        f"First stage: {len(lists['proposals'])} proposals": _outlines(dim, lists["proposals"]),
    }
    if "checked" in lists:
        title = f"First stage: after {len(lists['close-ups'])} close-ups"
        pictures[title] = _outlines(dim, lists["checked"])
    best = Rows(CPU, 0, CANDIDATE_COLUMNS)
    best.extend([found[np.argsort(found[:, SCORE])[-1:]]])
    for number, judge in enumerate(model.judges, 1):
        for tiles in cut_out(best, batch.sizes, judge.window, 1):
            [cells] = tiles.split(judge.channels.cells(octaves, tiles))
            pictures[f"Judge {number}: {_names(judge.channels)} channels"] = _grid(cells)
        left = lists.get(f"judged {number}", lists[f"rescored {number}"])
        has_regions = number == len(model.judges) and model.part_count > 0
        title = f"Judge {number} ({_sources(judge, has_regions)}): {len(left)} boxes left"
        pictures[title] = _outlines(dim, left)
    return pictures


def _names(channels: Channels) -> str:
    return ", ".join(f"{GROUPS[group][0]} {GROUP_NAMES[group]}" for group in channels.groups)


def _sources(judge: Judge, has_regions: bool) -> str:
    sources = {"trees": judge.trees, "SVM": judge.scorer, "RRR": has_regions}
    return ", ".join(name for name, source in sources.items() if source)


def _network_maps(
    first: NetworkStage, octaves: np.ndarray, batch: Batch, search: Search
) -> dict[str, np.ndarray]:
    """Draw the network's second and last layers, at its finest octave that is not too large."""
    [size] = batch.sizes
    coarse = replace(search, min_height=max(search.min_height, max(size) / 16))
    pictures = {}
    for group in first.octaves.views(batch.sizes, coarse, MEMORY_BUDGET)[:1]:
        views = Views(group.table[:1])
        inputs, layers = network_input(octaves, batch.sizes, views), first.network.layers
        for count in (min(2, len(layers)), len(layers)):
            network = Network(layers[:count])
            rows, cols = views.maps.sizes[0] // network.strides[-1]
            maps = run_network(inputs, views.maps, network).reshape(rows, cols, -1)
            pictures[f"First stage: layer {count} of the network"] = _grid(maps.swapaxes(1, 2))
    return pictures


def _level(first: FirstStage, octaves: np.ndarray, batch: Batch, search: Search) -> np.ndarray:
    """Draw the first stage's channels at its finest level that fits one tile."""
    [size] = batch.sizes
    person = max(proposer.window.person for proposer in first.proposers)
    cell = max(search.heights(size)[0] / person, max(size) / TILE_COLS)
    rows, cols = (max(round(side / cell), 1) for side in size)
    tiles = Tiles.cut(batch.sizes, source=0, scale=cell / CELL, top=0, left=0, rows=rows, cols=cols)
    return _grid(tiles.split(first.channels.cells(octaves, tiles))[0])


def _grid(cells: np.ndarray) -> np.ndarray:
    """Lay (rows, channels, cols) cells out channel by channel, each over its own range."""
    rows, count, cols = cells.shape
    planes = cells.swapaxes(0, 1).astype(np.float32)
    low, high = np.percentile(planes, (0.5, 99.5), axis=(1, 2), keepdims=True)
    across = min(ceil((count * rows / cols * 4 / 3) ** 0.5), count)
    shades = _heat((planes - low) / np.maximum(high - low, 1))
    padding = (0, -count % across), (0, 1), (0, 1), (0, 0)
    shades = np.pad(shades, padding, constant_values=255).reshape(-1, across, rows + 1, cols + 1, 3)
    grid = np.vstack([np.hstack(list(row)) for row in shades])
    zoom = max(640 // max(grid.shape), 1)
    return grid.repeat(zoom, axis=0).repeat(zoom, axis=1)


def _ranked(rows: np.ndarray) -> zip:
    """Return boxes from the worst to the best, each with its score from 0 to 1 among them."""
    rows = rows[np.argsort(rows[:, SCORE])]
    scores = rows[:, SCORE].astype(np.float64)
    shares = (scores - scores[:1] + 1) / (scores[-1:] - scores[:1] + 1)
    return zip((rows[:, X0:PARTS] / SUBPIXEL).tolist(), shares, strict=True)


def _outlines(backdrop: np.ndarray, rows: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(backdrop)
    pen, width = ImageDraw.Draw(picture), ceil(max(picture.size) / 500)
    for box, share in list(_ranked(rows))[-MOST_BOXES:]:
        pen.rectangle(box, outline=tuple(_heat(np.array([0.2 + 0.8 * share]))[0]), width=width)
    return np.array(picture)


def _glow(backdrop: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Paint each box as a glow about its middle."""
    height, width, _ = backdrop.shape
    response = np.zeros((height, width), np.float32)
    for (x0, y0, x1, y1), share in _ranked(rows):
        (down, tall), (across, wide) = _arch(y0, y1, height), _arch(x0, x1, width)
        patch = response[down, across]
        np.maximum(patch, share * np.outer(tall, wide), out=patch)
    return (0.7 * _heat(response) + 0.6 * backdrop).astype(np.uint8)


def _arch(start: float, stop: float, size: int) -> tuple[slice, np.ndarray]:
    """Return the pixels of a span, and weights that fall from 1 in its middle to 0 at its ends."""
    first, last = (min(max(ceil(edge), 0), size) for edge in (start, stop))
    return slice(first, last), np.sin(np.pi * (np.arange(first, last) - start) / (stop - start))


def _heat(values: np.ndarray) -> np.ndarray:
    return colormaps["inferno"](values.clip(0, 1), bytes=True)[..., :3]
