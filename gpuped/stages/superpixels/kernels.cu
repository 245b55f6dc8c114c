#include "superpixels/ward.cuh"

constexpr int TILE_NODES = TILE * TILE, IMAGE_RECENT = 4096;
constexpr int PIXEL_EDGES = 2 * TILE * (TILE - 1);  // in a tile; those downwards come last

// A block merges one tile, from its pixels to at most TILE_REGIONS nodes of the image's graph.
extern "C" __global__ void __launch_bounds__(THREADS, 6)
    merge_tiles(const u8* pixels,   // packed RGB images
                const i64* tiling,  // (images + 1, TILING_COLUMNS)
                const i64* frames,  // (images + 1, FRAME_COLUMNS)
                int images,
                i32* labels,       // (pixels): nodes, within the image
                u64* all_sums,     // (tiles, TILE_REGIONS, 4); zeroed
                u32* all_edges) {  // (tiles, TILE_EDGES, 2); zeroed
  // On sm_90, six blocks fit a multiprocessor with under 200 bytes to spare.
  __shared__ TileNodes nodes;
  __shared__ u64 picks[TILE_NODES];
  __shared__ u16 parents[TILE_NODES];
  __shared__ __align__(4) u16 targets[TILE_NODES];
  __shared__ u8 members[TILE_NODES];
  __shared__ Edge<u16> edges[PIXEL_EDGES];
  __shared__ int live, written;

  int image = find_row(tiling + FIRST_TILE, images, blockIdx.x, TILING_COLUMNS);
  const i64 *source = tiling + image * TILING_COLUMNS, *frame = frames + image * FRAME_COLUMNS;
  int height = frame[HEIGHT], width = frame[WIDTH], number = blockIdx.x - source[FIRST_TILE];
  int across = (width + TILE - 1) / TILE;
  int top = number / across * TILE, left = number % across * TILE;
  int rows = min(TILE, height - top), columns = min(TILE, width - left);

  constexpr int WARP_EDGES = PIXEL_EDGES / (THREADS / 32);
  const WarpList<Edge<u16>> own_edges = {edges + threadIdx.x / 32 * WARP_EDGES, WARP_EDGES};
  Graph<TileNodes, u32, u16, u8, TILE_NODES / 2> graph = {
      nodes, picks, parents, targets, (u32*)targets, &live, own_edges, TILE_THRESHOLD};
  for (int node = threadIdx.x; node < TILE_NODES; node += THREADS) {
    int y = node / TILE, x = node % TILE, rgb[3] = {};
    bool inside = y < rows && x < columns;
    if (inside) {
      const int shrink = source[SHRUNK_BY], gap = shrink / 2;
      const u8* corner =
          pixels + source[FIRST_BYTE] + 3 * shrink * ((top + y) * source[IMAGE_WIDTH] + left + x);
      i64 below =
          shrink * (top + y) + gap < source[IMAGE_HEIGHT] ? 3 * gap * source[IMAGE_WIDTH] : 0;
      int right = shrink * (left + x) + gap < source[IMAGE_WIDTH] ? 3 * gap : 0;
      for (int c = 0; c < 3; ++c) {
        rgb[c] = corner[c] + corner[right + c] + corner[below + c] + corner[below + right + c];
      }
    }
    const u32 colour[3] = {(u32)(rgb[0] + 2 * rgb[1] + rgb[2]) >> 2,
                           (u32)(CHROMA_ZERO + rgb[0] - rgb[1]),
                           (u32)(CHROMA_ZERO + ((rgb[0] + rgb[1]) >> 1) - rgb[2])};
    nodes.set_pixel(node, colour, inside);
    if (x + 1 < TILE) edges[node - y] = {(u16)node, (u16)(node + (inside && x + 1 < columns))};
    if (y + 1 < TILE)
      edges[PIXEL_EDGES / 2 + node] = {(u16)node, (u16)(node + TILE * (inside && y + 1 < rows))};
  }
  graph.enlist(TILE_NODES, members);
  graph.merge(TILE_REGIONS);
  u32* touching = (u32*)picks;  // which are spent; a bit for each pair of regions
  for (int word = threadIdx.x; word < TILE_REGIONS * TILE_REGIONS / 32; word += THREADS) {
    touching[word] = 0;
  }
  if (threadIdx.x == 0) written = 0;
  graph.rank();

  u32 first_node = number * TILE_REGIONS;
  graph.for_each_live([&](u32 node) {
    u64* sums = all_sums + ((i64)blockIdx.x * TILE_REGIONS + targets[node]) * 4;
    for (int c = 0; c < 3; ++c) sums[c] = nodes.sum(c, node);
    sums[3] = nodes.size(node);
  });
  for (int node = threadIdx.x; node < TILE_NODES; node += THREADS) {
    int y = node / TILE, x = node % TILE;
    if (y >= rows || x >= columns) continue;
    labels[frame[FIRST_PIXEL] + (i64)(top + y) * width + left + x] =
        first_node + targets[graph.root(node)];
  }
  Edge<u32>* kept = (Edge<u32>*)all_edges + (i64)blockIdx.x * TILE_EDGES;
  graph.edges.for_each([&](Edge<u16> edge) {
    u32 a = targets[parents[edge.a]], b = targets[parents[edge.b]];
    u32 pair = min(a, b) * TILE_REGIONS + max(a, b), bit = 1u << pair % 32;
    if (a != b && !(atomicOr(touching + pair / 32, bit) & bit)) {
      kept[atomicAdd(&written, 1)] = {first_node + a, first_node + b};
    }
  });
}

// A block merges one image's graph, and notes its regions at each level.
extern "C" __global__ void __launch_bounds__(IMAGE_THREADS, 1)
    merge_images(const i64* tiling, const i64* frames,
                 const i64* starts,      // (images, levels + 1)
                 const i64* thresholds,  // (levels)
                 int levels, const i32* labels, u64* sums, u32* all_edges, u64* means, u64* picks,
                 u32* parents, u32* targets, u32* members,  // (nodes): scratch
                 u32* founders,     // (slots): scratch; the node of each finest region
                 i32* finest,       // (nodes): the slot of each node's finest region
                 i32* ancestors) {  // (slots, levels); zeroed
  __shared__ u64 recent[IMAGE_RECENT];
  __shared__ int live;
  const i64* frame = frames + blockIdx.x * FRAME_COLUMNS;
  i64 first_tile = tiling[blockIdx.x * TILING_COLUMNS + FIRST_TILE];
  int tiles = tiling[(blockIdx.x + 1) * TILING_COLUMNS + FIRST_TILE] - first_tile;
  int height = frame[HEIGHT], width = frame[WIDTH], across = (width + TILE - 1) / TILE;
  labels += frame[FIRST_PIXEL];
  starts += blockIdx.x * (levels + 1);

  Edge<u32>* edges = (Edge<u32>*)all_edges + first_tile * TILE_EDGES;
  for (int seam = threadIdx.x; seam < tiles * 2 * TILE; seam += IMAGE_THREADS) {
    int tile = seam / (2 * TILE), along = seam % (2 * TILE);
    int y = tile / across * TILE + min(along, TILE);
    int x = tile % across * TILE + (along < TILE ? TILE : along - TILE);
    if (y >= height || x >= width) continue;
    i64 pixel = (i64)y * width + x;
    edges[(i64)tile * TILE_EDGES + TILE_INNER_EDGES + along] = {
        (u32)labels[pixel - (along < TILE ? 1 : width)], (u32)labels[pixel]};
  }

  static_assert(TILE_EDGES % (IMAGE_THREADS / 32) == 0, "every warp takes as many edges");
  int share = tiles * (TILE_EDGES / (IMAGE_THREADS / 32));
  i64 first = first_tile * TILE_REGIONS;
  ImageNodes nodes = {sums + 4 * first, means + first};
  const WarpList<Edge<u32>> own_edges = {edges + (i64)(threadIdx.x / 32) * share, share};
  Graph<ImageNodes, u64, u32, u32, IMAGE_RECENT> graph = {
      nodes, picks + first, parents + first, targets + first, recent, &live, own_edges, 0};
  graph.enlist(tiles * TILE_REGIONS, members + first);
  graph.for_each_live([&](u32 node) { nodes.update_mean(node); });

  int end = 0;  // of the finest regions' slots
  for (int level = 0; level < levels; ++level) {
    graph.threshold = max(graph.threshold, (u32)thresholds[level]);
    graph.merge(starts[level + 1] - starts[level]);
    graph.rank();
    if (level == 0) {
      end = starts[0] + graph.live;
      for (int node = threadIdx.x; node < tiles * TILE_REGIONS; node += IMAGE_THREADS) {
        if (!nodes.size(node)) continue;
        int slot = starts[0] + graph.targets[graph.root(node)];
        finest[first + node] = slot;
        if (graph.parents[node] == node) founders[slot] = node;
      }
      __syncthreads();
    }
    for (i64 slot = starts[0] + threadIdx.x; slot < end; slot += IMAGE_THREADS) {
      ancestors[slot * levels + level] = starts[level] + graph.targets[graph.root(founders[slot])];
    }
  }
}

// A thread turns one pixel's node into its slot.
extern "C" __global__ void label_pixels(const i64* tiling, const i64* frames, int images,
                                        const i32* finest, i32* labels) {
  i64 pixel = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (pixel >= frames[images * FRAME_COLUMNS + FIRST_PIXEL]) return;
  int image = find_row(frames + FIRST_PIXEL, images, pixel, FRAME_COLUMNS);
  labels[pixel] =
      finest[tiling[image * TILING_COLUMNS + FIRST_TILE] * TILE_REGIONS + labels[pixel]];
}

// A thread writes one pixel of the smaller map.
extern "C" __global__ void subsample(const void* labels, int bytes, bool is_signed, i64 width,
                                     int count, int shrink, i64 shrunk_width, i64 pixels,
                                     i32* shrunk) {
  i64 pixel = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (pixel >= pixels) return;
  i64 at = (pixel / shrunk_width * width + pixel % shrunk_width) * shrink;
  u64 label = bytes == 1   ? ((const u8*)labels)[at]
              : bytes == 2 ? ((const u16*)labels)[at]
              : bytes == 4 ? ((const u32*)labels)[at]
                           : ((const u64*)labels)[at];
  bool is_negative = is_signed && label >> (8 * bytes - 1);
  shrunk[pixel] = label < (u64)count && !is_negative ? label : -1;
}

// A thread writes one full-size pixel at every level.
extern "C" __global__ void expand(const i32* labels, const i32* ancestors, const i64* starts,
                                  int levels, int shrink, i64 shrunk_width, i64 width, i64 pixels,
                                  i32* maps) {  // (levels, pixels)
  i64 pixel = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (pixel >= pixels) return;
  i64 slot = labels[pixel / width / shrink * shrunk_width + pixel % width / shrink];
  for (int level = 0; level < levels; ++level) {
    maps[level * pixels + pixel] = ancestors[slot * levels + level] - starts[level];
  }
}
