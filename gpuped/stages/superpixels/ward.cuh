// Ward merging of a graph by one block. The graph is in shared memory for a tile, and in global
// memory for an image.
#pragma once
#include "common.cuh"

constexpr u64 NO_PICK = ~0ull;

struct Mean {
  int colour[3];
  u32 weight;
};

// The sums and means of a tile's regions, packed so that more blocks share a multiprocessor.
struct TileNodes {
  static constexpr int COUNT = TILE * TILE, SIZE_SHIFT = 20;
  u32 sums[3][COUNT];  // the first holds the size too
  u32 colours[COUNT];  // the mean, in 10, 11 and 11 bits

  __device__ u32 size(u32 node) const { return sums[0][node] >> SIZE_SHIFT; }

  __device__ u32 sum(int c, u32 node) const {
    return c ? sums[c][node] : sums[0][node] % (1 << SIZE_SHIFT);
  }

  __device__ Mean mean(u32 node) const {
    const u32 packed = colours[node];
    return {{(int)(packed >> 22), (int)(packed >> 11 & 2047), (int)(packed & 2047)}, size(node)};
  }

  __device__ void set_colour(u32 node, const u32 (&colour)[3]) {
    colours[node] = colour[0] << 22 | colour[1] << 11 | colour[2];
  }

  __device__ void set_pixel(u32 node, const u32 (&colour)[3], u32 size) {
    for (int c = 0; c < 3; ++c) sums[c][node] = colour[c] | (c ? 0 : size << SIZE_SHIFT);
    set_colour(node, colour);
  }

  __device__ void update_mean(u32 node) {
    u32 colour[3];
    for (int c = 0; c < 3; ++c) colour[c] = (sum(c, node) + size(node) / 2) / size(node);
    set_colour(node, colour);
  }

  __device__ void add(u32 node, u32 target) {
    for (int c = 0; c < 3; ++c) atomicAdd(&sums[c][target], sums[c][node]);
  }
};

// Those of a whole image's regions. A node's sums lie in one sector of memory.
struct ImageNodes {
  static constexpr u32 MAX_NARROW = 1 << 20;  // pixels whose sums surely fit 32 bits
  u64* sums;                                  // (nodes, 4): three colours, then the size
  u64* means;  // (nodes): three colours and the weight, in 16 bits each

  __device__ u32 size(u32 node) const { return sums[4ll * node + 3]; }

  __device__ Mean mean(u32 node) const {
    const u64 packed = means[node];
    return {{(u16)packed, (u16)(packed >> 16), (u16)(packed >> 32)}, (u32)(packed >> 48)};
  }

  __device__ void update_mean(u32 node) const {
    const u32 pixels = size(node);
    u64 packed = (u64)min(pixels, (u32)MAX_WEIGHT) << 48;
    for (int c = 0; c < 3; ++c) {
      const u64 sum = sums[4ll * node + c] + pixels / 2;
      packed |= (pixels <= MAX_NARROW ? (u32)sum / pixels : sum / pixels) << 16 * c;
    }
    means[node] = packed;
  }

  __device__ void add(u32 node, u32 target) const {
    for (int c = 0; c < 4; ++c) atomicAdd(sums + 4ll * target + c, sums[4ll * node + c]);
  }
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
#pragma unroll 1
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
#pragma unroll 1
    for (int index = lane_id(); index < count; index += 32) visit(items[index]);
  }
};

// A Pair is twice as wide as an Id. RECENT is a power of two. Each warp looks after an equal run of
// the nodes, and lists its live ones as Members, which count from the start of that run.
template <class Nodes, class Pair, class Id, class Member, int RECENT>
struct Graph {
  Nodes& nodes;
  u64* picks;   // (nodes)
  Id* parents;  // (nodes)
  Id* targets;  // (nodes): the neighbour that a node wants to join, or else itself
  Pair*
      recent;  // (RECENT): pairs of nodes seen in this round; it may share the memory of `targets`
  int* tally;  // shared: the live nodes
  WarpList<Edge<Id>> edges;
  u32 threshold;
  WarpList<Member> members = {};
  u32 first_member = 0;
  int live = 0;
  u32 salt = 0;

  __device__ u32 hash(u32 node) const { return (node ^ salt) * (u32)HASH; }

  __device__ u32 root(u32 node) const {
    while (parents[node] != node) node = parents[node];
    return node;
  }

  __device__ void offer(u32 a, u32 b) const {
    const Mean first = nodes.mean(a), second = nodes.mean(b);
    u32 distance = 0;
    for (int c = 0; c < 3; ++c) {
      int difference = first.colour[c] - second.colour[c];
      distance += difference * difference;
    }
    u32 factor = 8u * first.weight * second.weight / (first.weight + second.weight);
    u32 cost = min((u64)distance * factor, (u64)MAX_COST);
    if (cost > threshold) return;
    u64 key = (u64)min(cost + factor, (u32)MAX_COST - 1) << 32 | (hash(a) ^ hash(b));
    atomicMin(picks + a, key);
    atomicMin(picks + b, key);
  }

  // Brings to life those of `count` nodes that have a size. The warps' lists lie in `room`,
  // (count).
  __device__ void enlist(int count, Member* room) {
    if (threadIdx.x == 0) *tally = 0;
    __syncthreads();
    const int share = count / (blockDim.x / 32);
    first_member = threadIdx.x / 32 * share;
    members = {room + first_member, share};
    members.refill([](int index) { return (Member)index; },
                   [this](Member member) {
                     const u32 node = first_member + member;
                     picks[node] = NO_PICK, parents[node] = node;
                     return nodes.size(node) != 0;
                   });
    recount(members.count);
  }

  // Brings `live` up to date, once each warp has said how its own list has changed.
  __device__ void recount(int change) {
    if (lane_id() == 0 && change) atomicAdd(tally, change);
    __syncthreads();
    live = *tally;
  }

  template <class Visit>
  __device__ void for_each_live(Visit visit) const {
    members.for_each([&](Member member) { visit(first_member + member); });
  }

  // Follows last round's joins, and offers the edge to its ends. False if it lies inside a region,
  // or is seen to repeat another. A repeat that slips through changes nothing but the time.
  __device__ bool follow(Edge<Id>& edge) const {
    const u32 a = parents[edge.a], b = parents[edge.b];
    if (a == b) return false;
    edge = {(Id)a, (Id)b};
    const Pair pair = (Pair)min(a, b) << 8 * sizeof(Id) | max(a, b);
    if (atomicExch(recent + ((a * b + a + b) * (u32)HASH >> 16) % RECENT, pair) == pair)
      return false;
    offer(a, b);
    return true;
  }

  __device__ u32 choose(u32 a) const {
    if (picks[a] == NO_PICK) return a;
    u32 b = ((u32)picks[a] ^ hash(a)) * (u32)UNHASH ^ salt;
    u32 own = nodes.size(a), other = nodes.size(b);
    bool smaller = own < other || (own == other && a > b);
    return (picks[a] == picks[b] && smaller) || ABSORPTION * own <= other ? b : a;
  }

  // Joins a node to its target, unless that is moving too. True if the node stays as it is.
  __device__ bool stay_or_join(u32 a) const {
    picks[a] = NO_PICK;
    const u32 b = targets[a];
    if (b == a || targets[b] != b) return true;
    parents[a] = b;
    nodes.add(a, b);
    return false;
  }

  // Merge until at most `most` regions are left, and they have settled.
  __device__ void merge(int most) {
    for (bool settled = false; !settled;) {
      salt = (salt + SALT) & 0xffffff;
#pragma unroll 1
      for (int i = threadIdx.x; i < RECENT; i += blockDim.x) recent[i] = 0;
      __syncthreads();
      edges.filter([this](Edge<Id>& edge) { return follow(edge); });
      __syncthreads();
      for_each_live([this](u32 a) { targets[a] = choose(a); });
      __syncthreads();
      const int listed = members.count, before = live;
      members.filter([this](Member member) { return stay_or_join(first_member + member); });
      recount(members.count - listed);
      for_each_live([this](u32 a) { nodes.update_mean(a); });
      const int moved = before - live;
      settled = live <= most && SETTLED * moved < live;
      if (live > most && STALLED * moved < live) {
        threshold = min(threshold + (threshold >> 1) + 1, (u32)MAX_COST);
      }
    }
  }

  // Put in `targets` the rank of each live node among the live ones.
  // The lists rise, so this takes one scan of their lengths.
  __device__ void rank() const {
    const int length = share_between_warps(members.count, 0);
    const int before = __shfl_sync(FULL_WARP, warp_scan(length) - length, threadIdx.x / 32);
#pragma unroll 1
    for (int index = lane_id(); index < members.count; index += 32) {
      targets[first_member + members.items[index]] = before + index;
    }
    __syncthreads();
  }
};
