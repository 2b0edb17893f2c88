#include "formats/transforms.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.h"

namespace puna {
namespace {

/// The rows that a range of bytes touches.
std::pair<size_t, size_t> covering_rows(const Tensor& tensor, size_t offset, size_t size) {
  const size_t row_bytes = tensor.row_bytes();
  const size_t first = offset / row_bytes;
  return {first, (offset + size + row_bytes - 1) / row_bytes - first};
}

/// Equally long pieces of other tensors, end to end. A range within one piece is read in place.
class Pieces final : public TensorData {
 public:
  struct Piece {
    size_t source;  // an index
    size_t offset;
  };

  using Finder = std::function<Piece(size_t index)>;

  Pieces(std::vector<Tensor> sources, Finder pieces, size_t piece_bytes)
      : sources_(std::move(sources)), pieces_(std::move(pieces)), piece_bytes_(piece_bytes) {}

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    if (size == 0) return {};
    if (const Range range = locate(offset, size); range.size == size) return read_range(range, scratch);
    scratch.resize(size);
    std::vector<std::byte> source_scratch;
    for (size_t done = 0; done < size;) {
      // A source may compute whole rows for each read, so neighbouring pieces share one.
      const auto [run, run_size] = cover(offset + done, size - done, widest_spread);
      const std::byte* stored = read_range(run, source_scratch).data();
      for (const size_t end = done + run_size; done < end;) {
        const Range range = locate(offset + done, end - done);
        std::memcpy(&scratch[done], stored + (range.offset - run.offset), range.size);
        done += range.size;
      }
    }
    return scratch;
  }

  /// One call per source, over all that lies between its pieces: releasing too much costs only a page fault.
  void release(size_t offset, size_t size) const override {
    for (size_t done = 0; done < size;) {
      const auto [run, run_size] = cover(offset + done, size - done, std::numeric_limits<double>::infinity());
      const auto [first, count] = covering_rows(*run.source, run.offset, run.size);
      run.source->release_rows(first, count);
      done += run_size;
    }
  }

 private:
  static constexpr double widest_spread = 4;

  struct Range {
    const Tensor* source;
    size_t offset;
    size_t size;
  };

  /// Where the bytes at `offset` come from, up to the end of their piece.
  Range locate(size_t offset, size_t size) const {
    const Piece piece = pieces_(offset / piece_bytes_);
    const size_t into_piece = offset % piece_bytes_;
    return {&sources_[piece.source], piece.offset + into_piece, std::min(size, piece_bytes_ - into_piece)};
  }

  /// The range of one source around as many pieces as keep it within `spread` times their bytes and a row, and those
  /// bytes.
  std::pair<Range, size_t> cover(size_t offset, size_t size, double spread) const {
    Range run = locate(offset, size);
    size_t done = run.size;
    while (done < size) {
      const Range next = locate(offset + done, size - done);
      const size_t start = std::min(run.offset, next.offset);
      const size_t length = std::max(run.offset + run.size, next.offset + next.size) - start;
      if (next.source != run.source ||
          static_cast<double>(length) > spread * static_cast<double>(done + next.size + run.source->row_bytes()))
        break;
      run = {run.source, start, length};
      done += next.size;
    }
    return {run, done};
  }

  static std::span<const std::byte> read_range(const Range& range, std::vector<std::byte>& scratch) {
    const auto [first, count] = covering_rows(*range.source, range.offset, range.size);
    return range.source->read_rows(first, count, scratch).subspan(range.offset % range.source->row_bytes(), range.size);
  }

  std::vector<Tensor> sources_;
  Finder pieces_;
  size_t piece_bytes_;
};

class Transposed final : public TensorData {
 public:
  explicit Transposed(Tensor source) : source_(std::move(source)) {}

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    const size_t row_bytes = source_.type->bytes(source_.rows());
    scratch.resize(size);
    if (source_.type->block_bytes == 2) {
      copy_columns<2>(offset / row_bytes, size / row_bytes, scratch.data());
    } else {
      copy_columns<4>(offset / row_bytes, size / row_bytes, scratch.data());
    }
    return scratch;
  }

  /// Every row draws on every page of the source, which therefore goes only with the last of them.
  void release(size_t /*offset*/, size_t size) const override {
    const size_t before = released_bytes_.fetch_add(size);
    if ((before + size) / source_.bytes() > before / source_.bytes()) source_.release_rows(0, source_.rows());
  }

 private:
  /// In bands of source rows, so that both the reads and the writes stay within a few cache lines.
  template <size_t width>
  void copy_columns(size_t first, size_t count, std::byte* result) const {
    constexpr size_t band = 32;
    const size_t rows = source_.rows();
    const size_t columns = source_.columns();
    std::vector<std::byte> scratch;
    for (size_t top = 0; top < rows; top += band) {
      const size_t height = std::min(band, rows - top);
      const std::byte* stored = source_.read_rows(top, height, scratch).data();
      for (size_t column = 0; column < count; ++column) {
        for (size_t row = 0; row < height; ++row) {
          std::memcpy(result + (column * rows + top + row) * width, stored + (row * columns + first + column) * width,
                      width);
        }
      }
    }
  }

  Tensor source_;
  mutable std::atomic<size_t> released_bytes_ = 0;
};

/// Changes the values of a row, given its number.
using Mapping = std::function<void(size_t row, std::span<float> values)>;

class Converted final : public TensorData {
 public:
  Converted(Tensor source, const TensorType& type, Mapping function)
      : source_(std::move(source)),
        type_(&type),
        row_bytes_(type.bytes(source_.columns())),
        function_(std::move(function)) {}

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    const size_t count = size / row_bytes_;
    std::vector<std::byte> source_scratch;
    const std::byte* stored = source_.read_rows(offset / row_bytes_, count, source_scratch).data();
    std::vector<float> values(source_.columns());
    scratch.resize(size);
    for (size_t row = 0; row < count; ++row) {
      source_.type->decode(stored + row * source_.row_bytes(), values);
      if (function_) function_(offset / row_bytes_ + row, values);
      type_->from_floats(values.data(), &scratch[row * row_bytes_], values.size());
    }
    return scratch;
  }

  void release(size_t offset, size_t size) const override {
    source_.release_rows(offset / row_bytes_, size / row_bytes_);
  }

 private:
  Tensor source_;
  const TensorType* type_;
  size_t row_bytes_;
  Mapping function_;  // may be empty
};

std::string describe(const Tensor& tensor) {
  return fmt::format("tensor {} ({} {})", quote(tensor.name), tensor.type->name, format_shape(tensor.shape));
}

Tensor join(std::vector<Tensor> sources, size_t count, Pieces::Finder pieces, Shape shape) {
  Tensor result{sources[0].name, sources[0].type, std::move(shape)};
  const size_t piece_bytes = result.bytes() / count;
  result.data = std::make_shared<Pieces>(std::move(sources), std::move(pieces), piece_bytes);
  return result;
}

Tensor view(const Tensor& source, size_t offset, Shape shape) {
  return join({source}, 1, [offset](size_t /*index*/) { return Pieces::Piece{0, offset}; }, std::move(shape));
}

/// The size of one entry of the outermost dimension.
size_t entry_bytes(const Tensor& tensor) {
  if (tensor.shape.empty() || (tensor.shape.size() == 1 && tensor.type->block_size > 1)) {
    fail("{} has no rows to take apart", describe(tensor));
  }
  return tensor.bytes() / tensor.shape[0];
}

Tensor convert(const Tensor& source, const TensorType& type, Mapping function) {
  if (!source.type->is_supported() || !type.is_float()) fail("{} cannot become {}", describe(source), type.name);
  return {source.name, &type, source.shape, std::make_shared<Converted>(source, type, std::move(function))};
}

}  // namespace

Tensor reshape(const Tensor& source, Shape shape) {
  // Dividing, where a product of settings from a file could overflow.
  size_t left = source.elements();
  for (const size_t extent : shape) left = extent != 0 && left % extent == 0 ? left / extent : 0;
  if (left != 1 || (shape.empty() ? 1 : shape.back()) % source.type->block_size != 0) {
    fail("{} cannot take the shape {}", describe(source), format_shape(shape));
  }
  return view(source, 0, std::move(shape));
}

Tensor slice_rows(const Tensor& source, size_t first, size_t count) {
  const size_t offset = first * entry_bytes(source);
  if (count == 0 || first > source.shape[0] || count > source.shape[0] - first) {
    fail("{} does not have {} rows from row {}", describe(source), count, first);
  }
  Shape shape = source.shape;
  shape[0] = count;
  return view(source, offset, std::move(shape));
}

Tensor stack(std::vector<Tensor> parts) {
  if (parts.empty()) fail("there are no tensors to stack");
  for (const Tensor& part : parts) {
    if (part.type != parts[0].type || part.shape != parts[0].shape) {
      fail("{} should have the type and shape of {}", describe(part), describe(parts[0]));
    }
  }
  Shape shape = parts[0].shape;
  shape.insert(shape.begin(), parts.size());
  const size_t count = parts.size();
  return join(std::move(parts), count, [](size_t index) { return Pieces::Piece{index, 0}; }, std::move(shape));
}

Tensor side_by_side(const Tensor& left, const Tensor& right) {
  const size_t rows = left.rows();
  const Tensor both = reshape(stack({left, right}), {2 * rows, left.columns()});
  return reshape(select_rows(both, 2 * rows, [rows](size_t row) { return row % 2 * rows + row / 2; }),
                 {rows, 2 * left.columns()});
}

Tensor transpose(const Tensor& source) {
  if (source.shape.size() != 2 || !source.type->is_float()) {
    fail("{} cannot be transposed: it should be a matrix of floats", describe(source));
  }
  return {source.name, source.type, {source.shape[1], source.shape[0]}, std::make_shared<Transposed>(source)};
}

Tensor select_rows(const Tensor& source, size_t count, std::function<size_t(size_t)> source_row) {
  const size_t bytes = entry_bytes(source);
  for (size_t row = 0; row < count; ++row) {
    if (source_row(row) >= source.shape[0]) fail("{} has no row {}", describe(source), source_row(row));
  }
  Shape shape = source.shape;
  shape[0] = count;
  const auto find = [bytes, from = std::move(source_row)](size_t row) { return Pieces::Piece{0, from(row) * bytes}; };
  return join({source}, count, find, std::move(shape));
}

Tensor select_columns(const Tensor& source, std::vector<size_t> firsts, size_t width) {
  const size_t block = source.type->block_size;
  const auto fits = [&](size_t first) { return first % block == 0 && first + width <= source.columns(); };
  if (source.shape.size() != 2 || firsts.empty() || width == 0 || width % block != 0 ||
      !std::ranges::all_of(firsts, fits))
    fail("{} has no such runs of {} columns", describe(source), width);
  const size_t runs = firsts.size();
  auto finder = [firsts = std::move(firsts), type = source.type, row_bytes = source.row_bytes()](size_t index) {
    return Pieces::Piece{0, index / firsts.size() * row_bytes + type->bytes(firsts[index % firsts.size()])};
  };
  return join({source}, source.rows() * runs, std::move(finder), {source.rows(), runs * width});
}

Tensor slice_groups(const Tensor& source, size_t groups, size_t first, size_t count) {
  if (groups == 1) return slice_rows(source, first, count);
  const size_t size = source.shape.empty() ? 0 : source.shape[0] / groups;
  if (count == 0 || first + count > size || source.shape[0] % groups != 0)
    fail("{} does not have {} groups with {} rows from row {}", describe(source), groups, count, first);
  const size_t bytes = entry_bytes(source);
  Shape shape = source.shape;
  shape[0] = groups * count;
  const auto find = [=](size_t group) { return Pieces::Piece{0, (group * size + first) * bytes}; };
  return join({source}, groups, find, std::move(shape));
}

Tensor slice_each(const Tensor& stacked, size_t first, size_t count) {
  if (stacked.shape.size() != 3) fail("{} should be a stack of matrices", describe(stacked));
  const Tensor flat = reshape(stacked, {stacked.rows(), stacked.columns()});
  return reshape(slice_groups(flat, stacked.shape[0], first, count), {stacked.shape[0], count, stacked.columns()});
}

Tensor transpose_each(const Tensor& stacked) {
  if (stacked.shape.size() != 3) fail("{} should be a stack of matrices", describe(stacked));
  std::vector<Tensor> parts(stacked.shape[0]);
  for (size_t index = 0; index < parts.size(); ++index)
    parts[index] = transpose(reshape(slice_rows(stacked, index, 1), {stacked.shape[1], stacked.shape[2]}));
  return stack(std::move(parts));
}

Tensor map_values(const Tensor& source, std::function<float(float)> function) {
  return convert(source, types::f32, [function = std::move(function)](size_t /*row*/, std::span<float> values) {
    std::ranges::transform(values, values.begin(), std::cref(function));
  });
}

Tensor scale_rows(const Tensor& source, std::function<float(size_t)> factor) {
  const Tensor entries = reshape(source, {source.shape.at(0), source.elements() / source.shape[0]});
  const auto scale = [factor = std::move(factor)](size_t row, std::span<float> values) {
    std::ranges::transform(values, values.begin(), [own = factor(row)](float value) { return value * own; });
  };
  return reshape(convert(entries, types::f32, scale), source.shape);
}

Tensor change_rows(const Tensor& source, Mapping function) { return convert(source, types::f32, std::move(function)); }

Tensor cast(const Tensor& source, const TensorType& type) {
  return source.type == &type ? source : convert(source, type, nullptr);
}

}  // namespace puna
