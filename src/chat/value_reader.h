#pragma once

#include <string>
#include <string_view>

#include "chat/marker.h"

namespace puna {

/// Rewrites a streamed object or list as JSON. It reads JSON itself, Python's literals and keyword arguments, and bare
/// keys with fenced strings. It only translates: whether the result is valid is for the caller to check.
class ValueReader {
 public:
  /// The fence, which need not exist, outlives it.
  explicit ValueReader(const Marker& fence) : fence_(&fence) {}

  /// Takes from the front of the text what it can be sure of.
  void read(std::string_view& text, std::string& json);
  bool is_done() const { return is_done_; }

 private:
  // Each gives how many bytes it took, or 0 to wait for more.
  size_t read_outside(std::string_view text, std::string& json);
  size_t read_word(std::string_view text, std::string& json) const;
  size_t read_quoted(std::string_view text, std::string& json);
  size_t read_fenced(std::string_view text, std::string& json);

  static constexpr char fenced = 'F';

  const Marker* fence_;
  std::string closers_;  // of the lists and objects that are open
  char quote_ = 0;       // of the string that is open
  bool expects_key_ = false;
  bool is_done_ = false;
};

}  // namespace puna
