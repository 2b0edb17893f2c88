#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/marked_text.h"

namespace puna::jinja {

/// Python's types, as far as a template can tell them apart.
enum class Kind : uint8_t {
  undefined,  // holds the name that was missed, if any
  none,
  boolean,
  integer,
  large_integer,  // from JSON, past 64 bits: prints its digits and computes as a float
  floating,
  string,
  markup,  // a string that `safe` or `escape` made
  list,
  tuple,
  view,       // of a dict's keys, values or items
  generator,  // always true, and empty once it has been walked
  dict,
  name_space,
  loop,
  macro,
  builtin,
};

/// The part of a value that copies share.
struct Object {
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  /// Lets go of every other object.
  virtual void release() {}

  size_t bytes = 0;  // as the sandbox counts them
};

class Value {
 public:
  Value() = default;
  Value(Kind kind, std::shared_ptr<Object> object) : kind_(kind), object_(std::move(object)) {}

  static Value none() { return {Kind::none, nullptr}; }
  static Value boolean(bool value);
  static Value integer(int64_t value);
  static Value count(size_t value) { return integer(static_cast<int64_t>(value)); }
  static Value floating(double value);
  /// A string that no sandbox counts, for the template's own text.
  static Value constant(std::string_view text);

  /// The same object under another kind that has the same representation.
  Value as_kind(Kind kind) const { return {kind, object_}; }

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_defined() const { return kind_ != Kind::undefined; }
  /// Neither undefined nor none.
  bool is_given() const { return kind_ > Kind::none; }
  bool is_integral() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_number() const { return kind_ >= Kind::boolean && kind_ <= Kind::floating; }
  bool is_string() const { return is(Kind::string) || is(Kind::markup); }
  bool is_array() const { return is(Kind::list) || is(Kind::tuple); }
  bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::generator; }
  bool is_true() const;

  /// These fail, naming both types, on a value of another kind.
  int64_t to_integer() const;
  double to_double() const;
  const MarkedText& marked() const;
  std::string_view text() const { return marked().text; }
  [[noreturn]] void fail_expecting(std::string_view expected) const;
  /// Fails with the missing name when the value is undefined.
  void require_defined() const;

  /// The caller has checked the kind.
  template <typename Type>
  Type& as() const {
    return static_cast<Type&>(*object_);
  }
  const std::vector<Value>& items() const;
  bool is_same(const Value& other) const;
  std::string_view type_name() const;

 private:
  Kind kind_ = Kind::undefined;
  int64_t bits_ = 0;
  std::shared_ptr<Object> object_;
};

struct String : Object {
  MarkedText marked;
};

struct List : Object {
  void release() override { items.clear(); }

  std::vector<Value> items;
};

/// Keeps the order of insertion. A namespace is one too.
struct Dict : Object {
  void release() override { entries.clear(); }

  std::vector<std::pair<Value, Value>> entries;
  std::map<std::string, size_t, std::less<>> positions;
};

}  // namespace puna::jinja
