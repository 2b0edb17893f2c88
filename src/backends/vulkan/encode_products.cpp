#include <algorithm>
#include <bit>
#include <iterator>
#include <optional>

#include "backends/vulkan/encoder.h"

namespace puna::vulkan {
namespace {

/// For each expert. With more, tiles are faster than reading the weights again.
constexpr uint most_untiled_items = 8;
constexpr uint most_batch = 4;

/// Which expert each item multiplies by, and how the items are dealt to workgroups.
class Items {
 public:
  Items(Encoder& encoder, uint own_count, uint own_experts = 1, std::optional<Region> own_choices = {},
        uint own_first_expert = 0)
      : count(own_count),
        experts(own_experts),
        first_expert(own_first_expert),
        differ(own_choices || experts > 1),
        is_tiled(count > most_untiled_items * experts),
        tiles(to_uint(divide_up(count, tile_side)) + experts - 1),
        choices(own_choices.value_or(Region())) {
    if (!is_tiled || !differ) return;
    const Address ungrouped = encoder.read(choices);
    choices = encoder.take(sizeof(uint) * (3 * tiles + count));
    encoder.dispatch("group", GroupArguments{ungrouped, encoder.write(choices), count, first_expert, experts, tiles},
                     {1});
  }

  uint count;
  uint experts;
  uint first_expert;
  bool differ;  // in their experts, or in having one
  bool is_tiled;
  uint tiles;
  Region choices;
};

/// The rows that matrices multiply, in the forms that those need. Each is made once.
class Source {
 public:
  Source(Encoder& encoder, Region own_floats, uint rows, size_t columns)
      : floats(own_floats), encoder_(encoder), rows_(rows), columns_(to_uint(columns)) {}

  Region slices() {
    if (slices_) return *slices_;
    const uint count = rows_ * (columns_ / slice_columns);
    slices_ = encoder_.take(size_t{count} * slice_bytes);
    encoder_.dispatch("quantize", QuantizeArguments{encoder_.read(floats), encoder_.write(*slices_), count},
                      {divide_up(size_t{4} * count, threads)});
    return *slices_;
  }

  /// With their scales. They take more room than the slices of a smaller step.
  std::pair<Region, Region> halves() {
    if (halves_) return *halves_;
    const Region values = encoder_.take(rows_ * round_up(columns_, slice_columns) * sizeof(Half));
    halves_ = {values, encoder_.take(rows_ * sizeof(float))};
    encoder_.dispatch(
        "halves",
        HalvesArguments{encoder_.read(floats), encoder_.write(values), encoder_.write(halves_->second), columns_},
        {rows_});
    return *halves_;
  }

  Region floats;

 private:
  Encoder& encoder_;
  uint rows_;
  uint columns_;
  std::optional<Region> slices_;
  std::optional<std::pair<Region, Region>> halves_;
};

struct Product {
  Weight weight;
  Weight bias;
  Activation activation = Activation::none;
  Region gates;
  Region residual;
  Region result;
  uint items_per_row = 1;
};

/// Each subgroup gets as square a part of the tile as it can, which shares the most loads.
Constants unit_constants(const MatrixUnit& unit, uint subgroup_size) {
  uint down = tile_side / unit.items;
  uint across = tile_side / unit.rows;
  for (uint subgroups = threads / subgroup_size; subgroups > 1; subgroups /= 2) (down > across ? down : across) /= 2;
  return {unit.items, unit.rows, unit.columns, down, across};
}

void multiply(Encoder& encoder, Source& source, const Items& items, const Product& product) {
  const std::optional<MatrixUnit> unit = items.is_tiled ? encoder.card().matrix_unit : std::nullopt;
  const auto [values, scales] =
      unit ? source.halves() : std::pair(product.weight->type->is_float() ? source.floats : source.slices(), Region());
  Matrix matrix = encoder.matrix(product.weight);
  matrix.first_expert = items.first_expert;
  const ProductArguments arguments{.matrix = matrix,
                                   .source = encoder.read(values),
                                   .scales = encoder.read(scales),
                                   .bias = encoder.vector(product.bias),
                                   .gates = encoder.read(product.gates),
                                   .residual = encoder.read(product.residual),
                                   .result = encoder.write(product.result),
                                   .choices = items.differ ? encoder.read(items.choices) : 0,
                                   .items = items.count,
                                   .items_per_row = product.items_per_row};
  Constants constants = format_constants(*product.weight->type);
  constants.push_back(to_uint(product.activation));
  if (!items.is_tiled) {
    const uint batch = items.differ ? 1 : std::min(std::bit_ceil(items.count), most_batch);
    constants.push_back(batch);
    return encoder.dispatch("matvec", arguments,
                            {divide_up(arguments.matrix.rows, panel_rows), divide_up(items.count, batch)}, constants);
  }
  if (unit) std::ranges::copy(unit_constants(*unit, encoder.card().subgroup_size), std::back_inserter(constants));
  encoder.dispatch(unit ? "matmul_cooperative" : "matmul", arguments,
                   {items.tiles, divide_up(arguments.matrix.rows, tile_side)}, constants);
}

/// `up` has the activation.
void multiply_gated(Encoder& encoder, Source& source, const Items& items, Product gate, Product up) {
  if (gate.weight) {
    up.gates = gate.result = encoder.take(sizeof(float) * items.count * encoder.matrix(gate.weight).rows);
    gate.items_per_row = up.items_per_row;
    multiply(encoder, source, items, gate);
  }
  multiply(encoder, source, items, up);
}

Source source_of(Encoder& encoder, const Value& input) {
  return {encoder, encoder.region(input), encoder.rows(input), input.width};
}

}  // namespace

void encode(const Embed& op, Encoder& encoder) {
  encoder.dispatch(
      "embed", EmbedArguments{encoder.matrix(op.table), encoder.read(op.ids), encoder.write(op.output), op.scale},
      {divide_up(op.output.width, size_t{4} * threads), encoder.rows(op.output)}, format_constants(*op.table->type));
}

void encode(const Linear& op, Encoder& encoder) {
  Source source = source_of(encoder, op.input);
  const Items items(encoder, encoder.rows(op.input));
  for (const Projection& projection : op.projections) {
    multiply(encoder, source, items,
             {.weight = projection.weight,
              .bias = projection.bias,
              .activation = projection.activation,
              .residual = encoder.region(projection.residual),
              .result = encoder.region(projection.output)});
  }
}

void encode(const GatedLinear& op, Encoder& encoder) {
  Source source = source_of(encoder, op.input);
  multiply_gated(encoder, source, Items(encoder, encoder.rows(op.input)), {op.gate},
                 {.weight = op.up, .activation = op.activation, .result = encoder.region(op.output)});
}

/// The heads are experts that the items take in turn.
void encode(const HeadLinear& op, Encoder& encoder) {
  const uint heads = to_uint(op.weight->shape[0]);
  const Items items(encoder, encoder.rows(op.input) * heads, heads);
  Source source(encoder, encoder.region(op.input), items.count, op.weight->columns());
  multiply(encoder, source, items, {.weight = op.weight, .result = encoder.region(op.output)});
}

void encode(const Route& op, Encoder& encoder) {
  encoder.dispatch(
      "route",
      RouteArguments{encoder.read(op.logits), encoder.vector(op.bias), encoder.read(op.given),
                     encoder.write(op.choices), encoder.write(op.shares), to_uint(op.logits.width), to_uint(op.count),
                     to_uint(op.groups), to_uint(op.used_groups), to_uint(op.scores), op.normalize ? 1U : 0U, op.scale},
      {encoder.rows(op.logits)});
}

void encode(const Experts& op, Encoder& encoder) {
  const uint choices = to_uint(op.choices.width);
  const Items items(encoder, encoder.elements(op.choices), to_uint(op.up->shape[0]), encoder.region(op.choices),
                    to_uint(op.first_expert));
  Source input = source_of(encoder, op.input);
  Source hidden(encoder, encoder.take(sizeof(float) * items.count * op.down->columns()), items.count,
                op.down->columns());
  multiply_gated(encoder, input, items, {op.gate, op.gate_bias},
                 {.weight = op.up,
                  .bias = op.up_bias,
                  .activation = op.activation,
                  .result = hidden.floats,
                  .items_per_row = choices});
  const Region parts = encoder.take(sizeof(float) * items.count * op.output.width);
  multiply(encoder, hidden, items, {.weight = op.down, .bias = op.down_bias, .result = parts});
  encoder.dispatch_elements(
      "sum_experts",
      SumExpertsArguments{encoder.read(parts), encoder.read(op.choices), encoder.read(op.shares),
                          encoder.read(op.residual), encoder.write(op.output), encoder.elements(op.output),
                          to_uint(op.output.width), choices, items.first_expert, items.experts});
}

}  // namespace puna::vulkan
