#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "program/ops.h"

namespace puna {

/// Memory on a device, at a fixed address.
class Buffer {
 public:
  virtual ~Buffer() = default;
  /// Meaningful only to the device's own segments.
  virtual std::byte* address() = 0;
  virtual void write(size_t offset, std::span<const std::byte> bytes) = 0;
  /// The bytes as the host sees them, until the buffer next changes or is read again.
  virtual std::span<const std::byte> read(size_t offset, size_t size) = 0;
  /// Between two ranges that do not overlap.
  virtual void copy(size_t from, size_t to, size_t size) = 0;
};

/// Block b of a stream starts at first + b * stride.
struct StreamAddress {
  std::byte* first = nullptr;
  size_t stride = 0;

  std::byte* block(int32_t number) const { return first + static_cast<size_t>(number) * stride; }
};

/// A matrix that the host holds as panels (backends/panels/layout.h), for another device to fetch.
struct LentMatrix {
  std::span<const std::byte> memory;  // it lies in this, with others
  size_t offset = 0;
  size_t panel_rows = 0;
  const std::byte* address = nullptr;  // as the borrower sees it
};

/// A stack of which a device holds only some experts, each in a slot anywhere in its memory.
struct SlottedMatrix {
  const std::byte* table = nullptr;  // the address of each expert's slot
  size_t offset = 0;                 // of this matrix in a slot
};

/// Where a segment finds its operands on its device. Nothing here changes from step to step.
struct Bindings {
  std::vector<std::byte*> values;      // by Value::id
  std::vector<StreamAddress> streams;  // by Stream::id
  RowCounts capacity;
  std::map<Weight, LentMatrix> lent;
  std::map<Weight, SlottedMatrix> slotted;
  std::byte* scratch = nullptr;

  /// Null for a value that is left out.
  template <typename Element = float>
  Element* at(const Value& value) const {
    return value ? reinterpret_cast<Element*>(values[static_cast<size_t>(value.id)]) : nullptr;
  }
  StreamAddress at(const Stream& stream) const { return streams[static_cast<size_t>(stream.id)]; }
};

/// Consecutive ops, made ready to replay on one device.
class Segment {
 public:
  virtual ~Segment() = default;
  virtual void run(const RowCounts& rows) = 0;
};

/// What ops would take of a device's memory, beside their values and state.
struct Footprint {
  size_t weights = 0;  // that the device does not hold yet
  size_t scratch = 0;  // which the ops use in turn, and find in their bindings
};

/// A back end. It outlives its buffers and segments, and runs one segment at a time. Writes and segments take effect
/// in the order of the calls, which may return sooner.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string name() const = 0;
  /// The host's memory costs nothing until it is touched. Another device's is taken whole.
  virtual bool is_host() const { return true; }
  /// Whether it is a GPU that takes its memory from the host's.
  virtual bool is_integrated() const { return false; }
  virtual bool supports(const Op& op) const = 0;
  /// The size of one block of a stream, in the device's own layout.
  virtual size_t block_bytes(const StreamShape& shape) const = 0;
  /// The bindings have no addresses yet.
  virtual Footprint footprint(std::span<const Op> ops, const Bindings& bindings) const = 0;
  virtual size_t free_bytes() const = 0;
  /// The part of that which no other program or model has taken since the device was opened.
  virtual size_t unclaimed_bytes() const { return free_bytes(); }
  /// Of a GPU: the same in every process of its host, however they number it.
  virtual std::string identity() const { return ""; }
  /// Leaves a GPU's other processes their equal parts of its memory.
  virtual void share_among(size_t /*processes*/) {}
  virtual size_t most_buffer_bytes() const { return SIZE_MAX; }
  /// Zeroed.
  virtual std::unique_ptr<Buffer> allocate(size_t bytes) = 0;
  /// Loads the weights that the device does not hold yet, apart from those that are lent to it or slotted.
  virtual void load(std::span<const Op> ops, const Bindings& bindings) = 0;
  /// Of ops whose weights are loaded.
  virtual std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) = 0;
  /// Returns when all that was started is done.
  virtual void finish() {}

  /// Nothing unless the device holds the matrix in the host's memory.
  virtual std::optional<LentMatrix> lend(const Weight& /*weight*/) const { return std::nullopt; }
  virtual bool can_borrow() const { return false; }
  /// Lets segments read the host's memory for as long as the buffer lives. Null if they cannot.
  virtual std::unique_ptr<Buffer> borrow(std::span<const std::byte> /*memory*/) { return nullptr; }

  /// Of one expert of a stack, in the device's own layout. 0 if it has no slotted matrices.
  virtual size_t expert_bytes(const Tensor& /*stack*/) const { return 0; }
  /// Writes those bytes, from the host's panels if it has any, and else from the file.
  virtual void upload_expert(const Tensor& /*stack*/, const std::optional<LentMatrix>& /*lent*/, size_t /*expert*/,
                             Buffer& /*target*/, size_t /*offset*/) {}
};

}  // namespace puna
