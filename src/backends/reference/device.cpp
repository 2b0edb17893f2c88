#include "backends/devices.h"
#include "backends/host_memory.h"
#include "backends/reference/interpreter.h"
#include "base/machine.h"

namespace puna {
namespace {

class ReferenceSegment final : public Segment {
 public:
  ReferenceSegment(std::span<const Op> ops, Bindings bindings)
      : ops_(ops.begin(), ops.end()), bindings_(std::move(bindings)) {}

  void run(const RowCounts& rows) override {
    for (const Op& op : ops_) visit_computed(reference::Interpreter(bindings_, rows), op);
  }

 private:
  std::vector<Op> ops_;
  Bindings bindings_;
};

class ReferenceDevice final : public Device {
 public:
  std::string name() const override { return "reference"; }
  bool supports(const Op& /*op*/) const override { return true; }

  size_t block_bytes(const StreamShape& shape) const override {
    const size_t token_floats = shape.key_heads * (shape.key_size + shape.value_size);
    return sizeof(float) * (shape.is_paged() ? page_tokens * token_floats : shape.fixed_floats);
  }

  /// Weights are decoded from their files each time they are used.
  Footprint footprint(std::span<const Op> /*ops*/, const Bindings& /*bindings*/) const override { return {}; }
  void load(std::span<const Op> /*ops*/, const Bindings& /*bindings*/) override {}
  size_t free_bytes() const override { return free_memory(); }
  std::unique_ptr<Buffer> allocate(size_t bytes) override { return std::make_unique<HostBuffer>(bytes); }

  std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) override {
    return std::make_unique<ReferenceSegment>(ops, bindings);
  }
};

}  // namespace

std::unique_ptr<Device> make_reference_device() { return std::make_unique<ReferenceDevice>(); }

}  // namespace puna
