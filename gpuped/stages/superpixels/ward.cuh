// Ward merging of a graph by one block. The graph is in shared memory for a tile, and in global
// memory for an image.
#pragma once
#include "common.cuh"

constexpr u64 NO_PICK = ~0ull;

struct __align__(8) Mean {
  u16 colour[3];
  u16 weight;  // 0 for a node that is unused, or has joined another
};

template <class Id>
struct __align__(2 * sizeof(Id)) Edge {
  Id a, b;
};

// A list that belongs to one warp, which shortens it in place.
template <class Item>
struct WarpList {
  Item* items;
  int count;

  // Keeps those of `read(0)` to `read(count - 1)` for which `stays` is true. It may change them.
  template <class Read, class Stays>
  __device__ void refill(Read read, Stays stays) {
    int kept = 0;
    for (int first = 0; first < count; first += 32) {
      Item item = {};
      const bool keep = first + lane_id() < count && stays(item = read(first + lane_id()));
      __syncwarp();
      const u32 keeping = __ballot_sync(FULL_WARP, keep);
      if (keep) items[kept + __popc(keeping & ((1u << lane_id()) - 1))] = item;
      kept += __popc(keeping);
    }
    count = kept;
  }

  template <class Stays>
  __device__ void filter(Stays stays) {
    refill([this](int index) { return items[index]; }, stays);
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    for (int index = lane_id(); index < count; index += 32) visit(items[index]);
  }
};

// A Sum is twice as wide as an Id. RECENT is a power of two.
template <class Sum, class Id, int RECENT>
struct Graph {
  int nodes;
  Sum* sums;    // (4, nodes): three colours, then the size
  Mean* means;  // (nodes)
  u64* picks;   // (nodes)
  Id* parents;  // (nodes)
  Id* targets;  // (nodes): the neighbour that a node wants to join, or else itself
  Sum* recent;  // (RECENT): pairs of nodes seen in this round; it may share the memory of `targets`
  WarpList<Edge<Id>> edges;
  u32 threshold;
  WarpList<Id> members = {};  // the live nodes
  int live = 0;
  u32 salt = 0;

  __device__ Sum& sum(int channel, u32 node) const { return sums[(i64)channel * nodes + node]; }

  __device__ u32 hash(u32 node) const { return (node ^ salt) * (u32)HASH; }

  __device__ u32 root(u32 node) const {
    while (parents[node] != node) node = parents[node];
    return node;
  }

  __device__ void set_mean(u32 node) const {
    Sum size = sum(3, node);
    Mean mean = {};
    if (size) {
      for (int c = 0; c < 3; ++c) mean.colour[c] = (sum(c, node) + (size >> 1)) / size;
      mean.weight = size < MAX_WEIGHT ? size : MAX_WEIGHT;
    }
    means[node] = mean;
  }

  __device__ void offer(u32 a, u32 b) const {
    Mean first = means[a], second = means[b];
    u32 distance = 0;
    for (int c = 0; c < 3; ++c) {
      int difference = first.colour[c] - second.colour[c];
      distance += difference * difference;
    }
    u32 factor = 8u * first.weight * second.weight / (u32)(first.weight + second.weight);
    u64 cost = min((u64)distance * factor, (u64)MAX_COST);
    if (cost > threshold) return;
    u64 key = min(cost + factor, (u64)MAX_COST - 1) << 32 | (hash(a) ^ hash(b));
    atomicMin(picks + a, key);
    atomicMin(picks + b, key);
  }

  // Deals the live nodes to the warps, whose lists lie in `room`, (nodes).
  __device__ void enlist(Id* room) {
    __syncthreads();
    const int share = nodes / (blockDim.x / 32), first = threadIdx.x / 32 * share;
    members = {room + first, share};
    members.refill([first](int index) { return (Id)(first + index); },
                   [this](Id node) { return means[node].weight != 0; });
    live = block_sum(lane_id() ? 0 : members.count);
  }

  // Follows last round's joins, and offers the edge to its ends. False if it lies inside a region,
  // or is seen to repeat another. A repeat that slips through changes nothing but the time.
  __device__ bool follow(Edge<Id>& edge) const {
    const u32 a = parents[edge.a], b = parents[edge.b];
    if (a == b) return false;
    edge = {(Id)a, (Id)b};
    const Sum pair = (Sum)min(a, b) << 8 * sizeof(Id) | max(a, b);
    if (atomicExch(recent + ((a * b + a + b) * (u32)HASH >> 16) % RECENT, pair) == pair)
      return false;
    offer(a, b);
    return true;
  }

  __device__ u32 choose(u32 a) const {
    if (picks[a] == NO_PICK) return a;
    u32 b = ((u32)picks[a] ^ hash(a)) * (u32)UNHASH ^ salt;
    Sum own = sum(3, a), other = sum(3, b);
    bool smaller = own < other || (own == other && a > b);
    return (picks[a] == picks[b] && smaller) || ABSORPTION * own <= other ? b : a;
  }

  // Joins a node to its target, unless that is moving too. True if the node stays as it is.
  __device__ bool stay_or_join(u32 a) const {
    picks[a] = NO_PICK;
    const u32 b = targets[a];
    if (b == a || targets[b] != b) return true;
    parents[a] = b;
    means[a].weight = 0;
    for (int c = 0; c < 4; ++c) atomicAdd(&sum(c, b), sum(c, a));
    return false;
  }

  // Merge until at most `most` regions are left, and they have settled.
  __device__ void merge(int most) {
    for (bool settled = false; !settled;) {
      salt = (salt + SALT) & 0xffffff;
      for (int i = threadIdx.x; i < RECENT; i += blockDim.x) recent[i] = 0;
      __syncthreads();
      edges.filter([this](Edge<Id>& edge) { return follow(edge); });
      __syncthreads();
      members.for_each([this](u32 a) { targets[a] = choose(a); });
      __syncthreads();
      members.filter([this](u32 a) { return stay_or_join(a); });
      const int moved = live - block_sum(lane_id() ? 0 : members.count);
      members.for_each([this](u32 a) {
        if (means[a].weight != sum(3, a)) set_mean(a);
      });
      live -= moved;
      settled = live <= most && SETTLED * moved < live;
      if (live > most && STALLED * moved < live) {
        threshold = min(threshold + (threshold >> 1) + 1, (u32)MAX_COST);
      }
    }
  }

  // Put in `targets` the rank of each live node among the live ones.
  __device__ void rank() const {
    __syncthreads();
    for (int first = 0, before = 0; first < nodes; first += blockDim.x) {
      int node = first + threadIdx.x, total;
      int alive = node < nodes && means[node].weight;
      int place = before + block_exclusive_scan(alive, total);
      if (alive) targets[node] = place;
      before += total;
    }
    __syncthreads();
  }
};
