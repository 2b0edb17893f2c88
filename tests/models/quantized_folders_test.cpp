#include <fmt/format.h>

#include "formats/json_settings.h"
#include "models/import_quantized.h"
#include "support/support.h"

namespace puna::testing {
namespace {

constexpr TensorType bytes{UINT32_MAX, "U8", 1, 1};
constexpr TensorType byte_floats{UINT32_MAX, "F8_E4M3", 1, 1};

Tensor tensor_of(const TensorType& type, Shape shape, const std::vector<uint8_t>& values) {
  const auto stored = std::as_bytes(std::span(values));
  return make_tensor("w", type, std::move(shape), {stored.begin(), stored.end()});
}

std::vector<float> joined(std::string_view scheme, decltype(Checkpoint::tensors) tensors) {
  const Metadata config = parse_json_settings(fmt::format(R"({{"quantization_config": {}}})", scheme), "the test");
  import_quantized(Settings(config, ""), tensors);
  EXPECT_EQ(tensors.size(), 1);
  return tensors.at("w").to_floats();
}

TEST(QuantizedFolder, ScalesBytesByTilesThatNeedNotDivideTheMatrix) {
  // 1, -2, 448, the least of all, 0 and 1.5
  const Tensor codes = tensor_of(byte_floats, {3, 3}, {0x38, 0xc0, 0x7e, 0x01, 0, 0x3c, 0x38, 0x38, 0x38});
  const Tensor scales = make_tensor("s", {2, 2}, std::vector<float>{2, 4, 8, 16});
  constexpr std::string_view tiled = R"({"quant_method": "fp8", "weight_block_size": [2, 2]})";
  EXPECT_EQ(joined(tiled, {{"w", codes}, {"w_scale_inv", scales}}),
            (std::vector<float>{2, -4, 1792, 0x1p-8F, 0, 6, 8, 8, 16}));
  EXPECT_EQ(joined(R"({"quant_method": "compressed-tensors", "format": "float-quantized"})",
                   {{"w", codes}, {"w_scale", tensor_of(bytes, {3, 1}, {127, 128, 126})}, {"m.input_scale", scales}}),
            (std::vector<float>{1, -2, 448, 0x1p-8F, 0, 3, 0.5F, 0.5F, 0.5F}));
  EXPECT_TRUE(fails_with([&] { joined(tiled, {{"w", codes}}); }, R"("w_scale_inv" is missing)"));
  EXPECT_TRUE(fails_with([&] { joined(R"({"quant_method": "fp8"})", {{"w", codes}, {"w_scale_inv", scales}}); },
                         "does not fit its scales"));
}

TEST(QuantizedFolder, KeepsNibblesInTheirOrder) {
  std::vector<uint8_t> pairs(16);
  pairs[0] = 0x72;
  pairs[15] = 0x1f;
  std::vector<float> expected(32);
  std::tie(expected[0], expected[1], expected[30], expected[31]) = std::tuple(2, 12, -12, 1);
  constexpr std::string_view scheme = R"({"quant_method": "mxfp4"})";
  const Tensor codes = tensor_of(bytes, {1, 1, 16}, pairs);
  EXPECT_EQ(joined(scheme, {{"w_blocks", codes}, {"w_scales", tensor_of(bytes, {1, 1}, {128})}}), expected);
  EXPECT_TRUE(fails_with([&] { joined(scheme, {{"w_blocks", codes}, {"w_scales", tensor_of(bytes, {1, 2}, {1, 1})}}); },
                         "does not fit its scales"));
}

}  // namespace
}  // namespace puna::testing
