#include "models/import_quantized.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/pages.h"
#include "formats/transforms.h"

namespace puna {
namespace {

using Tensors = decltype(Checkpoint::tensors);

[[noreturn]] void fail_misfit(const Tensor& codes, const Tensor& scales) {
  fail("tensor {} ({} {}) does not fit its scales ({} {})", quote(codes.name), codes.type->name,
       format_shape(codes.shape), scales.type->name, format_shape(scales.shape));
}

bool holds_exponents(const Tensor& scales) { return scales.type->name == "F8_E8M0" || scales.type->name == "U8"; }

/// Four bits of exponent and three of fraction, with no infinity.
float from_byte_float(uint8_t bits) {
  const float size = (bits & 0x7f) == 0x7f ? NAN : 256 * from_half(static_cast<Half>((bits & 0x7f) << 7));
  return bits >= 0x80 ? -size : size;
}

/// A scale is for a tile of a matrix, and the tiles at the edges may be smaller.
class ScaledBytes final : public TensorData {
 public:
  ScaledBytes(Tensor codes, Tensor scales, std::span<const double> tile)
      : codes_(std::move(codes)), scales_(std::move(scales)) {
    const size_t rank = codes_.shape.size();
    if (rank < 2 || !(scales_.type->is_float() || holds_exponents(scales_))) fail_misfit(codes_, scales_);
    height_ = codes_.shape[rank - 2];
    const size_t matrices = codes_.rows() / height_;
    across_ = scales_.shape.size() == rank ? scales_.columns() : 1;
    down_ = std::max<size_t>(scales_.elements() / across_ / matrices, 1);
    const auto tile_side = [&](size_t axis, size_t size, size_t count) {
      const bool is_stated =
          count > 1 && tile.size() == 2 && tile[axis] >= 1 && tile[axis] <= static_cast<double>(size);
      const size_t side = is_stated ? static_cast<size_t>(tile[axis]) : size / count;
      if (side == 0 || divide_up(size, side) != count) fail_misfit(codes_, scales_);
      return side;
    };
    tile_rows_ = tile_side(0, height_, down_);
    tile_columns_ = tile_side(1, codes_.columns(), across_);
    if (scales_.elements() != matrices * down_ * across_) fail_misfit(codes_, scales_);
    for (size_t bits = 0; bits < levels_.size(); ++bits) levels_[bits] = from_byte_float(static_cast<uint8_t>(bits));
  }

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    const size_t columns = codes_.columns();
    const size_t first = offset / 2 / columns;
    std::vector<std::byte> code_scratch;
    std::vector<std::byte> scale_scratch;
    const std::byte* codes = codes_.read_rows(first, size / 2 / columns, code_scratch).data();
    const std::byte* scales = scales_.read_rows(0, scales_.rows(), scale_scratch).data();
    std::vector<float> values(columns);
    scratch.resize(size);
    for (size_t row = first; 2 * row * columns < offset + size; ++row, codes += columns) {
      const size_t first_scale = (row / height_ * down_ + row % height_ / tile_rows_) * across_;
      for (size_t tile = 0; tile < across_; ++tile) {
        const float scale = read_scale(scales + scales_.type->bytes(first_scale + tile));
        for (size_t column = tile * tile_columns_; column < std::min(columns, (tile + 1) * tile_columns_); ++column)
          values[column] = levels_[static_cast<uint8_t>(codes[column])] * scale;
      }
      types::bf16.from_floats(values.data(), &scratch[2 * (row - first) * columns], columns);
    }
    return scratch;
  }

  void release(size_t offset, size_t size) const override { codes_.data->release(offset / 2, size / 2); }

 private:
  float read_scale(const std::byte* stored) const {
    if (!scales_.type->is_float()) return std::ldexp(1.0F, static_cast<int>(*stored) - 127);
    float scale = 0;
    scales_.type->to_floats(stored, &scale, 1);
    return scale;
  }

  Tensor codes_;
  Tensor scales_;
  size_t height_ = 0;  // of a matrix
  size_t down_ = 0;    // the tiles of one
  size_t across_ = 0;
  size_t tile_rows_ = 0;
  size_t tile_columns_ = 0;
  std::array<float, 256> levels_{};
};

/// A folder has the exponents apart, and neighbouring weights in one byte. GGUF pairs weight i with weight i + 16.
class RepackedNibbles final : public TensorData {
 public:
  static constexpr size_t code_bytes = 16;

  RepackedNibbles(Tensor codes, Tensor scales) : codes_(std::move(codes)), scales_(std::move(scales)) {
    Shape shape = scales_.shape;
    shape.push_back(code_bytes);
    if (shape.size() < 3 || codes_.shape != shape || codes_.type->bytes(1) != 1 || !holds_exponents(scales_))
      fail_misfit(codes_, scales_);
  }

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    const size_t first = offset / (code_bytes + 1);
    const size_t blocks = size / (code_bytes + 1);
    std::vector<std::byte> code_scratch;
    std::vector<std::byte> scale_scratch;
    const std::byte* codes = codes_.read_rows(first, blocks, code_scratch).data();
    const std::span<const std::byte> scales = scales_.data->read(first, blocks, scale_scratch);
    scratch.resize(size);
    auto next = scratch.begin();
    for (const std::byte scale : scales) {
      *next++ = scale;
      for (size_t pair = 0; pair < code_bytes / 2; ++pair) {
        const std::byte early = codes[pair];
        const std::byte late = codes[pair + code_bytes / 2];
        *next++ = (early & std::byte{15}) | late << 4;
        *next++ = early >> 4 | (late & std::byte{0xf0});
      }
      codes += code_bytes;
    }
    return scratch;
  }

  void release(size_t offset, size_t size) const override {
    codes_.release_rows(offset / (code_bytes + 1), size / (code_bytes + 1));
    scales_.data->release(offset / (code_bytes + 1), size / (code_bytes + 1));
  }

 private:
  Tensor codes_;
  Tensor scales_;
};

Tensor take(Tensors& tensors, const std::string& name) {
  auto entry = tensors.extract(name);
  if (!entry) fail("tensor {} is missing", quote(name));
  return std::move(entry.mapped());
}

std::vector<std::string> names_where(const Tensors& tensors, const auto& is_wanted) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    if (is_wanted(name, tensor)) names.push_back(name);
  }
  return names;
}

Tensor join_nibbles(const Tensor& codes, const Tensor& scales) {
  Tensor joined{codes.name, &types::mxfp4, scales.shape, std::make_shared<RepackedNibbles>(codes, scales)};
  joined.shape.back() *= types::mxfp4.block_size;
  return joined;
}

void import_nibbles(Tensors& tensors) {
  for (const std::string& name :
       names_where(tensors, [](const std::string& each, const Tensor&) { return each.ends_with("_blocks"); })) {
    const std::string stem = name.substr(0, name.rfind('_'));
    const Tensor codes = take(tensors, name);
    tensors[stem] = join_nibbles(codes, take(tensors, stem + "_scales"));
  }
}

Tensor take_scales(Tensors& tensors, const std::string& name) {
  for (const std::string& other : {name + "_scale", name.substr(0, name.rfind('.')) + ".scale"}) {
    if (tensors.contains(other)) return take(tensors, other);
  }
  return take(tensors, name + "_scale_inv");
}

void import_bytes(Tensors& tensors, const std::vector<double>& tile) {
  // These are for engines that round their inputs to FP8 too.
  std::erase_if(tensors, [](const auto& entry) {
    return entry.first.ends_with("activation_scale") || entry.first.ends_with(".input_scale");
  });
  for (const std::string& name :
       names_where(tensors, [](const std::string&, const Tensor& each) { return each.type->name == "F8_E4M3"; })) {
    const Tensor codes = take(tensors, name);
    const Tensor scales = take_scales(tensors, name);
    tensors[name] = {codes.name, &types::bf16, codes.shape, std::make_shared<ScaledBytes>(codes, scales, tile)};
  }
  // DeepSeek V4 has its experts as MXFP4 in such a folder.
  for (const std::string& name :
       names_where(tensors, [](const std::string&, const Tensor& each) { return each.type->name == "I8"; })) {
    const Tensor codes = take(tensors, name);
    constexpr size_t run = RepackedNibbles::code_bytes;
    tensors[name] =
        join_nibbles(reshape(codes, {codes.rows(), codes.columns() / run, run}), take_scales(tensors, name));
  }
}

}  // namespace

void import_quantized(const Settings& config, Tensors& tensors) {
  config.allow_only("quantization.bits", {});
  const Settings scheme = config.under("quantization_config.");
  scheme.allow_only("quant_method", {"fp8", "mxfp4", "compressed-tensors"});
  const auto method = scheme.get<std::string>("quant_method", "");
  if (method == "compressed-tensors") scheme.allow_only("format", {"float-quantized", "naive-quantized"});
  if (method == "mxfp4") {
    import_nibbles(tensors);
  } else if (!method.empty()) {
    import_bytes(tensors, scheme.numbers(method == "fp8" ? "weight_block_size"
                                                         : "config_groups.group_0.weights.block_structure"));
  }
}

}  // namespace puna
