#include "formats/transforms.h"

#include <algorithm>
#include <numeric>

#include "random_tensors.h"
#include "support/support.h"

namespace puna {
namespace {

using testing::bytes_of;
using testing::fails_with;
using testing::Random;

Tensor reorder(const Tensor& source, const std::vector<size_t>& order) {
  return select_rows(source, order.size(), [order](size_t row) { return order[row]; });
}

/// A lazy matrix beside the values that it should have.
struct Matrix {
  Tensor tensor;
  std::vector<float> values;
};

/// `source` gives the index in `old` of each row and column of the result.
Matrix rearranged(const Matrix& old, Tensor tensor, const std::function<size_t(size_t, size_t)>& source) {
  std::vector<float> values(tensor.elements());
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = old.values[source(index / tensor.columns(), index % tensor.columns())];
  }
  return {std::move(tensor), std::move(values)};
}

Matrix transform_at_random(const Matrix& old, Random& random) {
  const size_t rows = old.tensor.rows();
  const size_t columns = old.tensor.columns();
  const size_t first = random.below(rows);
  const auto rotated = [=](size_t row) { return (rows - row + first) % rows; };
  switch (random.below(6)) {
    case 0:
      return rearranged(old, transpose(old.tensor), [&](size_t row, size_t column) { return column * columns + row; });
    case 1:
      return rearranged(old, slice_rows(old.tensor, first, 1 + random.below(rows - first)),
                        [&](size_t row, size_t column) { return (first + row) * columns + column; });
    case 2:
      return rearranged(old, select_rows(old.tensor, rows, rotated),
                        [&](size_t row, size_t column) { return rotated(row) * columns + column; });
    case 3:
      return rearranged(old, reshape(stack({old.tensor, old.tensor}), {columns, 2 * rows}),
                        [&](size_t row, size_t column) { return (row * 2 * rows + column) % old.values.size(); });
    case 4:
      return {cast(old.tensor, random.below(2) == 0 ? types::f16 : types::bf16), old.values};
    default:
      Matrix negated{map_values(old.tensor, std::negate<>()), old.values};
      for (float& value : negated.values) value = -value;
      return negated;
  }
}

TEST(Transforms, AnyChainGivesAnyRangeOfRows) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const Shape shape{1 + random.below(40), 1 + random.below(8)};
    Matrix matrix{.values = std::vector<float>(shape[0] * shape[1])};
    std::iota(matrix.values.begin(), matrix.values.end(), -160.0F);  // all exact in BF16
    matrix.tensor = make_tensor("weight", shape, matrix.values);
    for (size_t step = random.below(5); step > 0; --step) matrix = transform_at_random(matrix, random);
    ASSERT_EQ(matrix.tensor.to_floats(), matrix.values) << "seed " << seed;

    const size_t first = random.below(matrix.tensor.rows());
    const size_t count = 1 + random.below(matrix.tensor.rows() - first);
    const std::vector<std::byte> whole = bytes_of(matrix.tensor);
    const size_t row_bytes = matrix.tensor.row_bytes();
    std::vector<std::byte> scratch;
    matrix.tensor.release_rows(first, count);
    ASSERT_TRUE(std::ranges::equal(matrix.tensor.read_rows(first, count, scratch),
                                   std::span(whole).subspan(first * row_bytes, count * row_bytes)))
        << "seed " << seed;
  }
}

TEST(Transforms, TakeVectorsApartByElement) {
  const Tensor bias = make_tensor("bias", {4}, std::vector<float>{0, 1, 2, 3});
  EXPECT_EQ(slice_rows(reorder(bias, {0, 2, 1, 3}), 1, 3).to_floats(), (std::vector<float>{2, 1, 3}));
}

TEST(Transforms, MoveQuantizedRowsWhole) {
  const Tensor first = Random(1).tensor(types::q4_k, {3, 256});
  const Tensor second = Random(2).tensor(types::q4_k, {3, 256});
  EXPECT_EQ(bytes_of(slice_rows(reorder(stack({first, second}), {1, 0}), 0, 1)), bytes_of(second));
}

TEST(Transforms, TakeTheSamePartOfEachMatrixOfAStack) {
  const Tensor stacked = make_tensor("stack", {2, 3, 2}, std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  EXPECT_EQ(slice_each(stacked, 1, 2).to_floats(), (std::vector<float>{2, 3, 4, 5, 8, 9, 10, 11}));
  EXPECT_EQ(slice_each(transpose_each(stacked), 1, 1).to_floats(), (std::vector<float>{1, 3, 5, 7, 9, 11}));
  EXPECT_TRUE(fails_with([&] { slice_each(stacked, 2, 2); }, "does not have 2 groups with 2 rows from row 2"));
}

TEST(Transforms, NameATensorThatDoesNotFit) {
  const Tensor blocks = Random(0).tensor(types::q8_0, {4, 32});
  EXPECT_TRUE(fails_with([&] { reshape(blocks, {8, 16}); }, "\"weight\" (Q8_0 [4, 32]) cannot take the shape [8, 16]"));
  EXPECT_TRUE(fails_with([&] { reshape(blocks, {(size_t{1} << 59) + 4, 32}); }, "cannot take the shape"));
  EXPECT_TRUE(fails_with([&] { slice_rows(blocks, 3, SIZE_MAX); }, "does not have"));
  EXPECT_TRUE(fails_with([&] { reorder(blocks, {0, 1, 2, 4}); }, "has no row 4"));
  EXPECT_TRUE(fails_with([&] { stack({blocks, slice_rows(blocks, 0, 2)}); }, "the type and shape of"));
  EXPECT_TRUE(fails_with([&] { transpose(blocks); }, "a matrix of floats"));
  EXPECT_TRUE(fails_with([&] { cast(blocks, types::q4_0); }, "cannot become Q4_0"));
}

}  // namespace
}  // namespace puna
