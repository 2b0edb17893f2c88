#include "program/recorder.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/pages.h"

namespace puna {
namespace {

/// Keeps every product of sizes that a device or the engine forms far below 2^64.
constexpr size_t most_block_floats = size_t{1} << 28;

void require_shape(const Weight& weight, const Shape& shape) {
  if (weight && weight->shape != shape) {
    fail("tensor {} should have the shape {}, but has {}", weight->name, format_shape(shape),
         format_shape(weight->shape));
  }
}

/// The size of a dimension that the op takes from the weight itself.
size_t dimension(std::string_view op, const Weight& weight, size_t rank, size_t axis) {
  if (!weight) fail("{}: a weight is missing", op);
  if (weight->shape.size() != rank) {
    fail("tensor {} should have {} dimensions, but has the shape {}", weight->name, rank, format_shape(weight->shape));
  }
  return weight->shape[axis];
}

void require_size(std::string_view op, const Weight& weight, size_t size) {
  if (!weight) fail("{}: a weight is missing", op);
  if (weight->elements() != size) {
    fail("tensor {} should have {} values, but has the shape {}", weight->name, size, format_shape(weight->shape));
  }
}

void require_value(std::string_view op, const Value& value, Rows rows, size_t width) {
  if (!value) return;
  if (value.rows != rows) fail("{}: its inputs have different kinds of rows", op);
  if (value.width != width) fail("{}: an input should be {} wide, but is {}", op, width, value.width);
}

/// `total / part`, which must be whole and not zero.
size_t divide(std::string_view op, size_t total, size_t part, std::string_view what) {
  if (part == 0 || total == 0 || total % part != 0) fail("{}: {} does not divide into {} of {}", op, total, what, part);
  return total / part;
}

size_t count_heads(std::string_view op, const Value& queries, const Stream& stream) {
  const size_t heads = divide(op, queries.width, stream.shape.key_size, "heads");
  divide(op, heads, stream.shape.key_heads, "key head groups");
  require_value(op, queries, Rows::tokens, queries.width);
  return heads;
}

void require_one_whole_head(std::string_view op, const Stream& stream) {
  if (stream.shape.key_heads != 1 || stream.shape.window != 0) fail("{}: chosen keys need one head and no window", op);
}

void require_no_gate(std::string_view op, Activation activation) {
  if (activation >= first_bounded) fail("{}: a gate with a bound is supported only without biases", op);
}

}  // namespace

Value Recorder::input(const std::string& name, Rows rows, size_t width) {
  if (!program_.inputs.contains(name)) program_.inputs[name] = program_.new_value(rows, width);
  return program_.inputs[name];
}

void Recorder::output(const std::string& name, Value value) {
  program_.outputs[name] = value;
  program_.generates |= name == "logits";
}

Stream Recorder::stream(const StreamShape& shape) {
  const double token_floats =
      static_cast<double>(shape.key_heads) * static_cast<double>(shape.key_size + shape.value_size);
  const double floats = shape.is_paged() ? token_floats * page_tokens : static_cast<double>(shape.fixed_floats);
  if (floats == 0 || floats > most_block_floats) {
    fail("a layer's state should hold 1 to {} values in a block, but holds {}", most_block_floats, floats);
  }
  auto group = std::ranges::find_if(program_.groups, [&](const StreamGroup& other) {
    return other.is_paged() == shape.is_paged() && other.window() == shape.window && other.ratio() == shape.ratio;
  });
  if (group == program_.groups.end()) {
    const size_t blocks = shape.is_paged() ? divide_up(context_, shape.block_tokens()) : 1;
    const Value table = input(fmt::format("blocks.{}", program_.groups.size()), Rows::sequences, blocks);
    group = program_.groups.insert(group, {.blocks = table});
  }
  if (stage_ == Stage::head) group->is_read_again = true;
  const Value own_places = places(shape.ratio == 1 ? "places" : fmt::format("places.{}", shape.ratio));
  return group->streams.emplace_back(Stream{program_.stream_count++, shape, own_places, group->blocks});
}

Stream Recorder::seen_from(Stream stream, const std::string& places_name) {
  stream.places = places(places_name);
  return stream;
}

void Recorder::append(Op op) {
  for (const Weight& weight : operands(op).weights) {
    if (!weight->type->is_supported()) {
      fail("tensor {} has the type {}, which is not supported", weight->name, weight->type->name);
    }
    if (weight->elements() == 0) fail("tensor {} is empty", weight->name);
  }
  program_.ops.push_back(std::move(op));
}

template <typename Kind>
Value Recorder::append(Kind op, Rows rows, size_t width) {
  const Value output = op.output = new_value(rows, width);
  append(Op(std::move(op)));
  return output;
}

template <typename Kind>
const Kind& Recorder::writer_of(const Value& value) const {
  for (const Op& op : std::views::reverse(program_.ops)) {
    if (std::holds_alternative<Kind>(op) && operands(op).writes.front().id == value.id) return std::get<Kind>(op);
  }
  fail("an input should come from the op \"{}\", but does not", Kind::name);
}

Value Recorder::add(Embed op) {
  require_value(op.name, op.ids, op.ids.rows, 1);
  program_.id_counts[op.ids.id] = dimension(op.name, op.table, 2, 0);
  return append(op, op.ids.rows, op.table->columns());
}

Value Recorder::add(Norm op) {
  divide(op.name, op.input.width, op.groups, "a group count");
  require_size(op.name, op.weight, op.input.width);
  if (op.bias) require_size(op.name, op.bias, op.input.width);
  require_value(op.name, op.residual, op.input.rows, op.input.width);
  return append(op, op.input.rows, op.input.width);
}

std::vector<Value> Recorder::add(Linear op) {
  std::vector<Value> outputs;
  for (Projection& projection : op.projections) {
    const size_t width = dimension(op.name, projection.weight, 2, 0);
    require_shape(projection.weight, {width, op.input.width});
    require_shape(projection.bias, {width});
    require_value(op.name, projection.residual, op.input.rows, width);
    require_no_gate(op.name, projection.activation);
    projection.output = outputs.emplace_back(new_value(op.input.rows, width));
  }
  append(std::move(op));
  return outputs;
}

Value Recorder::project(Value input, Projection projection) {
  return add(Linear{.input = input, .projections = {std::move(projection)}}).front();
}

Value Recorder::add(GatedLinear op) {
  const size_t width = dimension(op.name, op.up, 2, 0);
  dimension(op.name, op.gate, 2, 0);
  for (const Weight& weight : {op.gate, op.up}) require_shape(weight, {width, op.input.width});
  return append(op, op.input.rows, width);
}

Value Recorder::add(HeadLinear op) {
  const size_t heads = dimension(op.name, op.weight, 3, 0);
  require_value(op.name, op.input, op.input.rows, heads * op.weight->columns());
  return append(op, op.input.rows, op.weight->rows());
}

Value Recorder::add(RopeAngles op) {
  require_value(op.name, op.positions, Rows::tokens, 1);
  return append(op, Rows::tokens, 2 * op.frequencies.size());
}

Value Recorder::add(Rotate op) {
  require_value(op.name, op.angles, op.input.rows, op.angles.width);
  if (const size_t size = divide(op.name, op.input.width, op.heads, "a head count"); op.angles.width > size)
    fail("{}: {} columns are rotated, but a head has only {}", op.name, op.angles.width, size);
  return append(op, op.input.rows, op.input.width);
}

Value Recorder::add(StoreKeys op) {
  const StreamShape& shape = op.stream.shape;
  count_heads(op.name, op.queries, op.stream);
  require_value(op.name, op.keys, Rows::tokens, shape.key_heads * shape.key_size);
  require_value(op.name, op.values, Rows::tokens, shape.key_heads * shape.value_size);
  for (const Weight& weight : {op.query_norm, op.key_norm}) require_shape(weight, {shape.key_size});
  if (op.angles.width > shape.key_size) {
    fail("{}: {} columns are rotated, but a head has only {}", op.name, op.angles.width, shape.key_size);
  }
  return append(op, Rows::tokens, op.queries.width);
}

Value Recorder::add(ChooseKeys op) {
  require_value(op.name, op.weights, Rows::tokens, count_heads(op.name, op.queries, op.stream));
  require_one_whole_head(op.name, op.stream);
  if (op.count == 0) fail("{}: it should choose at least one", op.name);
  return append(op, Rows::tokens, op.stream.blocks.width);
}

Value Recorder::add(Attention op) {
  if (op.chosen) {
    require_one_whole_head(op.name, op.stream);
    require_value(op.name, op.chosen, Rows::tokens, op.stream.blocks.width);
    op.most_chosen = std::min(writer_of<ChooseKeys>(op.chosen).count, context_);
  }
  const size_t heads = count_heads(op.name, op.queries, op.stream);
  require_shape(op.sinks, {heads});
  if (op.stream.shape.ratio > 1 && !op.sinks) fail("{}: the first tokens see no key, and need a sink", op.name);
  if (op.distance_bias) {
    require_shape(op.distance_bias, {heads, op.distance_bias->columns() | 1});
    if (op.chosen) fail("{}: chosen keys take no bias", op.name);
  }
  return append(op, Rows::tokens, heads * op.stream.shape.value_size);
}

Attention Recorder::add_with_totals(Attention op) {
  op.log_totals = new_value(Rows::tokens, count_heads(op.name, op.queries, op.stream));
  return writer_of<Attention>(add(std::move(op)));
}

Route Recorder::add(Route op) {
  const size_t group_size = divide(op.name, op.logits.width, op.groups, "a group count");
  if (op.count == 0 || op.used_groups > op.groups || op.count > op.used_groups * group_size ||
      (op.groups > 1 && group_size < 2)) {
    fail("{}: cannot choose {} of {} experts from {} of {} groups", op.name, op.count, op.logits.width, op.used_groups,
         op.groups);
  }
  if (op.scores == RouteScores::softmax) {
    if (op.bias) fail("tensor {} needs a router with a sigmoid", op.bias->name);
    if (op.given) fail("{}: a softmax cannot be given its experts", op.name);
  }
  require_value(op.name, op.given, op.logits.rows, op.count);
  require_shape(op.bias, {op.logits.width});
  op.choices = new_value(op.logits.rows, op.count);
  op.shares = new_value(op.logits.rows, op.count);
  append(op);
  return op;
}

Value Recorder::add(Experts op) {
  const size_t experts = writer_of<Route>(op.choices).logits.width;
  const size_t hidden = dimension(op.name, op.up, 3, 1);
  dimension(op.name, op.down, 3, 0);
  for (const Weight& bias : {op.gate_bias, op.up_bias}) require_shape(bias, {experts, hidden});
  require_shape(op.down_bias, {experts, op.input.width});
  for (const Weight& weight : {op.gate, op.up}) require_shape(weight, {experts, hidden, op.input.width});
  require_shape(op.down, {experts, op.input.width, hidden});
  for (const Value& value : {op.choices, op.shares}) require_value(op.name, value, op.input.rows, op.choices.width);
  require_value(op.name, op.residual, op.input.rows, op.input.width);
  return append(op, op.input.rows, op.input.width);
}

Value Recorder::add(CausalConvolution op) {
  const size_t taps = dimension(op.name, op.weight, 2, 1);
  require_value(op.name, op.input, Rows::tokens, op.input.width);
  require_shape(op.weight, {op.input.width, taps});
  require_shape(op.bias, {op.input.width});
  if (taps < 2) fail("tensor {} should have at least 2 taps, but has {}", op.weight->name, taps);
  op.stream = stream({.fixed_floats = (taps - 1) * op.input.width});
  return append(op, Rows::tokens, op.input.width);
}

Value Recorder::add(SelectiveScan op) {
  const size_t heads = op.steps.width;
  divide(op.name, heads, op.groups, "a group count");
  if (op.state_size == 0 || op.state_size > op.input.width / (2 * op.groups)) {
    fail("{}: a state of {} in {} groups does not fit an input {} wide", op.name, op.state_size, op.groups,
         op.input.width);
  }
  const size_t width = op.input.width - 2 * op.groups * op.state_size;
  divide(op.name, width, heads, "a head count");
  for (const Value& value : {op.input, op.steps}) require_value(op.name, value, Rows::tokens, value.width);
  for (const Weight& weight : {op.step_bias, op.skip}) require_size(op.name, weight, heads);
  const bool is_by_cell = op.decay && op.decay->elements() != heads && width == heads && op.groups == 1;
  require_size(op.name, op.decay, is_by_cell ? heads * op.state_size : heads);
  op.stream = stream({.fixed_floats = width * op.state_size});
  return append(op, Rows::tokens, width);
}

Value Recorder::add(DeltaRule op) {
  const size_t heads = op.rates.width;
  divide(op.name, heads, op.key_heads, "a key head count");
  if (op.key_size == 0 || op.key_size > op.input.width / (2 * op.key_heads)) {
    fail("{}: {} keys of {} do not fit an input {} wide", op.name, op.key_heads, op.key_size, op.input.width);
  }
  const size_t width = op.input.width - 2 * op.key_heads * op.key_size;
  divide(op.name, width, heads, "a head count");
  require_value(op.name, op.input, Rows::tokens, op.input.width);
  require_value(op.name, op.rates, Rows::tokens, heads);
  require_value(op.name, op.steps, Rows::tokens, op.steps.width == heads ? heads : heads * op.key_size);
  require_size(op.name, op.step_bias, op.steps.width);
  require_size(op.name, op.decay, heads);
  op.stream = stream({.fixed_floats = width * op.key_size});
  return append(op, Rows::tokens, width);
}

Value Recorder::add(KeyValueScan op) {
  const size_t width = op.queries.width;
  const size_t size = divide(op.name, width, op.heads, "a head count");
  for (const Value& value : {op.queries, op.keys, op.values, op.steps, op.erased, op.rates})
    require_value(op.name, value, Rows::tokens, width);
  op.stream = stream({.fixed_floats = width * size});
  return append(op, Rows::tokens, width);
}

Value Recorder::add(Summarize op) {
  const size_t width = op.values.width;
  require_shape(op.bias, {dimension(op.name, op.bias, 2, 0), width});
  for (const Value& value : {op.values, op.scores}) require_value(op.name, value, Rows::tokens, width);
  // Each column has its mean so far, and the logarithm of that mean's weight.
  op.stream = stream({.fixed_floats = 2 * width});
  return append(op, Rows::tokens, divide(op.name, width, op.overlaps ? 2 : 1, "parts"));
}

Value Recorder::add(Sinkhorn op) {
  require_value(op.name, op.input, op.input.rows, op.side * op.side);
  return append(op, op.input.rows, op.input.width);
}

Value Recorder::add(Blend op) {
  const size_t width =
      divide(op.name, op.input.width, op.runs, "runs") * divide(op.name, op.shares.width, op.runs, "runs");
  require_value(op.name, op.shares, op.input.rows, op.shares.width);
  require_value(op.name, op.residual, op.input.rows, width);
  return append(op, op.input.rows, width);
}

Value Recorder::add(SelectColumns op) {
  const Rows rows = op.parts.at(0).input.rows;
  size_t width = 0;
  for (const auto& [input, first, part_width] : op.parts) {
    require_value(op.name, input, rows, input.width);
    if (const size_t run = divide(op.name, input.width, op.groups, "a group count"); first + part_width > run)
      fail("{}: a run of {} has no {} columns from {}", op.name, run, part_width, first);
    width += op.groups * part_width;
  }
  return append(op, rows, width);
}

Value Recorder::add(SelectRows op) {
  require_value(op.name, op.rows, op.rows.rows, 1);
  require_value(op.name, op.input, Rows::tokens, op.input.width);
  return append(op, op.rows.rows, op.input.width);
}

Value Recorder::add(Activate op) { return append(op, op.input.rows, op.input.width); }

Value Recorder::add(SoftCap op) {
  if (!(op.cap > 0)) fail("{}: the cap should be positive, but is {}", op.name, op.cap);
  return append(op, op.input.rows, op.input.width);
}

Value Recorder::add(Clamp op) {
  if (!(op.least <= op.most)) fail("{}: the bounds should be in order, but are {} and {}", op.name, op.least, op.most);
  return append(op, op.input.rows, op.input.width);
}

Value Recorder::add(Combine op) {
  if (op.constant) {
    require_size(op.name, op.constant, op.left.width);
  } else {
    divide(op.name, op.left.width, op.right.width, "runs");
    require_value(op.name, op.right, op.left.rows, op.right.width);
  }
  return append(op, op.left.rows, op.left.width);
}

Value Recorder::add(Largest op) {
  if (op.count == 0 || op.count > op.input.width) fail("{}: cannot keep {} of {}", op.name, op.count, op.input.width);
  return append(op, op.input.rows, 2 * op.count);
}

}  // namespace puna
