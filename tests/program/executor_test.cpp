#include "program/executor.h"

#include "backends/devices.h"
#include "program/recorder.h"
#include "support/support.h"

namespace puna::testing {
namespace {

/// Its segments fail after they have started some work, and so does the wait for that.
class FailingDevice final : public Device {
 public:
  std::string name() const override { return "failing"; }
  bool supports(const Op& /*op*/) const override { return true; }
  size_t block_bytes(const StreamShape& /*shape*/) const override { return 0; }
  Footprint footprint(std::span<const Op> /*ops*/, const Bindings& /*bindings*/) const override { return {}; }
  size_t free_bytes() const override { return SIZE_MAX; }
  std::unique_ptr<Buffer> allocate(size_t bytes) override { return memory_->allocate(bytes); }
  void load(std::span<const Op> /*ops*/, const Bindings& /*bindings*/) override {}
  std::unique_ptr<Segment> prepare(std::span<const Op> /*ops*/, const Bindings& /*bindings*/) override {
    return std::make_unique<FailingSegment>(*this);
  }
  void finish() override {
    is_working = false;
    fail("the second fault");
  }

  bool is_working = false;

 private:
  struct FailingSegment final : Segment {
    explicit FailingSegment(FailingDevice& owner) : device(owner) {}
    void run(const RowCounts& /*rows*/) override {
      device.is_working = true;
      fail("the first fault");
    }

    FailingDevice& device;
  };

  std::unique_ptr<Device> memory_ = make_reference_device();
};

TEST(Executor, LeavesNoWorkRunningAfterAFailedStepAndReportsTheFirstFault) {
  Recorder recorder(1);
  const Value input = recorder.input("input", Rows::tokens, 4);
  recorder.output("output", recorder.add(Combine{.left = input, .right = input}));
  FailingDevice device;
  Executor executor(Plan(std::move(recorder).finish(), std::array<Device*, 1>{&device}, {1, 1, 1}), {});
  EXPECT_TRUE(fails_with([&] { executor.run({1, 1, 1}); }, "the first fault"));
  EXPECT_FALSE(device.is_working);
}

}  // namespace
}  // namespace puna::testing
