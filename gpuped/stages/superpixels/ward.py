"""Ward merging of a graph on the CPU, 16 edges or nodes at a time.

Lists are read in whole vectors, so each has room for one more, and holds only valid nodes.
"""

from typing import NamedTuple

import numpy as np

from gpuped.devices.jit import inline
from gpuped.devices.simd import (
    Lanes,
    append,
    cast,
    cumsum,
    dot_pairs,
    every,
    fill,
    gather,
    item,
    load,
    store,
    view,
    where,
)
from gpuped.stages.superpixels.layout import (
    ABSORPTION,
    HASH,
    MAX_COST,
    MAX_WEIGHT,
    SALT,
    SETTLED,
    STALLED,
    UNHASH,
)

Table = np.ndarray
LANES = 16
NO_PICK = 2**63 - 1
WEIGHT_SHIFT = 48  # of a mean, whose lower three quarters are its colour
RECENT_BITS = 10  # of a hash that finds most repeated edges; repeats change nothing but time
# A graph's state: the lengths of three lists, the greatest cost of a join, and the hash's salt.
LIVE, EDGES, JOINED, THRESHOLD, ROUND = range(5)


class Graph(NamedTuple):
    """Regions as nodes, and the edges between them. Make one with `new_graph`."""

    state: Table
    sums: Table  # (nodes, 4) int64: three colours, then the size
    sizes: Table  # (nodes,) int32
    means: Table  # (nodes,) int64: four 16-bit fields, three colours and then the weight
    picks: Table  # (nodes,) int64: the cost and hash of a node's cheapest edge
    parents: Table  # (nodes,) uint32: the node that it has joined, or else itself
    targets: Table  # (nodes,) uint32: the neighbour that it wants to join, or else itself
    live: Table  # a rising list of the nodes that have joined no other
    joined: Table  # a list of the rest, in the order in which they did so
    firsts: Table  # a list of one end of each edge
    seconds: Table  # and of the other
    recent: Table  # pairs of nodes seen in this round, by hash
    wide: Table  # int64: two vectors on their way to or from a scalar loop
    narrow: Table  # uint32: one more


def new_graph(sums: Table, firsts: Table, seconds: Table) -> Graph:
    """Make a graph with no live node yet, round its sums and the ends of its edges."""
    room = len(sums) + LANES
    means, picks = np.zeros((2, room), np.int64)
    parents, targets, live, joined = np.zeros((4, room), np.uint32)
    return Graph(
        np.zeros(5, np.int64),
        sums,
        np.zeros(room, np.int32),
        means,
        picks,
        parents,
        targets,
        live,
        joined,
        firsts,
        seconds,
        np.empty(1 << RECENT_BITS, np.int64),
        np.empty(2 * LANES, np.int64),
        np.empty(LANES, np.uint32),
    )


@inline
def merge(graph: Graph, most: int) -> None:
    """Merge until at most `most` regions are left, and they have settled."""
    state = graph.state
    while True:
        state[ROUND] = (state[ROUND] + SALT) & 0xFFFFFF
        _offer_edges(graph)
        _choose_targets(graph)
        moved = _join_targets(graph)
        _follow_joins(graph)
        if state[LIVE] <= most and SETTLED * moved < state[LIVE]:
            return
        if state[LIVE] > most and STALLED * moved < state[LIVE]:
            state[THRESHOLD] = min(state[THRESHOLD] + (state[THRESHOLD] >> 1) + 1, MAX_COST)


@inline
def _offer_edges(graph: Graph) -> None:
    """Leave in `picks` the key of each node's cheapest edge that is within the threshold."""
    picks, keys, count = graph.picks, graph.wide, graph.state[EDGES]
    threshold, salt = graph.state[THRESHOLD], graph.state[ROUND]
    for start in range(0, count, LANES):
        a, b = load(graph.firsts, start, 16), load(graph.seconds, start, 16)
        cost, factor = _ward_cost(gather(graph.means, a), gather(graph.means, b))
        # Adding the factor makes small regions go first where the colour is flat.
        key = min(cost + factor, MAX_COST - 1) << 32 | cast(
            _hash(a, salt) ^ _hash(b, salt), np.int64
        )
        is_offered = (fill(threshold, np.int64, 16) >= cost) & (a != b) & _is_listed(start, count)
        store(keys, 0, where(is_offered, key, NO_PICK))
        for lane in range(LANES):
            first, second = item(graph.firsts, start + lane), item(graph.seconds, start + lane)
            offer = item(keys, lane)
            picks[first] = min(picks[first], offer)
            picks[second] = min(picks[second], offer)


@inline
def _ward_cost(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Return the cost of joining two means, and the factor in it that their weights make."""
    colours = (1 << WEIGHT_SHIFT) - 1
    apart = view(first & colours, np.int16) - view(second & colours, np.int16)
    squares = dot_pairs(apart, apart)
    distance = view(every(squares, 0, 2) + every(squares, 1, 2), np.uint32)
    a, b = cast(first >> WEIGHT_SHIFT, np.int32), cast(second >> WEIGHT_SHIFT, np.int32)
    quotient = cast(cast(a * b * 8, np.float64) / cast(max(a + b, 1), np.float64), np.int32)
    factor = cast(view(quotient, np.uint32), np.int64)
    return min(cast(distance, np.int64) * factor, MAX_COST), factor


@inline
def _choose_targets(graph: Graph) -> None:
    """A node wants to join its pick if they pick each other and it is the smaller, or if tiny."""
    count, salt, chosen = graph.state[LIVE], graph.state[ROUND], graph.narrow
    for start in range(0, count, LANES):
        a = load(graph.live, start, 16)
        pick = gather(graph.picks, a)
        other_end = (cast(pick, np.uint32) ^ _hash(a, salt)) * UNHASH ^ salt
        b = where((pick != NO_PICK) & _is_listed(start, count), other_end, a)
        own, other = gather(graph.sizes, a), gather(graph.sizes, b)
        is_smaller = (other > own) | ((other == own) & (a > b))
        is_mutual = pick == gather(graph.picks, b)
        store(chosen, 0, where((is_mutual & is_smaller) | (other >= own * ABSORPTION), b, a))
        for lane in range(min(LANES, count - start)):
            graph.targets[item(graph.live, start + lane)] = item(chosen, lane)


@inline
def _join_targets(graph: Graph) -> int:
    """Join each node to its target, unless that is moving too. Return how many moved."""
    count, before = graph.state[LIVE], graph.state[JOINED]
    staying, joined = 0, before
    for start in range(0, count, LANES):
        a, is_live = load(graph.live, start, 16), _is_listed(start, count)
        b = gather(graph.targets, a)
        moves = (a != b) & (gather(graph.targets, b) == b) & is_live
        staying = append(graph.live, staying, a, is_live ^ moves)
        joined = append(graph.joined, joined, a, moves)
    for index in range(before, joined):
        node = item(graph.joined, index)
        target = graph.parents[node] = graph.targets[node]
        sums = load(graph.sums, 4 * target, 4) + load(graph.sums, 4 * node, 4)
        store(graph.sums, 4 * target, sums)
        set_mean(graph, target)
    for index in range(staying):
        graph.picks[item(graph.live, index)] = NO_PICK
    graph.state[LIVE], graph.state[JOINED] = staying, joined
    return joined - before


@inline
def _follow_joins(graph: Graph) -> None:
    """Move the edges' ends to live nodes. Drop edges inside a region, and most repeats."""
    count, kept = graph.state[EDGES], 0
    recent, pairs, places = graph.recent, graph.wide, graph.narrow
    for start in range(0, 1 << RECENT_BITS, LANES):
        store(recent, start, fill(0, np.int64, 16))
    for start in range(0, count, LANES):
        a = gather(graph.parents, load(graph.firsts, start, 16))
        b = gather(graph.parents, load(graph.seconds, start, 16))
        low, high = min(a, b), max(a, b)
        pair = cast(low, np.int64) << 32 | cast(high, np.int64)
        store(pairs, 0, pair)
        store(places, 0, (low * HASH + high) * HASH >> 32 - RECENT_BITS)
        for lane in range(LANES):
            place = item(places, lane)
            pairs[LANES + lane], recent[place] = recent[place], item(pairs, lane)
        stays = (a != b) & (load(pairs, LANES, 16) != pair) & _is_listed(start, count)
        append(graph.firsts, kept, low, stays)
        kept = append(graph.seconds, kept, high, stays)
    graph.state[EDGES] = kept


@inline
def set_mean(graph: Graph, node: int) -> None:
    """Bring a node's size and mean up to date with its sums."""
    size = item(graph.sums, 4 * node + 3)
    sums = cast(load(graph.sums, 4 * node, 4) + (size >> 1), np.float64)
    mean = view(cast(cast(sums / size, np.int32), np.int16), np.int64)
    colours = (1 << WEIGHT_SHIFT) - 1
    store(graph.means, node, mean & colours | min(size, MAX_WEIGHT) << WEIGHT_SHIFT)
    graph.sizes[node] = size


@inline
def number_regions(graph: Graph, first: int, numbers: Table) -> None:
    """Number the live nodes from `first`, and pass that on to those in `joined`, which empties."""
    for rank in range(graph.state[LIVE]):
        numbers[item(graph.live, rank)] = first + rank
    for index in range(graph.state[JOINED] - 1, -1, -1):
        node = item(graph.joined, index)
        numbers[node] = numbers[graph.parents[node]]
    graph.state[JOINED] = 0


@inline
def _hash(nodes: Lanes, salt: int) -> Lanes:
    return (nodes ^ salt) * HASH


@inline
def _is_listed(start: int, count: int) -> Lanes:
    """Say which lanes of the vector at `start` lie within a list of `count`."""
    return fill(count - start, np.int32, 16) >= cumsum(fill(1, np.int32, 16))
