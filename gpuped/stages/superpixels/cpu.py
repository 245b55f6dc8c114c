"""Ward merging on the CPU: first inside each tile, then across each image."""

import numpy as np

from gpuped.devices.jit import inline, jit
from gpuped.devices.threads import parallel_range
from gpuped.stages.regions import FIRST_PIXEL, HEIGHT, WIDTH, Regions
from gpuped.stages.superpixels.layout import (
    ABSORPTION,
    CHROMA_ZERO,
    FIRST_BYTE,
    FIRST_TILE,
    HASH,
    IMAGE_HEIGHT,
    IMAGE_WIDTH,
    MAX_COST,
    MAX_WEIGHT,
    SALT,
    SETTLED,
    STALLED,
    TILE,
    TILE_EDGES,
    TILE_INNER_EDGES,
    TILE_REGIONS,
    TILE_THRESHOLD,
    UNHASH,
)

Table = np.ndarray
Graph = tuple[Table, Table, Table, Table, Table, Table, Table]
NO_PICK = 2**63 - 1
LOW = 2**32 - 1
LIVE, EDGES, THRESHOLD, ROUND = range(4)  # a graph's state: two counts, a cost and a salt
RECENT = 2048  # pairs remembered, to drop most repeated edges; repeats change nothing but time


def segment(pixels: Table, tiling: Table, thresholds: Table, regions: Regions) -> None:
    tiles = int(tiling[-1, FIRST_TILE])
    sums = np.zeros((tiles * TILE_REGIONS, 4), np.int64)
    edges = np.zeros((tiles * TILE_EDGES, 2), np.uint32)
    shared = tiling, regions.frames, regions.labels, sums, edges
    parallel_range(_merge_tiles, tiles, pixels, *shared)
    parallel_range(
        _merge_images, len(tiling) - 1, thresholds, regions.starts, regions.ancestors, *shared
    )


def subsample(labels: Table, count: int, shrink: int, shrunk: Table) -> None:
    shrunk[...] = labels[::shrink, ::shrink]
    shrunk[shrunk.view(np.uint32) >= count] = -1


def expand(regions: Regions, maps: Table) -> None:
    _, height, width = maps.shape
    labels = regions.labels.reshape(regions.frames[0, HEIGHT], -1)
    rows, columns = np.ogrid[:height, :width]
    finest = labels[rows // regions.shrink, columns // regions.shrink]
    for level, numbers in enumerate((regions.ancestors - regions.starts[0, :-1]).T):
        maps[level] = numbers[finest]


@jit
def _new_graph(nodes: int) -> Graph:
    """Means and weights, live nodes, parents, picks, targets, wishes to move, and recent pairs."""
    return (
        np.empty((nodes, 4), np.int32),
        np.empty(nodes, np.uint32),
        np.empty(nodes, np.uint32),
        np.empty(nodes, np.int64),
        np.empty(nodes, np.uint32),
        np.empty(nodes, np.uint32),
        np.empty(RECENT, np.int64),
    )


@inline
def _set_mean(means: Table, sums: Table, node: int) -> None:
    size = sums[node, 3]
    for channel in range(3):
        means[node, channel] = np.uint64(sums[node, channel] + (size >> 1)) // np.uint64(size)
    means[node, 3] = min(size, MAX_WEIGHT)


@inline
def _hash(node: int, salt: int) -> np.int64:
    return (np.int64(node) ^ salt) * HASH & LOW


@jit
def _merge(graph: Graph, sums: Table, edges: Table, state: Table, most: int) -> None:
    """Merge until at most `most` regions are left, and they have settled."""
    means, live, parents, picks, targets, wishes, recent = graph
    count, edge_count, threshold, salt = state[LIVE], state[EDGES], state[THRESHOLD], state[ROUND]
    while True:
        salt = (salt + SALT) & 0xFFFFFF
        recent[:] = 0
        kept = np.uint64(0)
        for index in range(np.uint64(edge_count)):
            a, b = parents[edges[index, 0]], parents[edges[index, 1]]
            edges[kept, 0], edges[kept, 1] = a, b
            pair = np.int64(min(a, b)) << 32 | np.int64(max(a, b))
            place = (
                np.int64(a) * np.int64(b) + np.int64(a) + np.int64(b)
            ) * HASH >> 16 & RECENT - 1
            kept += np.uint64((a != b) & (recent[place] != pair))
            recent[place] = pair
        edge_count = np.int64(kept)
        for index in range(np.uint64(count)):
            picks[live[index]] = NO_PICK
        for index in range(kept):
            a, b = edges[index, 0], edges[index, 1]
            distance = 0
            for channel in range(3):
                distance += (means[a, channel] - means[b, channel]) ** 2
            first, second = means[a, 3], means[b, 3]
            factor = np.int64(np.uint32(8 * first * second) // np.uint32(first + second))
            cost = min(int(distance * factor), MAX_COST)
            # Adding the factor makes small regions go first where the colour is flat.
            key = min(int(cost + factor), MAX_COST - 1) << 32 | _hash(a, salt) ^ _hash(b, salt)
            key |= NO_PICK * (cost > threshold)
            picks[a], picks[b] = min(picks[a], key), min(picks[b], key)
        for index in range(np.uint64(count)):
            a = live[index]
            other = ((picks[a] ^ _hash(a, salt)) * UNHASH & LOW) ^ salt
            b = np.uint32(other if picks[a] != NO_PICK else np.int64(a))
            smaller = 2 * sums[a, 3] + (a < b) < 2 * sums[b, 3] + (b < a)
            absorbed = ABSORPTION * sums[a, 3] <= sums[b, 3]
            targets[a], wishes[a] = b, ((picks[a] == picks[b]) & smaller) | absorbed
        staying = moving = np.uint64(0)
        for index in range(np.uint64(count)):
            a = live[index]
            moves = np.uint64(wishes[a] > wishes[targets[a]])
            live[staying] = picks[moving] = a  # the picks are spent, and now list who moves
            staying += np.uint64(1) - moves
            moving += moves
        for index in range(moving):
            a = np.uint32(picks[index])
            b = parents[a] = targets[a]
            for channel in range(4):
                sums[b, channel] += sums[a, channel]
            _set_mean(means, sums, b)
        count = np.int64(staying)
        if count <= most and SETTLED * np.int64(moving) < count:
            state[LIVE], state[EDGES] = count, edge_count
            state[THRESHOLD], state[ROUND] = threshold, salt
            return
        if count > most and STALLED * np.int64(moving) < count:
            threshold = min(threshold + (threshold >> 1) + 1, MAX_COST)


@inline
def _root(parents: Table, node: int) -> int:
    root = parents[node]
    while parents[root] != root:
        root = parents[root]
    parents[node] = root
    return root


@jit
def _merge_tiles(
    start: int,
    stop: int,
    pixels: Table,
    tiling: Table,
    frames: Table,
    labels: Table,
    all_sums: Table,
    all_edges: Table,
) -> None:
    graph, state = _new_graph(np.int64(TILE * TILE)), np.zeros(4, np.int64)
    means, live, parents = graph[:3]
    sums = np.empty((TILE * TILE, 4), np.int64)
    edges = np.empty((2 * TILE * TILE, 2), np.uint32)
    ranks = np.empty(TILE * TILE, np.uint32)
    touching = np.empty((TILE_REGIONS, TILE_REGIONS), np.uint8)
    image = 0
    for tile in range(start, stop):
        while tiling[image + 1, FIRST_TILE] <= tile:
            image += 1
        height, width = frames[image, HEIGHT], frames[image, WIDTH]
        image_width, first_byte = tiling[image, IMAGE_WIDTH], tiling[image, FIRST_BYTE]
        number = tile - tiling[image, FIRST_TILE]
        top, left = divmod(number, (width + TILE - 1) // TILE)
        top, left = top * TILE, left * TILE
        rows, columns = min(TILE, height - top), min(TILE, width - left)
        count = edge_count = 0
        for y in range(rows):
            below = 3 * image_width * (2 * (top + y) + 1 < tiling[image, IMAGE_HEIGHT])
            for x in range(columns):
                corner = first_byte + 6 * ((top + y) * image_width + left + x)
                right = 3 * (2 * (left + x) + 1 < image_width)
                red = green = blue = 0
                for offset in (0, right, below, below + right):
                    red += pixels[np.uint64(corner + offset)]
                    green += pixels[np.uint64(corner + offset + 1)]
                    blue += pixels[np.uint64(corner + offset + 2)]
                node = np.uint32(y * TILE + x)
                means[node, 0] = sums[node, 0] = (red + 2 * green + blue) >> 2
                means[node, 1] = sums[node, 1] = CHROMA_ZERO + red - green
                means[node, 2] = sums[node, 2] = CHROMA_ZERO + ((red + green) >> 1) - blue
                means[node, 3] = sums[node, 3] = 1
                live[count] = parents[node] = node
                count += 1
                edges[edge_count, 0], edges[edge_count, 1] = node, node + 1
                edge_count += x + 1 < columns
                edges[edge_count, 0], edges[edge_count, 1] = node, node + TILE
                edge_count += y + 1 < rows
        state[LIVE], state[EDGES] = count, edge_count
        state[THRESHOLD], state[ROUND] = TILE_THRESHOLD, 0
        _merge(graph, sums, edges, state, np.int64(TILE_REGIONS))
        count, edge_count = state[LIVE], state[EDGES]

        for rank in range(count):
            ranks[live[rank]] = rank
            for channel in range(4):
                all_sums[tile * TILE_REGIONS + rank, channel] = sums[live[rank], channel]
        first_node = number * TILE_REGIONS
        for y in range(rows):
            row = frames[image, FIRST_PIXEL] + (top + y) * width + left
            for x in range(columns):
                labels[row + x] = first_node + ranks[_root(parents, y * TILE + x)]
        touching[:count] = 0
        slot = tile * TILE_EDGES
        for index in range(edge_count):
            a, b = ranks[parents[edges[index, 0]]], ranks[parents[edges[index, 1]]]
            if a != b and not touching[a, b]:
                touching[a, b] = touching[b, a] = 1
                all_edges[slot, 0], all_edges[slot, 1] = first_node + a, first_node + b
                slot += 1


@jit
def _merge_images(
    start: int,
    stop: int,
    thresholds: Table,
    starts: Table,
    ancestors: Table,
    tiling: Table,
    frames: Table,
    all_labels: Table,
    all_sums: Table,
    all_edges: Table,
) -> None:
    for image in range(start, stop):
        height, width = frames[image, HEIGHT], frames[image, WIDTH]
        first, last = tiling[image, FIRST_TILE], tiling[image + 1, FIRST_TILE]
        labels = all_labels[frames[image, FIRST_PIXEL] : frames[image + 1, FIRST_PIXEL]]
        sums = all_sums[first * TILE_REGIONS : last * TILE_REGIONS]
        edges = all_edges[first * TILE_EDGES : last * TILE_EDGES]
        for tile in range(last - first):
            top, left = divmod(tile, (width + TILE - 1) // TILE)
            top, left = top * TILE, left * TILE
            for along in range(TILE):
                slot = tile * TILE_EDGES + TILE_INNER_EDGES + along
                if left + TILE < width and top + along < height:
                    pixel = (top + along) * width + left + TILE
                    edges[slot, 0], edges[slot, 1] = labels[pixel - 1], labels[pixel]
                slot += TILE
                if top + TILE < height and left + along < width:
                    pixel = (top + TILE) * width + left + along
                    edges[slot, 0], edges[slot, 1] = labels[pixel - width], labels[pixel]

        graph = _new_graph(len(sums))
        means, live, parents = graph[:3]
        count = 0
        for node in range(len(sums)):
            parents[node] = node
            if sums[node, 3]:
                _set_mean(means, sums, node)
                live[count] = node
                count += 1
        slots = np.zeros(len(sums), np.int32)
        founders = np.empty(starts[image, 1] - starts[image, 0], np.uint32)
        state, finest = np.zeros(4, np.int64), 0
        state[LIVE], state[EDGES] = count, len(edges)
        for level in range(len(thresholds)):
            state[THRESHOLD] = max(state[THRESHOLD], thresholds[level])
            _merge(graph, sums, edges, state, starts[image, level + 1] - starts[image, level])
            for rank in range(state[LIVE]):
                slots[live[rank]] = starts[image, level] + rank
            if level == 0:
                finest = state[LIVE]
                for rank in range(finest):
                    founders[rank] = live[rank]
                for node in range(len(sums)):
                    slots[node] = slots[_root(parents, node)]
                for pixel in range(len(labels)):
                    labels[pixel] = slots[np.uint32(labels[pixel])]
            for rank in range(finest):
                ancestors[starts[image, 0] + rank, level] = slots[_root(parents, founders[rank])]
