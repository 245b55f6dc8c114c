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

template <class Sum, class Id>
struct Graph {
  int nodes;
  Sum* sums;        // (4, nodes): three colours, then the size
  Mean* means;      // (nodes)
  u64* picks;       // (nodes)
  Id* parents;      // (nodes)
  Id* targets;      // (nodes): the neighbour that a node wants to join, or else itself
  Edge<Id>* edges;  // this warp's own list, which it shortens in place
  int edge_count, live;
  u32 threshold, salt;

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

  // Follow last round's joins, drop the edges inside a region, and offer the others to their ends.
  __device__ void offer_edges() {
    int kept = 0;
    for (int first = 0; first < edge_count; first += 32) {
      Edge<Id> edge = {};
      if (first + lane_id() < edge_count) {
        edge = edges[first + lane_id()];
        edge = {parents[edge.a], parents[edge.b]};
      }
      __syncwarp();
      u32 staying = __ballot_sync(FULL_WARP, edge.a != edge.b);
      if (edge.a != edge.b) {
        edges[kept + __popc(staying & ((1u << lane_id()) - 1))] = edge;
        offer(edge.a, edge.b);
      }
      kept += __popc(staying);
    }
    edge_count = kept;
  }

  __device__ u32 choose(u32 a) const {
    if (picks[a] == NO_PICK) return a;
    u32 b = ((u32)picks[a] ^ hash(a)) * (u32)UNHASH ^ salt;
    Sum own = sum(3, a), other = sum(3, b);
    bool smaller = own < other || (own == other && a > b);
    return (picks[a] == picks[b] && smaller) || ABSORPTION * own <= other ? b : a;
  }

  // Merge until at most `most` regions are left, and they have settled.
  __device__ void merge(int most) {
    for (bool settled = false; !settled;) {
      salt = (salt + SALT) & 0xffffff;
      __syncthreads();
      offer_edges();
      __syncthreads();
      for (int a = threadIdx.x; a < nodes; a += blockDim.x) {
        if (means[a].weight) targets[a] = choose(a);
      }
      __syncthreads();
      int moved = 0;
      for (int a = threadIdx.x; a < nodes; a += blockDim.x) {
        if (!means[a].weight) continue;
        picks[a] = NO_PICK;
        int b = targets[a];
        if (b == a || (int)targets[b] != b) continue;
        parents[a] = b;
        means[a].weight = 0;
        for (int c = 0; c < 4; ++c) atomicAdd(&sum(c, b), sum(c, a));
        ++moved;
      }
      moved = block_sum(moved);
      for (int a = threadIdx.x; a < nodes; a += blockDim.x) {
        if (means[a].weight && means[a].weight != sum(3, a)) set_mean(a);
      }
      live -= moved;
      settled = live <= most && SETTLED * moved < live;
      if (live > most && STALLED * moved < live) {
        threshold = min(threshold + (threshold >> 1) + 1, (u32)MAX_COST);
      }
    }
  }

  // Put in `targets` the rank of each live node among the live ones.
  __device__ void rank() const {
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
