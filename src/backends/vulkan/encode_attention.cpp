#include <algorithm>
#include <bit>

#include "backends/vulkan/encoder.h"

namespace puna::vulkan {
namespace {

/// Fewer than this leave a large GPU idle, so the keys are then split among more.
constexpr size_t wanted_groups = 256;
constexpr size_t most_splits = 32;
constexpr size_t most_queries = 8;

size_t part_bytes(CacheType type, size_t size) {
  const size_t octets = divide_up(size, 8);
  const size_t octet_words = type == CacheType::q4_0 ? 1 : type == CacheType::q8_0 ? 2 : 4;
  return 4 * page_tokens * (octets * octet_words + (type >= CacheType::q8_0 ? divide_up(octets, 8) : 0));
}

/// Those that cache.glsl takes.
Constants cache_constants(const StreamShape& shape) {
  return {to_uint(shape.key_size), to_uint(shape.value_size), to_uint(shape.types.keys), to_uint(shape.types.values)};
}

/// Those of one token that share a key head, or in a prompt those of several tokens, as far as shared memory holds
/// them.
size_t queries_in_group(const Card& card, const StreamShape& shape, size_t wanted) {
  // The shares of a chunk, and less than 2 KiB besides.
  constexpr size_t other_bytes = sizeof(float) * threads * most_queries + 2048;
  const size_t room = card.properties.limits.maxComputeSharedMemorySize - other_bytes;
  return std::min(
      {std::bit_ceil(wanted), most_queries, std::bit_floor(room / (sizeof(float) * round_up(shape.key_size, 8)))});
}

}  // namespace

size_t head_bytes(const StreamShape& shape) {
  return part_bytes(shape.types.keys, shape.key_size) + part_bytes(shape.types.values, shape.value_size);
}

void encode(const RopeAngles& op, Encoder& encoder) {
  encoder.dispatch_elements(
      "angles", AnglesArguments{encoder.read(op.positions), encoder.constants(op.frequencies), encoder.write(op.output),
                                encoder.elements(op.output) / 2, to_uint(op.frequencies.size()), op.lag, op.magnitude});
}

void encode(const Rotate& op, Encoder& encoder) {
  encoder.dispatch_elements("rotate",
                            RotateArguments{encoder.read(op.input), encoder.read(op.angles), encoder.write(op.output),
                                            encoder.elements(op.output), to_uint(op.input.width),
                                            to_uint(op.input.width / op.heads), to_uint(op.angles.width / 2)});
}

void encode(const StoreKeys& op, Encoder& encoder) {
  const StreamShape& shape = op.stream.shape;
  const size_t heads = op.queries.width / shape.key_size;
  const StoreKeysArguments arguments{.stream = op.keys ? encoder.write(op.stream) : StreamBlocks(),
                                     .queries = encoder.read(op.queries),
                                     .keys = encoder.read(op.keys),
                                     .values = encoder.read(op.values),
                                     .query_norm = encoder.vector(op.query_norm),
                                     .key_norm = encoder.vector(op.key_norm),
                                     .angles = encoder.read(op.angles),
                                     .result = encoder.write(op.output),
                                     .heads = to_uint(heads),
                                     .key_heads = to_uint(shape.key_heads),
                                     .pairs = to_uint(op.angles.width / 2),
                                     .are_adjacent = op.pairs == RopePairs::adjacent ? 1U : 0U,
                                     .epsilon = op.epsilon};
  const size_t stored_heads = shape.key_heads * (op.values ? 2 : op.keys ? 1 : 0);
  encoder.dispatch("store_keys", arguments, {heads + stored_heads, encoder.rows(op.queries)}, cache_constants(shape));
}

void encode(const Attention& op, Encoder& encoder) {
  const StreamShape& shape = op.stream.shape;
  const size_t rows = encoder.rows(op.queries);
  const size_t heads = op.queries.width / shape.key_size;
  const size_t group = heads / shape.key_heads;
  if (rows == 0) return;
  const size_t queries = queries_in_group(encoder.card(), shape, rows > encoder.sequences() ? most_queries : group);
  const size_t tiles = divide_up(rows * group, queries);
  const size_t chunks = divide_up(
      std::min(op.stream.blocks.width * page_tokens, shape.window == 0 ? SIZE_MAX : 2 * shape.window), threads);
  const size_t splits = std::clamp<size_t>(wanted_groups / (tiles * shape.key_heads), 1, std::min(chunks, most_splits));
  // A smaller step has more splits, and must find room too.
  const size_t count =
      encoder.is_survey() ? std::max(rows * heads, wanted_groups * most_queries) : splits * rows * heads;
  const Region parts = encoder.take(count * (shape.value_size + 2) * sizeof(float));

  Constants constants = cache_constants(shape);
  constants.push_back(to_uint(queries));
  encoder.dispatch(
      "attend",
      AttendArguments{.stream = encoder.read(op.stream),
                      .queries = encoder.read(op.queries),
                      .chosen = encoder.read(op.chosen),
                      .distance_bias = encoder.vector(op.distance_bias),
                      .parts = encoder.write(parts),
                      .rows = to_uint(rows),
                      .heads = to_uint(heads),
                      .window = to_uint(std::min<size_t>(shape.window == 0 ? SIZE_MAX : shape.window, INT32_MAX)),
                      .chosen_width = to_uint(op.chosen.width),
                      .reach = op.distance_bias ? static_cast<int>(op.distance_bias->columns() / 2) : 0,
                      .scale = op.scale,
                      .cap = op.cap},
      {tiles, shape.key_heads, splits}, constants);
  encoder.dispatch_elements("merge",
                            MergeArguments{encoder.read(parts), encoder.vector(op.sinks), encoder.write(op.output),
                                           encoder.write(op.log_totals), encoder.elements(op.output), to_uint(heads),
                                           to_uint(shape.value_size), to_uint(splits)});
}

}  // namespace puna::vulkan
