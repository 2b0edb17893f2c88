#pragma once

#include <cstring>

#include "backends/gpu_weights.h"
#include "backends/vulkan/arguments.h"
#include "backends/vulkan/hazards.h"
#include "backends/vulkan/pipelines.h"

namespace puna::vulkan {

/// A value, or scratch memory.
struct Region {
  Address address = 0;
  size_t bytes = 0;
};

struct Groups {
  size_t x;
  size_t y = 1;
  size_t z = 1;
};

/// Turns ops into dispatches, for one set of row counts. An address of anything that changes comes from `read` or
/// `write`, so the next dispatch gets a barrier exactly when it needs one. Without a command buffer it only adds up the
/// scratch memory.
class Encoder {
 public:
  struct Target {
    const Card& card;
    const GpuWeights& weights;
    Pipelines* pipelines = nullptr;
    VkCommandBuffer commands = nullptr;
  };

  Encoder(const Target& target, const Bindings& bindings, const RowCounts& rows)
      : target_(target), bindings_(bindings), rows_(rows) {}

  void add(const Op& op);
  size_t scratch_bytes() const { return most_scratch_; }

  const Card& card() const { return target_.card; }
  bool is_survey() const { return target_.commands == nullptr; }
  uint rows(const Value& value) const { return static_cast<uint>(rows_[value.rows]); }
  uint sequences() const { return static_cast<uint>(rows_.sequences); }
  uint elements(const Value& value) const { return rows(value) * static_cast<uint>(value.width); }

  /// Empty for a value that is left out.
  Region region(const Value& value) const;
  /// Scratch memory until the end of the op.
  Region take(size_t bytes);
  Address read(Region region) { return note(region, false); }
  Address write(Region region) { return note(region, true); }
  Address read(const Value& value) { return read(region(value)); }
  Address write(const Value& value) { return write(region(value)); }
  StreamBlocks read(const Stream& stream) { return note(stream, false); }
  StreamBlocks write(const Stream& stream) { return note(stream, true); }

  Matrix matrix(const Weight& weight) const;
  Address vector(const Weight& weight) const { return reinterpret_cast<Address>(target_.weights.vector(weight)); }
  Address constants(const std::vector<float>& values) const {
    return reinterpret_cast<Address>(target_.weights.constants(values));
  }

  template <typename Arguments>
  void dispatch(std::string_view shader, const Arguments& arguments, Groups groups, const Constants& constants = {}) {
    static_assert(sizeof(Grid) + sizeof(Arguments) <= push_bytes);
    dispatch_bytes(shader, std::as_bytes(std::span(&arguments, 1)), groups, constants);
  }
  /// With a thread for each of `count` elements.
  template <typename Arguments>
  void dispatch_elements(std::string_view shader, const Arguments& arguments, const Constants& constants = {}) {
    dispatch(shader, arguments, {divide_up(arguments.count, threads)}, constants);
  }

 private:
  Address note(Region region, bool writes);
  StreamBlocks note(const Stream& stream, bool writes);
  void dispatch_bytes(std::string_view shader, std::span<const std::byte> arguments, Groups groups,
                      const Constants& constants);

  Target target_;
  const Bindings& bindings_;
  RowCounts rows_;
  std::vector<Access> accesses_;  // of the next dispatch
  Hazards hazards_;
  size_t scratch_ = 0;
  size_t most_scratch_ = 0;
};

/// Shaders count in 32 bits, and no buffer needs more.
inline uint to_uint(size_t size) { return static_cast<uint>(size); }
template <typename Kind>
  requires std::is_enum_v<Kind>
uint to_uint(Kind kind) {
  return static_cast<uint>(kind);
}

size_t panel_bytes(const Tensor& matrix);
/// Those that matrix.glsl takes.
Constants format_constants(const TensorType& type);
/// Of a key head in a page.
size_t head_bytes(const StreamShape& shape);

void encode(const Embed& op, Encoder& encoder);
void encode(const Norm& op, Encoder& encoder);
void encode(const Linear& op, Encoder& encoder);
void encode(const GatedLinear& op, Encoder& encoder);
void encode(const HeadLinear& op, Encoder& encoder);
void encode(const RopeAngles& op, Encoder& encoder);
void encode(const Rotate& op, Encoder& encoder);
void encode(const StoreKeys& op, Encoder& encoder);
void encode(const Attention& op, Encoder& encoder);
void encode(const Route& op, Encoder& encoder);
void encode(const Experts& op, Encoder& encoder);
void encode(const CausalConvolution& op, Encoder& encoder);
void encode(const SelectiveScan& op, Encoder& encoder);
void encode(const DeltaRule& op, Encoder& encoder);
void encode(const Blend& op, Encoder& encoder);
void encode(const SelectColumns& op, Encoder& encoder);
void encode(const SelectRows& op, Encoder& encoder);
void encode(const Activate& op, Encoder& encoder);
void encode(const SoftCap& op, Encoder& encoder);
void encode(const Clamp& op, Encoder& encoder);
void encode(const Combine& op, Encoder& encoder);

/// Whether there are shaders for this kind of op.
template <typename Kind>
concept Encodable = requires(const Kind& op, Encoder& encoder) { encode(op, encoder); };

}  // namespace puna::vulkan
