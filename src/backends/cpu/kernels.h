#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/panels/layout.h"
#include "program/op_kinds.h"

// All that is compiled once for each instruction set, as a table of plain functions. A result never depends on
// which other rows share a call.
namespace puna::cpu {

inline constexpr size_t most_panel_rows = 32;
inline constexpr size_t most_tile_rows = 8;
/// How far a kernel that is waiting on memory fetches ahead of itself.
inline constexpr size_t prefetch_distance = 4096;

/// 32 inputs, each scale * code.
struct InputBlock {
  int8_t codes[32];
  float scale;
  int16_t negated_sums[2];  // of each 16 codes
  float negated_total;      // of the inputs
};

/// 256 inputs, for super-block weights.
struct InputSuperBlock {
  int8_t codes[256];
  int16_t sums_of_16[16];
  int16_t sums_of_32[8];
  float scale;
};

/// 256 inputs, for weights of six bits and sums of 16. Each 16 codes go to two sums, a pair to each in turn.
struct CentredInputBlock {
  static constexpr int zero = 32;

  int8_t codes[256];
  int16_t initial_sums[16][2];  // -zero times the codes that will go to each
  float scale;
};

/// The form in which a matrix kernel reads a row of its input.
struct InputFormat {
  size_t (*bytes)(size_t columns);
  void (*prepare)(const float* values, size_t columns, std::byte* prepared);
};

/// One panel of weights times a few rows of input.
struct Tile {
  const std::byte* panel;
  size_t columns;
  const std::byte* const* inputs;  // [rows]
  size_t rows;
  float* sums;  // [rows][panel rows]
  /// Memory to fetch meanwhile: a panel's bytes, divided by `sharers`.
  const std::byte* ahead;
  size_t sharers;
  size_t window;  // one row may instead fetch past its panel in windows of this size, a power of 2 from 256 on
  const uint32_t* codebook;
};

/// A way to the same bits that is quicker for many rows: `widen` rewrites a panel once, for all its tiles.
struct Widening {
  size_t least_rows = SIZE_MAX;
  size_t block_bytes = 0;  // of a widened panel, for each row
  void (*widen)(const std::byte* panel, size_t columns, const uint32_t* codebook, std::byte* widened) = nullptr;
  void (*multiply)(const Tile& tile) = nullptr;
};

struct MatrixKernel {
  const InputFormat* input;
  size_t tile_rows;                    // the most in a tile
  void (*multiply)(const Tile& tile);  // for fewer rows than widening needs
  Widening widening;
};

/// output = residual + activation(sums + bias), or with gates, activation(gates + gate_bias) * (sums + bias).
/// Sums and gates are first scaled by their multipliers.
struct Finish {
  const float* sums;   // [rows][panel rows]
  const float* gates;  // the same, or null
  float multiplier;
  float gate_multiplier;
  const float* bias;       // or null
  const float* gate_bias;  // or null
  Activation activation;
  const float* residual;  // laid out as the output, or null
  float* output;
  size_t stride;
  size_t rows;
  size_t columns;
};

struct Normalization {
  NormKind kind;
  float epsilon;
  const float* weight;
  const float* bias;      // or null
  const float* residual;  // or null
};

/// Attention sums over spans of this many keys, aligned to absolute positions, and merges them in order.
inline constexpr size_t span_tokens = 256;

/// The keys or the values of a head in a page. Offsets are in bytes from the start of the head.
struct HeadPart {
  CacheType type;
  size_t bits;
  size_t stored_size;  // the columns, with their padding
  size_t offset;
  size_t scales_offset;  // of halves, [runs of columns][tokens], for the types that have scales
};

/// In a page, a head has its keys as panels [tokens / panel rows][stored size][panel rows], and then its values as
/// panels [stored size / panel rows][tokens][panel rows]. Both products are then the float matrix kernel's.
/// With 4 bits, two consecutive lines of a panel share their bytes.
struct HeadLayout {
  size_t key_size;
  size_t value_size;
  size_t padded_value_size;  // to whole panels
  HeadPart keys;
  HeadPart values;
  size_t bytes;
};

/// Attention over some of the keys, not yet divided by its total.
struct PartialAttention {
  float highest;
  float total;
  float* values;  // [padded value size]
};

struct SpanQuery {
  const float* query;
  size_t begin;  // the keys that it sees, counted from the start of the span; never none
  size_t end;
  PartialAttention* result;
  const float* distance_bias;  // or null; it points to the middle of the head's
  ptrdiff_t first_distance;    // of the span's first key from the query
};

struct Span {
  HeadLayout layout;
  float scale;
  float cap;        // or 0
  ptrdiff_t reach;  // of a distance bias
  /// The head in each page that a query sees, and last in any page that is likely to be read next.
  const std::byte* pages[span_tokens / page_tokens + 1];
};

/// One token of one head of a SelectiveScan. The state is [state size][head size].
struct ScanStep {
  const float* x;
  const float* b;
  const float* c;
  float step;
  float decay;
  float skip;
  size_t head_size;
  size_t state_size;
};

/// What a token of a DeltaRule gives one head, beside its vectors.
struct DeltaFactors {
  float kept;
  float rate;
  float query_scale;
  float key_scale;
};

/// The tokens of one sequence, for one head of a DeltaRule. The state is in strips [key size][panel rows], of which the
/// last may be narrower.
struct DeltaRun {
  const float* queries;
  const float* keys;
  const float* values;
  size_t stride;  // of those three
  const DeltaFactors* factors;
  const float* kept_cells;  // [tokens][2][key size] in place of `kept`: the share of each cell, and that times the key
  size_t tokens;
  size_t key_size;
  size_t value_size;
  float* state;
  float* output;
  size_t output_stride;
};

/// The tokens of one sequence, for some columns of a SelectiveScan whose cells each have their own decay.
struct CellScan {
  const float* x;
  const float* b;  // followed by c
  size_t stride;   // of those two
  const float* steps;
  const float* step_bias;
  const float* decay;  // laid out as the state: [state size][width]
  const float* skip;
  float least_step;
  size_t tokens;
  size_t columns;
  size_t width;  // of the steps, the state and the output
  size_t state_size;
  float* state;
  float* output;
};

/// One token of one head of a KeyValueScan. The state is [keys][values].
struct KeyValueStep {
  const float* query;
  const float* key;
  const float* value;
  const float* kept;     // the share of each cell
  const float* erased;   // of length 1, or null
  const float* removed;  // that times the rates
  size_t size;
};

struct RecurrentKernels {
  void (*scan)(const ScanStep& step, float* state, float* output);
  void (*scan_cells)(const CellScan& scan);
  void (*delta)(const DeltaRun& run);
  void (*scan_keys)(const KeyValueStep& step, float* state, float* output);
  /// Takes a token into the means of a Summarize.
  void (*summarize)(const float* values, const float* scores, const float* bias, size_t count, float* means,
                    float* log_weights);
  /// One token's part of DeltaRun::kept_cells.
  void (*keep_cells)(const float* steps, const float* step_bias, float decay, const float* key, size_t size,
                     float* kept);
};

struct RowKernels {
  void (*finish)(const Finish& work);
  void (*normalize)(const Normalization& how, const float* input, float* output, size_t count);
  /// `angles` is as RopeAngles gives it.
  void (*rotate)(RopePairs kind, const float* angles, size_t pairs, float* head);
  void (*activate)(Activation activation, float scale, const float* input, float* output, size_t count);
  void (*soft_cap)(float cap, const float* input, float* output, size_t count);
  void (*combine)(Arithmetic arithmetic, const float* left, const float* right, float* output, size_t count);
  void (*combine_with_one)(Arithmetic arithmetic, const float* left, float right, float* output, size_t count);
  void (*add_products)(const float* left, const float* right, float* sums, size_t count);
  void (*add_scaled)(const float* values, float scale, float* sums, size_t count);
  float (*sum_squares)(const float* values, size_t count);
};

struct AttentionKernels {
  size_t tile_rows;  // the most queries that `attend` takes
  void (*store)(const HeadLayout& layout, const float* key, const float* value, std::byte* head, size_t token);
  void (*copy)(const HeadLayout& layout, const std::byte* from_head, size_t from_token, std::byte* head, size_t token);
  /// For the first `keys` of a span, rounded up to whole panels: merits += weight * max(query * key, 0), query by
  /// query.
  void (*add_merits)(const Span& span, size_t keys, const float* queries, const float* weights, size_t count,
                     float* merits);
  void (*attend)(const Span& span, const SpanQuery* queries, size_t count);
  void (*merge)(const PartialAttention& next, PartialAttention& merged, size_t count);
};

struct Kernels {
  size_t panel_rows;
  MatrixKernel f32;
  MatrixKernel f16;
  MatrixKernel bf16;
  MatrixKernel integers[layouts::count];
  RowKernels rows;
  RecurrentKernels recurrent;
  AttentionKernels attention;
  /// The sum of the words in a multiple of 256 bytes, read as fast as memory allows.
  uint32_t (*read_memory)(const std::byte* bytes, size_t size);
};

}  // namespace puna::cpu
