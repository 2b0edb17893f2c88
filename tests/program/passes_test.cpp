#include <algorithm>
#include <numeric>

#include "backends/devices.h"
#include "engine/decoder.h"
#include "models/fixture.h"
#include "models/model.h"

namespace puna::testing {
namespace {

constexpr size_t context = 48;

/// The reference device, with memory of its own and only some of the ops.
class PartialDevice final : public Device {
 public:
  explicit PartialDevice(bool (*has)(const Op&)) : has_(has) {}

  std::string name() const override { return "partial"; }
  bool supports(const Op& op) const override { return has_(op); }
  size_t block_bytes(const StreamShape& shape) const override { return whole_->block_bytes(shape); }
  Footprint footprint(std::span<const Op> ops, const Bindings& bindings) const override {
    return whole_->footprint(ops, bindings);
  }
  void load(std::span<const Op> ops, const Bindings& bindings) override { whole_->load(ops, bindings); }
  size_t free_bytes() const override { return whole_->free_bytes(); }
  std::unique_ptr<Buffer> allocate(size_t bytes) override { return whole_->allocate(bytes); }
  std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) override {
    EXPECT_TRUE(std::ranges::all_of(ops, has_));
    return whole_->prepare(ops, bindings);
  }

 private:
  bool (*has_)(const Op&);
  std::unique_ptr<Device> whole_ = make_reference_device();
};

bool is_plain(const Op& op) {
  if (const auto* linear = std::get_if<Linear>(&op)) {
    const Projection& first = linear->projections[0];
    return linear->projections.size() == 1 && !first.residual && first.activation == Activation::none;
  }
  if (const auto* norm = std::get_if<Norm>(&op)) return !norm->residual;
  if (const auto* experts = std::get_if<Experts>(&op)) return !experts->residual;
  return !std::holds_alternative<GatedLinear>(op);
}

std::vector<float> logits_on(const char* model, const std::vector<Device*>& devices) {
  Decoder decoder(record_model(open_fixture(model), context), devices, {.context = context, .batch_tokens = 16});
  std::vector<Token> tokens(40);
  std::iota(tokens.begin(), tokens.end(), 3);
  Sequence sequence = decoder.new_sequence();
  const std::span<const float> logits = decoder.extend(sequence, tokens);
  return {logits.begin(), logits.end()};
}

constexpr const char* models[] = {"gpt2", "gemma3", "qwen3moe", "mamba2"};

TEST(Passes, ExpandedOpsMeanTheSame) {
  PartialDevice plain(is_plain);
  for (const char* model : models) {
    const std::vector<float> expected = logits_on(model, {make_reference_device().get()});
    const std::vector<float> found = logits_on(model, {&plain});
    for (size_t index = 0; index < expected.size(); ++index) ASSERT_NEAR(found[index], expected[index], 1e-4) << model;
  }
}

TEST(Passes, ASplitBetweenDevicesChangesNothing) {
  PartialDevice first([](const Op& op) { return op_name(op) != "attention" && op_name(op) != "norm"; });
  for (const char* model : models) {
    EXPECT_EQ(logits_on(model, {&first, make_reference_device().get()}),
              logits_on(model, {make_reference_device().get()}));
  }
}

TEST(Passes, NamesTheOpThatNoDeviceHas) {
  PartialDevice device([](const Op& op) { return op_name(op) != "route"; });
  EXPECT_TRUE(fails_with([&] { logits_on("qwen3moe", {&device}); }, "no device can run the op \"route\""));
}

TEST(Passes, TheArenaIsReusedFromBlockToBlock) {
  const Program program = record_model(open_fixture("gemma3"), context);
  const RowCounts rows{context, 1, 1};
  size_t unshared = 0;
  for (const Op& op : program.ops) {
    for (const Value& value : operands(op).writes) unshared += value.bytes(rows);
  }
  EXPECT_LT(plan_arena(program, rows).bytes, unshared / 4);
}

}  // namespace
}  // namespace puna::testing
