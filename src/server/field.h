#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace puna::server {

/// A place in a request's JSON, which may be empty. A null counts as empty. Each reader fails with an ApiError that
/// names the place.
class Field {
 public:
  enum class Kind : uint8_t { missing, boolean, number, text, array, object };

  Kind kind() const;
  bool is(Kind wanted) const { return kind() == wanted; }
  explicit operator bool() const { return is_present_; }
  /// "messages[2].content"
  const std::string& name() const { return name_; }

  /// A member of an empty place is empty too.
  Field operator[](std::string_view key) const;
  /// The first of these members that is there, or else the first.
  Field any_of(std::initializer_list<std::string_view> keys) const;
  /// Both give nothing for an empty place.
  std::vector<Field> items(size_t most = most_items) const;
  std::vector<std::pair<std::string_view, Field>> members() const;

  /// These fail for an empty place, unless they have a fallback.
  std::string_view text(std::optional<std::string_view> fallback = {}) const;
  bool boolean(std::optional<bool> fallback = {}) const;
  double number(std::optional<double> fallback = {}) const;
  int64_t integer(int64_t least, int64_t most) const;
  /// Nothing for an empty place, and for -1, with which llama-server's clients say "no limit" or "any".
  std::optional<size_t> count(size_t least = 0, size_t most = INT64_MAX) const;
  /// The index of the text among the choices.
  size_t choice(std::initializer_list<std::string_view> choices) const;
  /// As JSON text.
  std::string dump() const;

  [[noreturn]] void fail_expecting(std::string_view expected) const;
  [[noreturn]] void refuse(std::string_view reason) const;

  static constexpr size_t most_items = size_t{1} << 21;

 private:
  friend class JsonDocument;
  struct Access;

  std::array<uint64_t, 2> element_{};  // the parser's, whose header is too heavy to include here
  bool is_present_ = false;
  std::string name_;
};

/// A parsed JSON object or array. It outlives its fields and their texts.
class JsonDocument {
 public:
  /// Blank text is an empty object. `source` names it in messages.
  JsonDocument(std::string_view text, std::string_view source, bool is_array = false);
  ~JsonDocument();

  const Field& root() const { return root_; }

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
  Field root_;
};

}  // namespace puna::server
