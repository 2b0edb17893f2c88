#pragma once

#include <cstddef>
#include <memory>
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
  /// The bytes as the host sees them, until the buffer next changes.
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

/// Where a segment finds its operands on its device. Nothing here changes from step to step.
struct Bindings {
  std::vector<std::byte*> values;      // by Value::id
  std::vector<StreamAddress> streams;  // by Stream::id
  RowCounts capacity;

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

/// A back end. It outlives its buffers and segments, and runs one segment at a time.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string name() const = 0;
  virtual bool supports(const Op& op) const = 0;
  /// The size of one block of a stream, in the device's own layout.
  virtual size_t block_bytes(const StreamShape& shape) const = 0;
  /// What loading these ops' weights would take of the device's memory.
  virtual size_t weight_bytes(std::span<const Op> ops) const = 0;
  virtual size_t free_bytes() const = 0;
  virtual std::unique_ptr<Buffer> allocate(size_t bytes) = 0;
  /// Loads the weights that the device does not hold yet.
  virtual std::unique_ptr<Segment> prepare(std::span<const Op> ops, const Bindings& bindings) = 0;
};

}  // namespace puna
