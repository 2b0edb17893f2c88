#pragma once

#include <algorithm>

#include "base/pages.h"
#include "program/device.h"

namespace puna {

/// Ordinary memory, committed as it is touched.
class HostBuffer final : public Buffer {
 public:
  explicit HostBuffer(size_t size) : pages_(size) {}

  std::byte* address() override { return pages_.data(); }
  void write(size_t offset, std::span<const std::byte> bytes) override { std::ranges::copy(bytes, address() + offset); }
  std::span<const std::byte> read(size_t offset, size_t size) override { return {address() + offset, size}; }
  void copy(size_t from, size_t to, size_t size) override { write(to, read(from, size)); }

 private:
  Pages pages_;
};

/// Finds a stream's blocks for the rows of a step, on a device whose memory the host can read.
class StreamView {
 public:
  StreamView(const Stream& stream, const Bindings& bindings)
      : places_(bindings.at<Place>(stream.places)),
        tables_(bindings.at<int32_t>(stream.blocks)),
        table_width_(stream.blocks.width),
        window_(stream.shape.window == 0 ? INT32_MAX : stream.shape.window),
        address_(bindings.at(stream)) {}

  const Place& place(size_t row) const { return places_[row]; }
  /// The range of keys that the row sees, within its window.
  size_t key_begin(size_t row) const {
    const size_t next = static_cast<size_t>(place(row).index) + 1;
    return std::max<size_t>(place(row).key_begin, next - std::min(next, window_));
  }
  size_t key_end(size_t row) const {
    return std::min<size_t>(place(row).key_end, static_cast<size_t>(place(row).index) + window_);
  }
  /// A block of the row's sequence. A fixed stream has only the first.
  std::byte* block(size_t row, size_t page = 0) const {
    return address_.block(tables_[static_cast<size_t>(place(row).sequence) * table_width_ + page]);
  }

 private:
  const Place* places_;
  const int32_t* tables_;
  size_t table_width_;
  size_t window_;
  StreamAddress address_;
};

}  // namespace puna
