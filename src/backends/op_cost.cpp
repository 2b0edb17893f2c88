#include "backends/op_cost.h"

#include <algorithm>
#include <set>

namespace puna {
namespace {

/// `read` and `used` are the shares of the weights that the step reads, and that each row is multiplied by.
OpCost product_cost(const Op& op, size_t rows, double read = 1, double used = 1) {
  OpCost cost;
  for (const Weight& weight : operands(op).weights) {
    if (rows > 0) cost.bytes += read * static_cast<double>(weight->bytes());
    cost.operations += 2 * used * static_cast<double>(rows * weight->elements());
  }
  return cost;
}

OpCost attention_cost(const Attention& op, const Device& device, const Place* places, size_t rows) {
  const size_t most_keys = op.chosen ? op.most_chosen : op.stream.shape.window == 0 ? SIZE_MAX : op.stream.shape.window;
  const double token_bytes = static_cast<double>(device.block_bytes(op.stream.shape)) / page_tokens;
  OpCost cost;
  for (size_t row = 0; row < rows; ++row) {
    const auto keys = static_cast<double>(std::min<size_t>(places[row].key_end - places[row].key_begin, most_keys));
    cost.operations += 2 * keys * static_cast<double>(op.queries.width + op.output.width);
    if (row + 1 == rows || places[row + 1].sequence != places[row].sequence) cost.bytes += keys * token_bytes;
  }
  return cost;
}

}  // namespace

OpCost op_cost(const Op& op, const Device& device, const RowCounts& rows,
               const std::function<const std::byte*(const Value&)>& read) {
  if (const auto* linear = std::get_if<Linear>(&op)) return product_cost(op, rows[linear->input.rows]);
  if (const auto* gated = std::get_if<GatedLinear>(&op)) return product_cost(op, rows[gated->input.rows]);
  if (const auto* heads = std::get_if<HeadLinear>(&op)) return product_cost(op, rows[heads->input.rows]);
  if (const auto* attention = std::get_if<Attention>(&op))
    return attention_cost(*attention, device, reinterpret_cast<const Place*>(read(attention->stream.places)),
                          rows.tokens);
  const auto* experts = std::get_if<Experts>(&op);
  if (experts == nullptr) return {};
  const size_t count = rows[experts->input.rows];
  const auto* choices = reinterpret_cast<const int32_t*>(read(experts->choices));
  std::vector<int32_t> held(choices, choices + count * experts->choices.width);
  std::erase_if(held, [&](int32_t expert) {
    return static_cast<size_t>(expert) - experts->first_expert >= experts->up->shape[0];
  });
  const auto all = static_cast<double>(experts->up->shape[0]);
  return product_cost(op, held.size(), static_cast<double>(std::set(held.begin(), held.end()).size()) / all, 1 / all);
}

}  // namespace puna
