#pragma once

#include <cstddef>
#include <cstdint>

#include "program/op_kinds.h"
#include "quant/layouts.h"

// What the host and the kernels agree on. Each kernel takes one of these structs, which names it. All pointers are the
// device's, and a null one stands for an option that is left out.
namespace puna::cuda {

inline constexpr int warp_lanes = 32;
/// The shared memory through which the warps of a block each pass a word.
inline constexpr int gather_bytes = 4 * warp_lanes;
inline constexpr int panel_rows = 32;
/// A thread decodes a slice of four rows at a time, and a warp a chunk of a whole panel.
inline constexpr int slice_columns = 32;
inline constexpr int chunk_columns = 4 * slice_columns;
/// A chunk of one row of input as halves, and how far apart those are in shared memory, where no two then share a bank.
inline constexpr int chunk_bytes = 2 * chunk_columns;
inline constexpr int chunk_stride = chunk_bytes + 64;

/// The kernels that read weights exist once for each format, with its number after their name.
inline constexpr int f32_format = 0;
inline constexpr int f16_format = 1;
inline constexpr int bf16_format = 2;
inline constexpr int first_integer_format = 3;
inline constexpr int format_count = first_integer_format + static_cast<int>(layouts::count);

/// Panels (backends/panels/layout.h). Those of floats are padded with zeros to whole slices.
struct Matrix {
  const std::byte* panels;
  size_t panel_bytes;
  const uint32_t* codebook;
  const float* multipliers;  // by expert
  int rows;                  // of one expert
  int panel_count;           // the same
  int columns;
  int format;
  /// If so, `panels` is a table with the address of each expert's slot, in which the matrix starts at the offset.
  bool is_slotted;
  uint32_t slot_offset;
};

/// The expert of each row of a product. The matrices hold `experts` of them, from `first` on.
struct Chosen {
  const int32_t* choices;
  int first;
  int experts;
};

/// output = residual + activation(sum + bias), or with a gate, activation(gate + gate_bias) * (sum + bias)
struct Ending {
  const float* bias;  // with a row for each expert
  const float* residual;
  float* output;
  Activation activation;
  const float* gate_bias;
};

struct Target {
  Matrix matrix;
  Ending ending;
};

/// A few rows times matrices of one format. Block x takes a panel, counted through the targets.
struct MatvecArguments {
  static constexpr const char* kernel = "matvec";
  static constexpr int most_rows = 8;
  static constexpr int most_targets = 3;
  static constexpr int most_warps = 16;
  const float* input;
  int rows;
  Target targets[most_targets];
  Matrix gate;  // of the only target
  /// With these, block y takes one choice: that row of the output, from row y / choices_per_input of the input.
  Chosen chosen;
  int choices_per_input;
};

/// Writes row x as halves in the order that products read them, scaled into their range by a power of two.
struct NarrowArguments {
  static constexpr const char* kernel = "narrow";
  const float* input;
  int columns;
  std::byte* halves;  // [rows][chunks][chunk bytes]
  float* scales;      // [rows]
};

/// Choices of one expert: a range of GroupArguments::order.
struct ExpertTile {
  int32_t expert;
  int32_t first;
  int32_t count;
};

/// Many rows times a matrix. Block x takes a tile of rows, y some panels, and z a share of the columns.
struct MatmulArguments {
  static constexpr const char* kernel = "matmul";
  static constexpr int tile_rows = 64;
  static constexpr int warps = 4;
  static constexpr int warp_panels = 2;
  static constexpr int stage_bytes = tile_rows * chunk_stride;
  /// Two stages, and the number of each row's input.
  static constexpr int shared_bytes = 2 * stage_bytes + 4 * tile_rows;
  Matrix matrix;
  const std::byte* halves;
  const float* scales;
  int rows;
  int split_chunks;
  float* sums;  // [splits][rows][the matrix's rows]
  const ExpertTile* tiles;
  const int32_t* order;
  int choices_per_input;
};

/// Adds the splits of a product in order, and ends it.
struct FinishArguments {
  static constexpr const char* kernel = "finish";
  const float* sums;
  const float* gates;
  int splits;
  int width;
  size_t count;
  Ending ending;
  Chosen chosen;
};

/// Counts from 0 to below `period`, again and again.
struct CycleArguments {
  static constexpr const char* kernel = "cycle";
  int32_t* output;
  size_t count;
  int period;
};

/// Sorts the choices of held experts by expert, in one block. Tiles past the last get no rows.
struct GroupArguments {
  static constexpr const char* kernel = "group";
  static constexpr int most_experts = 4096;
  Chosen chosen;
  int choice_count;
  int tile_count;
  int32_t* order;
  ExpertTile* tiles;
  int32_t* counts;  // [experts]
};

/// Sums what a row's experts gave.
struct MixArguments {
  static constexpr const char* kernel = "mix";
  const float* products;  // [rows][choices][width]
  Chosen chosen;
  const float* shares;
  const float* residual;
  float* output;
  int choices;
  int width;
  size_t count;
};

/// Copies the CPU's panels, which may have fewer rows, from host memory into the device's. Block x takes a panel.
struct FetchArguments {
  static constexpr const char* kernel = "fetch";
  const std::byte* source;
  int source_rows;    // of a panel
  int source_panels;  // of an expert
  int row_bytes;      // in the source
  int head_bytes;     // these four are PanelFormat::Lines
  int block_bytes;
  int head_element_bytes;
  int element_bytes;
  std::byte* target;
  size_t panel_bytes;
  int panel_count;        // of an expert
  const int32_t* counts;  // an expert that no row chose is left out
};

struct EmbedArguments {
  static constexpr const char* kernel = "embed";
  Matrix table;
  const int32_t* ids;
  float scale;
  float* output;
};

/// Block x takes a row, and y a group.
struct NormArguments {
  static constexpr const char* kernel = "normalize";
  const float* input;
  const float* weight;
  const float* bias;
  const float* residual;
  float* output;
  int width;
  int group_size;
  NormKind kind;
  float epsilon;
};

struct AnglesArguments {
  static constexpr const char* kernel = "angles";
  const int32_t* positions;
  const float* frequencies;
  float* output;
  int pairs;
  float magnitude;
  int lag;
};

struct RotateArguments {
  static constexpr const char* kernel = "rotate";
  const float* input;
  const float* angles;
  float* output;
  size_t count;
  size_t width;
  int head_size;
  int pairs;
};

/// A warp takes a row, with a lane for each cell.
struct SinkhornArguments {
  static constexpr const char* kernel = "sinkhorn";
  const float* input;
  float* output;
  int side;
  int rounds;
  float epsilon;
};

struct BlendArguments {
  static constexpr const char* kernel = "blend";
  const float* input;
  const float* shares;
  const float* residual;
  float* output;
  size_t count;
  size_t size;  // of a run
  size_t sources;
  size_t targets;
  float scale;
  float offset;
};

struct RouteArguments {
  static constexpr const char* kernel = "route";
  const float* logits;
  int32_t* choices;
  float* shares;
  int experts;
  int count;
  bool normalizes;
  RouteScores scores;
  const float* bias;
  int groups;  // at most one for each lane
  int used_groups;
  float scale;
  const float* given;
};

struct SelectArguments {
  static constexpr const char* kernel = "select_rows";
  const float* input;
  const int32_t* rows;
  float* output;
  int width;
};

/// Copies `count` floats, in runs of `width` that lie apart.
struct CopyRunsArguments {
  static constexpr const char* kernel = "copy_runs";
  const float* input;
  float* output;
  size_t input_stride;
  size_t output_stride;
  size_t width;
  size_t count;
};

/// output = outer * activation(inner * left), which is then combined with any `right`
struct MapArguments {
  static constexpr const char* kernel = "map_elements";
  const float* left;
  const float* right;
  float* output;
  size_t count;
  Activation activation;
  Arithmetic arithmetic;
  float inner = 1;
  float outer = 1;
  size_t right_span = 1;          // the elements that share one of `right`
  size_t right_count = SIZE_MAX;  // after which it starts again
};

struct ClampArguments {
  static constexpr const char* kernel = "clamp_elements";
  const float* input;
  float* output;
  size_t count;
  float least;
  float most;
};

/// As puna::Place.
struct TokenPlace {
  int32_t sequence;
  int32_t index;
  int32_t key_begin;
  int32_t key_end;
};

struct StreamBlocks {
  const TokenPlace* places;
  const int32_t* tables;
  int table_width;
  int tokens;
  std::byte* first;
  size_t stride;
};

/// The keys or the values of a head in a page, padded with zeros to whole runs of 32 columns. A line has 8 elements for
/// each lane, just those that the lane gives a tensor core (cache.h).
struct CachePart {
  CacheType type;
  int size;
  int runs;
  int offset;
  int scales_offset;  // of halves, for the types that have scales
};

struct PagedCache {
  StreamBlocks blocks;
  CachePart keys;
  CachePart values;
  int head_bytes;
  int key_heads;
  int window;  // the largest int for none
};

/// Block x takes a token, and y a head of the queries, then of the keys, then of the values.
struct StoreArguments {
  static constexpr const char* kernel = "store_keys";
  PagedCache cache;
  const float* queries;
  const float* keys;
  const float* values;
  const float* query_norm;
  const float* key_norm;
  const float* angles;
  float* output;
  int heads;
  int pairs;
  RopePairs pairing;
  float epsilon;
};

/// A softmax over some of the keys, which is merged with those over the others.
struct PartialSoftmax {
  float highest;  // in powers of two
  float total;
};

/// A warp takes a tile of the queries that share key head y, and every `splits`th page. The kernel's variants are for
/// heads of up to 2, 4 and 8 runs, and then the same for a cache that is not all halves. The last variant takes a cap,
/// a bias, chosen keys and larger heads too: block z then has a slice of the values.
struct AttendArguments {
  static constexpr const char* kernel = "attend";
  static constexpr int most_tile_rows = 16;
  static constexpr int most_splits = warp_lanes;
  static constexpr int slice_runs = 8;
  static constexpr int most_runs = 20;
  static constexpr int general_variant = 6;
  static constexpr int most_warps = 4;
  /// Shared memory, for each thread and each run of the variant.
  static constexpr int run_bytes = 32;
  PagedCache cache;
  const float* queries;
  float scale;
  float cap;
  const float* sinks;
  const uint32_t* chosen;  // [tokens][pages]
  int group;               // heads to a key head
  int tile_rows;
  int splits;
  float* output;             // [tokens][heads][splits][value size]
  PartialSoftmax* partials;  // [tokens][heads][splits], if there are several
  float* log_totals;
  const float* distance_bias;
  int reach;
};

/// A warp takes every so many pages of token `first_token` + y.
struct MeritArguments {
  static constexpr const char* kernel = "rank_keys";
  PagedCache cache;
  const float* queries;
  const float* weights;
  int heads;
  int count;
  int first_token;
  int page_step;
  uint32_t* ranks;  // [y][keys]
};

/// Block x marks the best keys of token `first_token` + x.
struct ChooseArguments {
  static constexpr const char* kernel = "choose_keys";
  StreamBlocks blocks;
  const uint32_t* ranks;
  int count;
  int first_token;
  uint32_t* output;
};

/// Block x takes a head of a token.
struct MergeArguments {
  static constexpr const char* kernel = "merge";
  const float* parts;
  const PartialSoftmax* partials;
  float* output;
  int splits;
  int size;
  float* log_totals;
};

/// A thread takes a column of sequence y.
struct ConvolveArguments {
  static constexpr const char* kernel = "convolve";
  StreamBlocks blocks;
  const float* input;
  const float* weight;
  const float* bias;
  float* output;
  int width;
  int taps;
  Activation activation;
};

/// The cells of a column that a warp keeps in its registers.
inline constexpr int most_state_size = 256;

/// A warp takes a column of sequence y.
struct ScanArguments {
  static constexpr const char* kernel = "scan";
  StreamBlocks blocks;
  const float* input;
  const float* steps;
  const float* step_bias;
  const float* decay;
  const float* skip;
  float* output;
  int width;
  int heads;
  int groups;
  int state_size;
  bool is_by_cell;
  float least_step;
};

/// A warp takes a column of sequence y.
struct DeltaArguments {
  static constexpr const char* kernel = "delta";
  StreamBlocks blocks;
  const float* input;
  const float* steps;
  const float* rates;
  const float* step_bias;
  const float* decay;
  float* output;
  int width;
  int heads;
  int key_heads;
  int key_size;
  bool is_tiled;
  bool is_by_cell;
};

/// A warp takes a column of sequence y.
struct KeyValueScanArguments {
  static constexpr const char* kernel = "scan_keys";
  StreamBlocks blocks;
  const float* queries;
  const float* keys;
  const float* values;
  const float* steps;
  const float* erased;
  const float* rates;
  float* output;
  int width;
  int size;
};

/// A thread takes a column of sequence y.
struct SummarizeArguments {
  static constexpr const char* kernel = "summarize";
  StreamBlocks blocks;
  const float* values;
  const float* scores;
  const float* bias;
  float* output;
  int width;  // of the output
  int group_tokens;
  bool overlaps;
};

/// Block x finds the `count` largest of row x, in the order of their columns. Of equal ones it takes the first.
struct LargestArguments {
  static constexpr const char* kernel = "largest";
  static constexpr int threads = 1024;
  /// A count for each value of a byte, two for each warp, and what the search has found.
  static constexpr int shared_bytes = 4 * (256 + 2 * threads / warp_lanes + 2);
  const float* input;
  int width;
  int count;
  int32_t* output;  // [rows][count columns, then their values]
};

}  // namespace puna::cuda
