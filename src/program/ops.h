#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/tensor.h"
#include "program/batch.h"

// The ops that a model records. Each has one meaning, written out in backends/reference.
// A null Weight or an empty Value stands for an option that is left out.
namespace puna {

/// A device keeps one copy of each distinct pointer, so tied weights must share theirs.
using Weight = std::shared_ptr<const Tensor>;

/// output[row] = table[ids[row]] * scale
struct Embed {
  static constexpr std::string_view name = "embed";
  Value ids;
  Weight table;  // [entries, width]
  float scale = 1;
  Value output;
};

/// output = residual + normalised(input) * weight + bias, with each of `groups` runs of columns normalised alone
struct Norm {
  static constexpr std::string_view name = "norm";
  Value input;
  NormKind kind = NormKind::root_mean_square;
  Weight weight;  // [width]
  Weight bias;    // [width]
  float epsilon = 0;
  size_t groups = 1;
  Value residual;
  Value output;
};

/// output = residual + activation(input * transposed(weight) + bias)
struct Projection {
  Weight weight;  // [output width, input width]
  Weight bias;    // [output width]
  Activation activation = Activation::none;
  Value residual;
  Value output;
};

/// Several projections of one input, which is then quantized only once.
struct Linear {
  static constexpr std::string_view name = "linear";
  Value input;
  std::vector<Projection> projections;
};

/// output = activation(input * transposed(gate)) * (input * transposed(up))
struct GatedLinear {
  static constexpr std::string_view name = "gated linear";
  Value input;
  Weight gate;  // [output width, input width]
  Weight up;    // the same shape
  Activation activation = Activation::silu;
  Value output;
};

/// Each of the equal runs of the input times its own matrix, transposed.
struct HeadLinear {
  static constexpr std::string_view name = "head linear";
  Value input;
  Weight weight;  // [heads, output size, input size]
  Value output;
};

/// For each row, the cosines of (position - lag) * frequencies[i] and then their sines, all times `magnitude`.
/// Layers with the same frequencies share one of these.
struct RopeAngles {
  static constexpr std::string_view name = "rope angles";
  Value positions;
  std::vector<float> frequencies;  // one for each rotated pair
  float magnitude = 1;
  int32_t lag = 0;
  Value output;  // [tokens, 2 * pairs]
};

/// Rotates the last columns of each head, in adjacent pairs.
struct Rotate {
  static constexpr std::string_view name = "rotate";
  Value input;
  Value angles;  // from RopeAngles
  size_t heads = 1;
  Value output;
};

/// Normalises and rotates each head of the queries and keys, and writes keys and values to a paged stream.
/// Columns past the rotated pairs are left as they are. Without keys and values, the stream is another layer's.
struct StoreKeys {
  static constexpr std::string_view name = "store keys";
  Value queries;      // [tokens, heads * key size]
  Value keys;         // [tokens, key heads * key size]
  Value values;       // [tokens, key heads * value size]
  Weight query_norm;  // [key size], root mean square
  Weight key_norm;    // [key size]
  float epsilon = 0;
  Value angles;  // from RopeAngles
  RopePairs pairs = RopePairs::adjacent;
  Stream stream;
  Value output;  // the queries, normalised and rotated
};

/// Marks the `count` keys that a row sees with the highest sum over heads of weight * max(query * key, 0). A tie goes
/// to the earlier key, and NaN is above all. The stream has one key head, and needs no values.
struct ChooseKeys {
  static constexpr std::string_view name = "choose keys";
  Value queries;
  Value weights;  // [tokens, heads]
  size_t count = 0;
  Stream stream;
  Value output;  // [tokens, pages]: a bit for each key, up to the last page that the row sees
};

/// softmax(scale * query * keys) * values for each head, over the keys that a row sees. Consecutive heads share a
/// key head. With a window, a row sees only those that are less than `window` from its own.
struct Attention {
  static constexpr std::string_view name = "attention";
  Value queries;
  float scale = 1;
  float cap = 0;  // if set, a score is cap * tanh(score / cap)
  Weight sinks;   // [heads]: the score of one more key, whose values are zeros
  Stream stream;
  Value chosen;            // from ChooseKeys, if a row attends only to those; the stream then has one key head
  size_t most_chosen = 0;  // which the recorder fills in
  Value output;            // [tokens, heads * value size]
  /// [heads, 2 * reach + 1]: added to a score, by the key's index less the row's, held within the reach to both sides
  Weight distance_bias;
  Value log_totals;  // [tokens, heads]: the logarithm of the softmax's divisor, with which two results can be merged
};

/// The `count` experts of each row whose score plus bias is highest, best first; a tie goes to the lower index. Only
/// those in the best `used_groups` of `groups` equal runs take part. A run is as good as its best expert under a
/// softmax, and as the sum of its two best otherwise.
struct Route {
  static constexpr std::string_view name = "route";
  Value logits;  // [rows, experts]
  size_t count = 0;
  bool normalize = false;  // make the chosen scores sum to 1
  RouteScores scores = RouteScores::softmax;
  Weight bias;  // [experts], not for a softmax
  size_t groups = 1;
  size_t used_groups = 1;
  float scale = 1;  // a share is this times its score
  Value given;      // [rows, count]: the experts to take instead, as floats; any that is none stands for the first
  Value choices;    // integers [rows, count]
  Value shares;     // [rows, count]
};

/// output = residual + the sum, in the order of `choices`, of share * down(activation(gate(input)) * up(input)).
/// Without a gate, the activation is applied to up(input).
struct Experts {
  static constexpr std::string_view name = "experts";
  Value input;
  Value choices;
  Value shares;
  Weight gate;       // [experts, hidden width, width]
  Weight up;         // the same shape
  Weight down;       // [experts, width, hidden width]
  Weight gate_bias;  // [experts, the matrix's rows], as are the next two
  Weight up_bias;
  Weight down_bias;
  Activation activation = Activation::silu;
  Value residual;
  Value output;
  Value hidden;  // [rows, choices * hidden width]: what each chosen `down` multiplies, for importance statistics
  size_t first_expert = 0;  // the matrices are of the experts from this one on; a choice of any other adds nothing
};

/// Each column on its own: output[t] = activation(bias + the sum over k of weight[k] * input[t + k - (taps - 1)]).
/// The stream holds the last taps - 1 rows of each sequence.
struct CausalConvolution {
  static constexpr std::string_view name = "causal convolution";
  Value input;
  Weight weight;  // [width, taps]
  Weight bias;    // [width]
  Activation activation = Activation::none;
  Stream stream;
  Value output;
};

/// Mamba-2's recurrence. For each head, with step = max(softplus(steps + step_bias), least_step), and its group's B and
/// C:
///   state = state * exp(step * decay) + outer(step * x, B);  output = state * C + skip * x
struct SelectiveScan {
  static constexpr std::string_view name = "selective scan";
  Value input;       // x [heads * head size], then B and C [groups * state size] each
  Value steps;       // [tokens, heads]
  Weight step_bias;  // [heads]
  Weight decay;      // negative; one value a head, or in the first Mamba, whose heads are one column, one a cell
  Weight skip;       // [heads]
  size_t groups = 1;
  size_t state_size = 0;
  float least_step = 0;
  Stream stream;
  Value output;  // [tokens, heads * head size]
};

/// The gated delta rule. For each value head, with the query q and key k of its key head brought to length 1:
///   state *= exp(softplus(steps + step_bias) * decay);  state += outer(k, rates * (v - k * state));
///   output = q * state / sqrt(key size)
struct DeltaRule {
  static constexpr std::string_view name = "delta rule";
  Value input;       // q and k [key heads * key size] each, then v [heads * value size]
  Value steps;       // [tokens, heads], or with one for each cell of a column [tokens, heads * key size]
  Value rates;       // [tokens, heads]
  Weight step_bias;  // as wide as the steps
  Weight decay;      // [heads], negative
  size_t key_heads = 0;
  size_t key_size = 0;
  bool is_tiled = false;  // the heads take the key heads in turn; otherwise consecutive heads share one
  Stream stream;
  Value output;  // [tokens, heads * value size]
};

/// RWKV's recurrence. For each head, with e the erased key brought to length 1:
///   state = exp(-steps) * state - outer(rates * e, e * state) + outer(key, value);  output = query * state
/// Without an erased key and rates, the output comes from the state as it was before the token.
struct KeyValueScan {
  static constexpr std::string_view name = "key-value scan";
  Value queries;  // [tokens, heads * head size], as are all the others
  Value keys;
  Value values;
  Value steps;
  Value erased;
  Value rates;
  size_t heads = 0;
  Stream stream;
  Value output;
};

/// Each column on its own: the mean of the values of a group of tokens, weighed by the softmax of scores + bias. A row
/// gets that of its group so far. With overlap, the inputs are twice as wide, and their first halves count for the next
/// group.
struct Summarize {
  static constexpr std::string_view name = "summarize";
  Value values;
  Value scores;
  Weight bias;  // [tokens in a group, the inputs' width]
  bool overlaps = false;
  Stream stream;
  Value output;
};

/// Makes a square of logits nearly doubly stochastic. Its rows get a softmax, plus epsilon. Its columns are then
/// divided by their sums, and in each further round first its rows; every sum gains epsilon.
struct Sinkhorn {
  static constexpr std::string_view name = "sinkhorn";
  Value input;  // [rows, side * side]
  size_t side = 0;
  size_t rounds = 1;
  float epsilon = 0;
  Value output;
};

/// Of runs of columns: output[to] = residual[to] + the sum over `from` of (scale * shares[from][to] + offset) *
/// input[from]
struct Blend {
  static constexpr std::string_view name = "blend";
  Value input;
  size_t runs = 1;  // of the input
  Value shares;     // [rows, runs * the output's runs]
  float scale = 1;
  float offset = 0;
  Value residual;
  Value output;
};

/// Cuts each input into `groups` equal runs. A run of the output is the parts of those runs, one after another.
struct SelectColumns {
  static constexpr std::string_view name = "select columns";
  struct Part {
    Value input;
    size_t first = 0;
    size_t width = 0;
  };
  std::vector<Part> parts;
  size_t groups = 1;
  Value output;
};

/// output[row] = input[rows[row]]
struct SelectRows {
  static constexpr std::string_view name = "select rows";
  Value input;
  Value rows;
  Value output;
};

/// output = scale * activation(input)
struct Activate {
  static constexpr std::string_view name = "activate";
  Value input;
  Activation activation = Activation::none;
  float scale = 1;
  Value output;
};

/// output = cap * tanh(input / cap)
struct SoftCap {
  static constexpr std::string_view name = "soft cap";
  Value input;
  float cap = 0;
  Value output;
};

/// The input, held between two bounds.
struct Clamp {
  static constexpr std::string_view name = "clamp";
  Value input;
  float least = 0;
  float most = 0;
  Value output;
};

/// The sum, product or difference of left and right. A column of a narrower `right` serves a run of those of `left`.
struct Combine {
  static constexpr std::string_view name = "combine";
  Value left;
  Value right;
  Arithmetic arithmetic = Arithmetic::add;
  Weight constant;  // [width], in place of `right`
  Value output;
};

/// The `count` largest values of each row, in the order of their columns. NaN is above all others, and a tie goes to
/// the lower column.
struct Largest {
  static constexpr std::string_view name = "largest";
  Value input;
  size_t count = 0;
  Value output;  // [rows, 2 * count]: the columns as integers, then the values
};

/// Where the shares of a split model meet. No device computes it; see Peers. A member that gives nothing has no input,
/// and one that gets nothing has an output without columns.
struct Exchange {
  static constexpr std::string_view name = "exchange";
  enum class Kind : uint8_t {
    sum,        // of the inputs of all members, for all of them
    gather,     // the same inputs side by side
    collect,    // likewise, but only for the first member
    hand_over,  // one member's input, for one other
  };
  Kind kind = Kind::sum;
  Value input;
  size_t peer = 0;             // the other member of a hand-over
  std::vector<size_t> widths;  // of the inputs that go side by side, by member
  Value output;
};

using Op =
    std::variant<Embed, Norm, Linear, GatedLinear, HeadLinear, RopeAngles, Rotate, StoreKeys, ChooseKeys, Attention,
                 Route, Experts, CausalConvolution, SelectiveScan, DeltaRule, KeyValueScan, Summarize, Sinkhorn, Blend,
                 SelectColumns, SelectRows, Activate, SoftCap, Clamp, Combine, Largest, Exchange>;

/// For a device, which is never given an Exchange.
template <typename Visitor>
void visit_computed(const Visitor& visitor, const Op& op) {
  std::visit(
      [&]<typename Kind>(const Kind& kind) {
        if constexpr (!std::is_same_v<Kind, Exchange>) visitor(kind);
      },
      op);
}

/// What an op touches, without the options that are left out. This is all that the passes know about it.
struct Operands {
  std::vector<Value> reads;
  std::vector<Value> writes;
  std::vector<Weight> weights;
  std::vector<Stream> streams;
};

Operands operands(const Op& op);
/// The matrices among its weights that it multiplies rows by.
std::vector<Weight> multiplied_weights(const Op& op);
/// Those, and the table of an Embed, to be replaced by others of their shapes.
std::vector<Weight*> matrices_of(Op& op);
std::string_view op_name(const Op& op);
inline bool is_exchange(const Op& op) { return std::holds_alternative<Exchange>(op); }
inline Stage stage_of(const Op& op) { return operands(op).writes.front().stage; }

}  // namespace puna
