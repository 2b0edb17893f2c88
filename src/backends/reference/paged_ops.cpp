// The ops with a paged stream.
#include "backends/host_memory.h"
#include "backends/reference/interpreter.h"
#include "backends/reference/maths.h"
#include "base/half.h"

namespace puna::reference {
namespace {

void normalize_and_rotate(const StoreKeys& op, std::span<float> heads, const Floats& norm,
                          std::span<const float> angles) {
  const size_t pairs = angles.size() / 2;
  for (size_t first = 0; first < heads.size(); first += op.stream.shape.key_size) {
    const std::span<float> head = heads.subspan(first, op.stream.shape.key_size);
    if (!norm.empty()) normalize(head, NormKind::root_mean_square, op.epsilon);
    for (size_t column = 0; column < norm.size(); ++column) head[column] *= norm[column];
    for (size_t pair = 0; pair < pairs; ++pair) {
      float& x = head[op.pairs == RopePairs::adjacent ? 2 * pair : pair];
      float& y = head[op.pairs == RopePairs::adjacent ? 2 * pair + 1 : pairs + pair];
      rotate(x, y, angles[pair], angles[pairs + pair]);
    }
  }
}

void round_run(std::span<float> run, float limit) {
  const float scale = from_half(to_half(std::ranges::max(run, {}, [](float x) { return std::abs(x); }) / -limit));
  for (float& x : run) x = scale == 0 ? 0 : std::clamp(std::nearbyint(x / scale), -limit, limit - 1) * scale;
}

/// F16 is left exact, so that the reference can be held to an outside F32 run.
void round_heads(std::span<float> heads, size_t size, CacheType type) {
  if (type == CacheType::bf16) {
    for (float& value : heads) value = from_brain_float(to_brain_float(value));
  } else if (type != CacheType::f16) {
    for (; !heads.empty(); heads = heads.subspan(size)) {
      for (size_t first = 0; first < size; first += cache_run) {
        round_run(heads.subspan(first, std::min(cache_run, size - first)), type == CacheType::q8_0 ? 128 : 8);
      }
    }
  }
}

/// The keys, and after them the values, at an index of the row's sequence.
float* stored_token(const StreamView& view, const StreamShape& shape, size_t row, size_t index) {
  return reinterpret_cast<float*>(view.block(row, index / page_tokens)) +
         index % page_tokens * shape.key_heads * (shape.key_size + shape.value_size);
}

}  // namespace

void Interpreter::operator()(const StoreKeys& op) const {
  const StreamView view(op.stream, bindings_);
  const Floats query_norm = floats_of(op.query_norm);
  const Floats key_norm = floats_of(op.key_norm);
  for (size_t index = 0; index < count(op.queries); ++index) {
    std::ranges::copy(row(op.queries, index), row(op.output, index).begin());
    normalize_and_rotate(op, row(op.output, index), query_norm, row(op.angles, index));
    if (!op.keys || !view.place(index).writes_key()) continue;
    float* stored = stored_token(view, op.stream.shape, index, static_cast<size_t>(view.place(index).index));
    std::ranges::copy(row(op.keys, index), stored);
    normalize_and_rotate(op, {stored, op.keys.width}, key_norm, row(op.angles, index));
    std::ranges::copy(row(op.values, index), stored + op.keys.width);
    const StreamShape& shape = op.stream.shape;
    round_heads({stored, op.keys.width}, shape.key_size, shape.types.keys);
    round_heads({stored + op.keys.width, op.values.width}, shape.value_size, shape.types.values);
  }
}

void Interpreter::operator()(const ChooseKeys& op) const {
  const StreamView view(op.stream, bindings_);
  const size_t size = op.stream.shape.key_size;
  for (size_t index = 0; index < count(op.queries); ++index) {
    std::vector<double> merits(view.key_end(index));
    for (size_t key = 0; key < merits.size(); ++key) {
      for (size_t head = 0; head < op.weights.width; ++head) {
        const double score =
            dot(row(op.queries, index).subspan(head * size, size), stored_token(view, op.stream.shape, index, key));
        merits[key] += row(op.weights, index)[head] * std::max(score, 0.0);
      }
      if (std::isnan(merits[key])) merits[key] = INFINITY;
    }
    const std::span<uint32_t> bits = row<uint32_t>(op.output, index);
    std::ranges::fill(bits, 0);
    for (const size_t key : choose_best(merits, count_from(0, merits.size()), std::min(op.count, merits.size())))
      bits[key / page_tokens] |= 1U << key % page_tokens;
  }
}

void Interpreter::operator()(const Attention& op) const {
  const StreamView view(op.stream, bindings_);
  const StreamShape& shape = op.stream.shape;
  const size_t heads = op.queries.width / shape.key_size;
  const Floats sinks = floats_of(op.sinks);
  const Floats bias = floats_of(op.distance_bias);
  const auto reach = static_cast<int64_t>(bias.size() / heads / 2);
  for (size_t index = 0; index < count(op.queries); ++index) {
    for (size_t head = 0; head < heads; ++head) {
      const size_t key_head = head / (heads / shape.key_heads);
      const auto query = row(op.queries, index).subspan(head * shape.key_size, shape.key_size);
      std::vector<double> scores;
      std::vector<const float*> values;
      for (size_t key = view.key_begin(index); key < view.key_end(index); ++key) {
        if (op.chosen && (row<uint32_t>(op.chosen, index)[key / page_tokens] >> key % page_tokens & 1) == 0) continue;
        const float* stored = stored_token(view, shape, index, key);
        const double score = op.scale * dot(query, stored + key_head * shape.key_size);
        scores.push_back(op.cap > 0 ? op.cap * std::tanh(score / op.cap) : score);
        const int64_t distance = std::clamp(static_cast<int64_t>(key) - view.place(index).index, -reach, reach);
        scores.back() += or_zero(bias, head * bias.size() / heads + static_cast<size_t>(reach + distance));
        values.push_back(stored + shape.key_heads * shape.key_size + key_head * shape.value_size);
      }
      if (op.sinks) scores.push_back(sinks[head]);
      const std::vector<double> shares = softmax(scores);
      if (op.log_totals)
        row(op.log_totals, index)[head] =
            static_cast<float>(std::ranges::max(scores) - std::log(std::ranges::max(shares)));
      for (size_t column = 0; column < shape.value_size; ++column) {
        double sum = 0;
        for (size_t key = 0; key < values.size(); ++key) sum += shares[key] * values[key][column];
        row(op.output, index)[head * shape.value_size + column] = static_cast<float>(sum);
      }
    }
  }
}

}  // namespace puna::reference
