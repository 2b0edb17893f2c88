// What each shader is given. This file is both C++ and GLSL, which lay these structs out alike. With the grid, one may
// have 128 bytes. An Address of 0 stands for an option that is left out.

/// In every workgroup: the most that any device must allow.
const uint threads = 128;
/// A line of 16 bytes holds a word for each of four rows, and a panel has four lines to a word.
const uint panel_rows = 16;
/// Inputs are rounded to bytes in slices. A slice is stored as its codes, its scale and the sums of its two halves.
const uint slice_columns = 32;
const uint slice_bytes = 48;
/// Of a matrix's rows, and of the items that they multiply.
const uint tile_side = 64;
const uint most_experts = 1024;
const uint most_head_size = 1024;
const uint unslotted = 0xffffffff;

/// The workgroups that are wanted, which may be more than the device allows along one side.
struct Grid {
  uint x;
  uint y;
  uint z;
  uint count;
};

struct Matrix {
  Address panels;
  Address codebook;
  Address multipliers;
  uint panel_bytes;
  uint rows;  // of one expert
  uint columns;
  uint experts;
  uint first_expert;  // as choices count them
  /// Unless it is `unslotted`, `panels` is a table with the address of each expert's slot, where the matrix starts
  /// here.
  uint slot_offset;
};

struct StreamBlocks {
  Address first;
  Address places;
  Address tables;
  uint stride;
  uint table_width;
};

struct EmbedArguments {
  Matrix table;
  Address ids;
  Address result;
  float scale;
};

struct NormArguments {
  Address source;
  Address weight;
  Address bias;
  Address residual;
  Address result;
  uint size;
  uint is_centred;
  float epsilon;
};

struct QuantizeArguments {
  Address source;
  Address slices;
  uint count;
};

struct HalvesArguments {
  Address source;
  Address halves;  // in rows of whole slices
  Address scales;
  uint columns;
};

/// An item is a row of the result. It multiplies the source's row `item / items_per_row` by its expert, which is its
/// choice, or without choices the experts in turn. An item whose expert the matrix lacks is left as it was.
struct ProductArguments {
  Matrix matrix;
  Address source;
  Address scales;  // of a source of halves
  Address bias;
  Address gates;  // with these, the activation is theirs, and the product is what they gate
  Address residual;
  Address result;
  Address choices;  // or, for tiles, the groups
  uint items;
  uint items_per_row;
};

/// The groups are a tile's expert, first place and number of items for each of `tiles`, and then the items.
struct GroupArguments {
  Address choices;
  Address groups;
  uint items;
  uint first_expert;
  uint experts;
  uint tiles;
};

struct SumExpertsArguments {
  Address parts;
  Address chosen;
  Address shares;
  Address residual;
  Address result;
  uint count;
  uint width;
  uint choices;
  uint first_expert;
  uint experts;
};

struct RouteArguments {
  Address logits;
  Address bias;
  Address forced;
  Address choices;
  Address shares;
  uint experts;
  uint count;
  uint groups;
  uint used_groups;
  uint scores;
  uint normalizes;
  float scale;
};

struct AnglesArguments {
  Address positions;
  Address frequencies;
  Address result;
  uint count;
  uint pairs;
  int lag;
  float magnitude;
};

struct RotateArguments {
  Address source;
  Address angles;
  Address result;
  uint count;
  uint width;
  uint size;
  uint pairs;
};

struct StoreKeysArguments {
  StreamBlocks stream;
  Address queries;
  Address keys;
  Address values;
  Address query_norm;
  Address key_norm;
  Address angles;
  Address result;
  uint heads;
  uint key_heads;
  uint pairs;
  uint are_adjacent;
  float epsilon;
};

/// A part is a head's sum of values over some keys, then its highest score and its sum of shares.
struct AttendArguments {
  StreamBlocks stream;
  Address queries;
  Address chosen;
  Address distance_bias;
  Address parts;  // [splits, rows, heads]
  uint rows;
  uint heads;
  uint window;
  uint chosen_width;
  int reach;
  float scale;
  float cap;
};

struct MergeArguments {
  Address parts;
  Address sinks;
  Address result;
  Address log_totals;
  uint count;
  uint heads;
  uint size;
  uint splits;
};

struct ConvolveArguments {
  StreamBlocks stream;
  Address source;
  Address weight;
  Address bias;
  Address result;
  uint rows;
  uint width;
};

struct ScanArguments {
  StreamBlocks stream;
  Address source;
  Address steps;
  Address step_bias;
  Address decay;
  Address skip;
  Address result;
  uint rows;
  uint width;
  uint heads;
  uint groups;
  float least_step;
};

struct DeltaArguments {
  StreamBlocks stream;
  Address source;
  Address steps;
  Address rates;
  Address step_bias;
  Address decay;
  Address result;
  uint rows;
  uint width;
  uint heads;
  uint key_heads;
  uint is_tiled;
};

/// Runs of `width` columns. With `rows`, those say which runs of the source to take.
struct CopyArguments {
  Address source;
  Address rows;
  Address result;
  uint count;
  uint width;
  uint source_stride;
  uint result_stride;
};

/// result = clamp(after * activation(before * source), least, most)
struct MapArguments {
  Address source;
  Address result;
  uint count;
  float before;
  float after;
  float least;
  float most;
};

/// The right side of an element is at `index / run % period`.
struct CombineArguments {
  Address left;
  Address right;
  Address result;
  uint count;
  uint run;
  uint period;
  uint arithmetic;
};

struct BlendArguments {
  Address source;
  Address shares;
  Address residual;
  Address result;
  uint count;
  uint size;
  uint source_runs;
  uint result_runs;
  float scale;
  float offset;
};
