"""The segmenter on the CPU: merge first inside each tile, then across each image."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.simd import append, cast, cumsum, fill, item, load, store, view
from gpuped.devices.threads import parallel_range
from gpuped.stages.regions import FIRST_PIXEL, HEIGHT, WIDTH, Regions
from gpuped.stages.superpixels.layout import (
    CHROMA_ZERO,
    FIRST_BYTE,
    FIRST_TILE,
    IMAGE_HEIGHT,
    IMAGE_WIDTH,
    SHRUNK_BY,
    TILE,
    TILE_EDGES,
    TILE_INNER_EDGES,
    TILE_REGIONS,
    TILE_THRESHOLD,
)
from gpuped.stages.superpixels.ward import (
    EDGES,
    LANES,
    LIVE,
    NO_PICK,
    ROUND,
    THRESHOLD,
    WEIGHT_SHIFT,
    Graph,
    merge,
    new_graph,
    number_regions,
    set_mean,
)

Table = np.ndarray


def segment(pixels: Table, tiling: Table, thresholds: Table, regions: Regions) -> None:
    for image, frame in enumerate(regions.frames[:-1]):
        labels = regions.labels[frame[FIRST_PIXEL] : regions.frames[image + 1, FIRST_PIXEL]]
        labels = labels.reshape(frame[HEIGHT], frame[WIDTH])
        tiles = int(tiling[image + 1, FIRST_TILE] - tiling[image, FIRST_TILE])
        edges = np.zeros((2, tiles * TILE_EDGES + LANES), np.uint32)
        graph = new_graph(np.zeros((tiles * TILE_REGIONS, 4), np.int64), *edges)
        parallel_range(_merge_some_tiles, tiles, pixels, tiling[image], labels, graph)
        _merge_image(graph, thresholds, regions.starts[image], labels, regions.ancestors)


def subsample(labels: Table, count: int, shrink: int, shrunk: Table) -> None:
    values = labels[::shrink, ::shrink]
    shrunk[...] = values
    shrunk[(values < 0) | (values >= np.int64(count))] = -1


def expand(regions: Regions, maps: Table) -> None:
    _, height, width = maps.shape
    labels = regions.labels.reshape(regions.frames[0, HEIGHT], -1)
    rows, columns = np.ogrid[:height, :width]
    finest = labels[rows // regions.shrink, columns // regions.shrink]
    for level, numbers in enumerate((regions.ancestors - regions.starts[0, :-1]).T):
        maps[level] = numbers[finest]


def _merge_some_tiles(
    start: int, stop: int, pixels: Table, source: Table, labels: Table, whole: Graph
) -> None:
    edges = np.zeros((2, 2 * TILE * TILE + LANES), np.uint32)
    graph = new_graph(np.empty((TILE * TILE, 4), np.int64), *edges)
    touching = np.empty(TILE_REGIONS * TILE_REGIONS, np.bool_)
    ranks, outputs = np.empty(TILE * TILE, np.int32), (whole.sums, whole.firsts, whole.seconds)
    _merge_tiles(start, stop, pixels, source, graph, ranks, touching, labels, *outputs)


def _merge_image(
    graph: Graph, thresholds: Table, starts: Table, labels: Table, ancestors: Table
) -> None:
    _link_tiles(graph, labels)
    slots = np.empty(len(graph.sums), np.int32)
    for level, threshold in enumerate(thresholds.tolist()):
        graph.state[THRESHOLD] = max(graph.state[THRESHOLD], threshold)
        _merge_level(graph, starts[level], starts[level + 1], slots)
        if level == 0:
            nodes = graph.live[: graph.state[LIVE]]  # each finest region's, at the latest level
            _relabel(labels.reshape(-1), slots)
        found = slots.take(nodes)
        ancestors[starts[0] : starts[0] + len(nodes), level] = found
        nodes = graph.live.take(found - starts[level])


@jit
def _merge_level(graph: Graph, first: int, end: int, numbers: Table) -> None:
    """Merge until the regions can be numbered from `first` to before `end`, and number them."""
    merge(graph, end - first)
    number_regions(graph, first, numbers)


@jit
def _merge_tiles(
    start: int,
    stop: int,
    pixels: Table,
    source: Table,
    graph: Graph,
    ranks: Table,
    touching: Table,
    labels: Table,
    sums: Table,
    firsts: Table,
    seconds: Table,
) -> None:
    """Merge each tile in `graph`, and leave its regions' sums and edges for the whole image's."""
    height, width = labels.shape
    for tile in range(start, stop):
        top, left = _corner(tile, width)
        rows, columns = min(TILE, height - top), min(TILE, width - left)
        _read_tile(pixels, source, top, left, rows, columns, graph)
        _link_pixels(graph, rows, columns)
        _merge_level(graph, np.int64(0), np.int64(TILE_REGIONS), ranks)

        first_node, count = tile * TILE_REGIONS, graph.state[LIVE]
        for rank in range(count):
            store(sums, 4 * (first_node + rank), load(graph.sums, 4 * item(graph.live, rank), 4))
        for y in range(rows):
            for x in range(columns):
                labels[np.uint64(top + y), np.uint64(left + x)] = first_node + item(
                    ranks, y * TILE + x
                )
        for pair in range(np.uint64(count * TILE_REGIONS)):
            touching[pair] = False
        slot = tile * TILE_EDGES
        for edge in range(graph.state[EDGES]):
            a, b = ranks[graph.firsts[edge]], ranks[graph.seconds[edge]]
            if not touching[a * TILE_REGIONS + b]:
                touching[a * TILE_REGIONS + b] = True
                firsts[slot], seconds[slot] = first_node + a, first_node + b
                slot += 1


@inline
def _corner(tile: int, width: int) -> tuple[int, int]:
    across = (width + TILE - 1) // TILE
    return tile // across * TILE, tile % across * TILE


@inline
def _read_tile(
    pixels: Table, source: Table, top: int, left: int, rows: int, columns: int, graph: Graph
) -> None:
    """Give each node of a tile the colour of 2 × 2 pixels, spread over its block."""
    image_width, first_byte = source[IMAGE_WIDTH], source[FIRST_BYTE]
    shrink, gap = source[SHRUNK_BY], source[SHRUNK_BY] >> 1
    for y in range(rows):
        below = 3 * gap * image_width * (shrink * (top + y) + gap < source[IMAGE_HEIGHT])
        for x in range(columns):
            corner = first_byte + 3 * shrink * ((top + y) * image_width + left + x)
            right = 3 * gap * (shrink * (left + x) + gap < image_width)
            red = green = blue = 0
            for offset in (0, right, below, below + right):
                red += item(pixels, corner + offset)
                green += item(pixels, corner + offset + 1)
                blue += item(pixels, corner + offset + 2)
            luma = (red + 2 * green + blue) >> 2
            redness = CHROMA_ZERO + red - green
            yellowness = CHROMA_ZERO + ((red + green) >> 1) - blue
            mean = luma | redness << 16 | yellowness << 32 | 1 << WEIGHT_SHIFT
            graph.means[np.uint64(y * TILE + x)] = mean


@inline
def _link_pixels(graph: Graph, rows: int, columns: int) -> None:
    """Make a region of each pixel of a tile, with edges to the right and downwards."""
    live = edges = 0
    for first in range(0, rows * TILE, LANES):
        nodes = cumsum(fill(1, np.uint32, 16)) + (first - 1)
        store(graph.sums, 4 * first, cast(view(load(graph.means, first, 16), np.int16), np.int64))
        store(graph.sizes, first, fill(1, np.int32, 16))
        store(graph.picks, first, fill(NO_PICK, np.int64, 16))
        store(graph.parents, first, nodes)
        width, x = fill(columns, np.uint32, 16), nodes & TILE - 1
        live = append(graph.live, live, nodes, width > x)
        append(graph.firsts, edges, nodes, width > x + 1)
        edges = append(graph.seconds, edges, nodes + 1, width > x + 1)
        if first < (rows - 1) * TILE:
            append(graph.firsts, edges, nodes, width > x)
            edges = append(graph.seconds, edges, nodes + TILE, width > x)
    state = graph.state
    state[LIVE], state[EDGES], state[THRESHOLD], state[ROUND] = live, edges, TILE_THRESHOLD, 0


@jit
def _link_tiles(graph: Graph, labels: Table) -> None:
    """Add the edges across the tiles' seams, and bring their regions to life."""
    height, width = labels.shape
    tiles = len(graph.sums) // TILE_REGIONS
    for tile in range(tiles):
        top, left = _corner(tile, width)
        slot = tile * TILE_EDGES + TILE_INNER_EDGES
        for y in range(top, min(top + TILE, height) if left + TILE < width else 0):
            pixel = y * width + left + TILE
            graph.firsts[slot], graph.seconds[slot] = item(labels, pixel - 1), item(labels, pixel)
            slot += 1
        for x in range(left, min(left + TILE, width) if top + TILE < height else 0):
            pixel = (top + TILE) * width + x
            graph.firsts[slot], graph.seconds[slot] = (
                item(labels, pixel - width),
                item(labels, pixel),
            )
            slot += 1
    for node in range(len(graph.sums)):
        graph.parents[node], graph.picks[node] = node, NO_PICK
        if graph.sums[node, 3]:
            set_mean(graph, node)
            graph.live[graph.state[LIVE]] = node
            graph.state[LIVE] += 1
    graph.state[EDGES] = tiles * TILE_EDGES


@jit
def _relabel(labels: Table, slots: Table) -> None:
    for pixel in range(len(labels)):
        labels[pixel] = item(slots, labels[pixel])
