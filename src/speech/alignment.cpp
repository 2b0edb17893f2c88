#include "speech/alignment.h"

#include <algorithm>
#include <array>

#include "base/lanes.h"

namespace puna::speech {
namespace {

void softmax(std::span<float> values) {
  const float largest = std::ranges::max(values);
  float sum = 0;
  for (float& value : values) sum += value = std::exp(value - largest);
  for (float& value : values) value /= sum;
}

/// Each column gets a mean of 0 and a deviation of 1, so that a moment which all tokens attend to counts for none.
void standardize(std::span<float> matrix, size_t columns) {
  const size_t rows = matrix.size() / columns;
  std::vector<double> sums(columns);
  std::vector<double> squares(columns);
  for (size_t first = 0; first < matrix.size(); first += columns) {
    for (size_t column = 0; column < columns; ++column) {
      const double value = matrix[first + column];
      sums[column] += value;
      squares[column] += value * value;
    }
  }
  for (size_t column = 0; column < columns; ++column) {
    const double mean = sums[column] / static_cast<double>(rows);
    const double scale = 1 / std::sqrt(std::max(squares[column] / static_cast<double>(rows) - mean * mean, 1e-60));
    for (size_t at = column; at < matrix.size(); at += columns)
      matrix[at] = static_cast<float>((matrix[at] - mean) * scale);
  }
}

/// Of each seven neighbours, with the ends mirrored. Sorting them by rounds of exchanges needs no branch.
void add_medians(std::span<const float> row, std::span<float> sums) {
  constexpr size_t reach = 3;
  const size_t last = row.size() - 1;
  std::vector<float> padded(row.size() + 2 * reach + lanes);
  for (size_t index = 0; index < row.size() + 2 * reach; ++index) {
    const size_t place = std::min(index < reach ? reach - index : index - reach, 2 * last);
    padded[index] = row[place <= last ? place : 2 * last - place];
  }
  for (size_t first = 0; first < row.size(); first += lanes) {
    std::array<Floats, 2 * reach + 1> near{};
    for (size_t index = 0; index < near.size(); ++index) near[index] = load_floats(&padded[first + index]);
    for (size_t round = 0; round < near.size(); ++round) {
      for (size_t index = round % 2; index + 1 < near.size(); index += 2) {
        const Floats left = near[index];
        const Floats right = near[index + 1];
        near[index] = left < right ? left : right;
        near[index + 1] = left < right ? right : left;
      }
    }
    for (size_t lane = 0; lane < lanes && first + lane <= last; ++lane) sums[first + lane] += near[reach][lane];
  }
}

}  // namespace

std::vector<size_t> warp(std::span<const float> weights, size_t columns) {
  const size_t rows = weights.size() / columns;
  // With one more row and column in front.
  std::vector<float> totals((rows + 1) * (columns + 1), -INFINITY);
  const auto total = [&](size_t row, size_t column) -> float& { return totals[row * (columns + 1) + column]; };
  total(0, 0) = 0;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      total(row + 1, column + 1) = weights[row * columns + column] +
                                   std::max({total(row, column), total(row, column + 1), total(row + 1, column)});
    }
  }
  std::vector<size_t> entries(rows);
  for (size_t row = rows, column = columns; row > 0 && column > 0;) {
    entries[row - 1] = column - 1;
    const float both = total(row - 1, column - 1);
    const float above = total(row - 1, column);
    const float left = total(row, column - 1);
    if (std::max(both, above) > left) --row;
    if (!(above > std::max(both, left))) --column;
  }
  return entries;
}

std::vector<size_t> align(Hearing& hearing, std::vector<Token> opening, std::span<const Token> text, size_t rows) {
  const Model& model = hearing.model();
  // The attention that belongs to a token is that of the row which predicts it.
  const size_t tokens = text.size() + 1;
  opening.push_back(model.no_timestamps);
  opening.insert(opening.end(), text.begin(), text.end());
  std::vector<float> queries;
  hearing.run({{std::move(opening),
                [&](std::span<const float> row) {
                  queries.insert(queries.end(), row.begin(), row.end());
                  return std::nullopt;
                },
                tokens, Output::source_queries}});

  const size_t width = queries.size() / tokens;
  const size_t size = model.shape.width / model.shape.heads;
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  std::vector<float> sums(tokens * rows);
  std::vector<float> weights(tokens * rows);
  for (size_t head = 0; head < width; head += size) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t token = 0; token < tokens; ++token)
        weights[token * rows + row] =
            scale * dot(&queries[token * width + head], &hearing.keys()[row * width + head], size);
    }
    for (size_t first = 0; first < weights.size(); first += rows) softmax({&weights[first], rows});
    standardize(weights, rows);
    for (size_t first = 0; first < weights.size(); first += rows)
      add_medians({&weights[first], rows}, {&sums[first], rows});
  }
  return warp(sums, rows);
}

}  // namespace puna::speech
