#include "backends/cuda/encoder.h"

namespace puna::cuda {
namespace {

/// Warps for each multiprocessor, below which a step splits its keys.
constexpr size_t busy_warps = 8;

/// Lays out a part at `end`, and moves that past it.
CachePart add_part(CacheType type, size_t size, int& end) {
  const int runs = to_int(divide_up(size, cache_run));
  const int bits = type == CacheType::q4_0 ? 4 : type == CacheType::q8_0 ? 8 : 16;
  const int offset = std::exchange(end, end + runs * to_int(cache_run * page_tokens) * bits / 8);
  const int scales_offset = std::exchange(end, end + (bits == 16 ? 0 : 2 * runs * to_int(page_tokens)));
  return {type, to_int(size), runs, offset, scales_offset};
}

PagedCache lay_out(const StreamShape& shape, const StreamBlocks& blocks = {}) {
  PagedCache cache{.blocks = blocks,
                   .key_heads = to_int(shape.key_heads),
                   .window = to_int(shape.window == 0 ? INT32_MAX : std::min<size_t>(shape.window, INT32_MAX))};
  cache.keys = add_part(shape.types.keys, shape.key_size, cache.head_bytes);
  cache.values = add_part(shape.types.values, shape.value_size, cache.head_bytes);
  return cache;
}

size_t most_runs(const PagedCache& cache) { return static_cast<size_t>(std::max(cache.keys.runs, cache.values.runs)); }

int attention_variant(const Attention& op, const PagedCache& cache) {
  if (op.cap > 0 || op.chosen || op.distance_bias || op.log_totals || most_runs(cache) > AttendArguments::slice_runs)
    return AttendArguments::general_variant;
  const bool is_all_halves = cache.keys.type == CacheType::f16 && cache.values.type == CacheType::f16;
  return (most_runs(cache) <= 2 ? 0 : most_runs(cache) <= 4 ? 1 : 2) + (is_all_halves ? 0 : 3);
}

}  // namespace

size_t head_bytes(const StreamShape& shape) { return static_cast<size_t>(lay_out(shape).head_bytes); }

void encode(const StoreKeys& op, Encoder& encoder) {
  const StreamShape& shape = op.stream.shape;
  const PagedCache cache = lay_out(shape, encoder.blocks(op.stream));
  const size_t heads = op.queries.width / shape.key_size;
  encoder.launch(StoreArguments{.cache = cache,
                                .queries = encoder.at(op.queries),
                                .keys = encoder.at(op.keys),
                                .values = encoder.at(op.values),
                                .query_norm = encoder.weights.vector(op.query_norm),
                                .key_norm = encoder.weights.vector(op.key_norm),
                                .angles = encoder.at(op.angles),
                                .output = encoder.at(op.output),
                                .heads = to_int(heads),
                                .pairs = to_int(op.angles.width / 2),
                                .pairing = op.pairs,
                                .epsilon = op.epsilon},
                 {.x = encoder.rows().tokens,
                  .y = heads + (op.keys ? 2 * shape.key_heads : 0),
                  .threads = most_runs(cache) * warp_lanes});
}

/// The ranks of all tokens at once would take too much memory at a long context.
void encode(const ChooseKeys& op, Encoder& encoder) {
  const size_t pages = op.stream.blocks.width;
  const size_t together =
      std::min(encoder.rows().tokens, std::clamp<size_t>(Encoder::split_bytes / (pages * page_tokens), 1, 1024));
  auto* ranks = encoder.take<uint32_t>(together * pages * page_tokens);
  const PagedCache cache = lay_out(op.stream.shape, encoder.blocks(op.stream));
  const int count = to_int(std::min(op.count, pages * page_tokens));
  for (size_t first = 0; first < encoder.rows().tokens; first += together) {
    const size_t tokens = std::min(together, encoder.rows().tokens - first);
    const size_t warps = std::min(pages, divide_up(4 * busy_warps * encoder.multiprocessors(), tokens));
    encoder.launch(MeritArguments{cache, encoder.at(op.queries), encoder.at(op.weights), to_int(op.weights.width),
                                  count, to_int(first), to_int(warps), ranks},
                   {.x = warps, .y = tokens, .threads = warp_lanes});
    encoder.launch(ChooseArguments{cache.blocks, ranks, count, to_int(first), encoder.at<uint32_t>(op.output)},
                   {.x = tokens, .threads = threads_for(pages, 1024), .shared_bytes = gather_bytes});
  }
}

void encode(const Attention& op, Encoder& encoder) {
  const StreamShape& shape = op.stream.shape;
  const size_t tokens = encoder.rows().tokens;
  if (tokens == 0) return;
  const size_t heads = op.queries.width / shape.key_size;
  const size_t group = heads / shape.key_heads;
  // A tile's sequences take turns, so in decoding each has a tile of its own.
  const size_t tile_rows =
      std::min<size_t>(tokens <= encoder.rows().sequences ? group : SIZE_MAX, AttendArguments::most_tile_rows);
  const size_t tiles = divide_up(tokens * group, tile_rows);
  // The sequences' lengths play no part, so that a recorded step serves them all.
  const size_t pages = std::min(op.stream.blocks.width, shape.window == 0 ? SIZE_MAX : shape.window / page_tokens + 1);
  const size_t part_floats = tokens * heads * std::max<size_t>(shape.value_size, 2);
  const size_t splits = std::max<size_t>(
      std::min({busy_warps * encoder.multiprocessors() / (tiles * shape.key_heads),
                size_t{AttendArguments::most_splits}, pages, Encoder::split_bytes / sizeof(float) / part_floats}),
      1);
  float* parts = encoder.take_parts(0);
  auto* partials = reinterpret_cast<PartialSoftmax*>(encoder.take_parts(0));

  const AttendArguments arguments{.cache = lay_out(shape, encoder.blocks(op.stream)),
                                  .queries = encoder.at(op.queries),
                                  .scale = op.scale,
                                  .cap = op.cap,
                                  .sinks = encoder.weights.vector(op.sinks),
                                  .chosen = encoder.at<uint32_t>(op.chosen),
                                  .group = to_int(group),
                                  .tile_rows = to_int(tile_rows),
                                  .splits = to_int(splits),
                                  .output = splits == 1 ? encoder.at(op.output) : parts,
                                  .partials = splits == 1 ? nullptr : partials,
                                  .log_totals = encoder.at(op.log_totals),
                                  .distance_bias = encoder.weights.vector(op.distance_bias),
                                  .reach = op.distance_bias ? to_int(op.distance_bias->columns() / 2) : 0};
  const int variant = attention_variant(op, arguments.cache);
  const bool is_general = variant == AttendArguments::general_variant;
  const auto key_runs = static_cast<size_t>(is_general ? arguments.cache.keys.runs : 2 << variant % 3);
  // Neighbouring tiles read the same pages, and share a multiprocessor's cache. Splits do not. The queries of the
  // largest heads leave shared memory for only two.
  const size_t warps = splits > 1 ? 1 : key_runs > AttendArguments::slice_runs ? 2 : AttendArguments::most_warps;
  encoder.launch(arguments,
                 {.x = divide_up(tiles * splits, warps),
                  .y = shape.key_heads,
                  .z = divide_up(shape.value_size, AttendArguments::slice_runs * cache_run),
                  .threads = warps * warp_lanes,
                  .shared_bytes = warps * warp_lanes * key_runs * AttendArguments::run_bytes},
                 variant);
  if (splits == 1) return;
  encoder.launch(MergeArguments{parts, partials, encoder.at(op.output), to_int(splits), to_int(shape.value_size),
                                arguments.log_totals},
                 {.x = tokens * heads, .threads = round_up(shape.value_size, warp_lanes)});
}

}  // namespace puna::cuda
