#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "base/error.h"
#include "grammar/json_value.h"
#include "grammar/numbers.h"

namespace puna::grammar {

/// A set of JSON values, by its number in Schemas.
using Schema = uint32_t;
inline constexpr Schema any_value = 0;
inline constexpr Schema no_value = 1;

/// The values of one type that meet some conditions. The defaults set none.
struct Shape {
  struct Property {
    std::string name;
    Schema value = any_value;
    bool is_required = false;
  };
  struct OtherKeys {
    Language keys = anything;
    Schema value = any_value;
  };

  JsonType type = JsonType::null;
  Language text = anything;  // a string's characters, or a number's decimals
  bool is_utf8 = false;      // `text` is known to have no other bytes
  bool is_integer = false;
  Language spelling = anything;  // of a number, where the schema shows one

  std::vector<Schema> first_items;
  Schema later_items = any_value;
  uint32_t least_items = 0;
  uint32_t most_items = unbounded;

  std::vector<Property> properties;
  std::vector<OtherKeys> other_keys = {{}};  // they share no key, and hold all between them
  bool lists_keys = false;
  bool invites_other_keys = false;

  /// As in llama.cpp, an object that lists its keys is written with no others, unless the schema speaks of them.
  bool is_closed() const { return lists_keys && !invites_other_keys; }
  Schema item(size_t index) const { return index < first_items.size() ? first_items[index] : later_items; }
};

/// The values that have any of the shapes.
struct Shapes {
  std::vector<Shape> list;
  bool is_whole = true;  // otherwise values were left out or a keyword was, so the set cannot be negated

  static Shapes everything();
  void add(Shapes other);
};

/// A condition that no grammar of a fair size can express.
class Unenforceable : public Error {
 public:
  using Error::Error;
};

/// The algebra of schemas. Each is worked out only when it is needed, so they may refer to each other in circles.
class Schemas {
 public:
  explicit Schemas(Automaton& automaton);

  Schema define(std::function<Shapes()> work_out);
  Schema both(Schema first, Schema second);
  Schema negation(Schema schema);
  const Shapes& shapes(Schema schema);

  Shapes intersect(const Shapes& first, const Shapes& second);
  Shapes subtract(Shapes first, const Shapes& second);
  Schema value_of(const Shape& object, std::string_view key);

  void pass_over(std::string_view keyword, std::string_view reason);
  /// The keywords that were passed over so far, each with the reason.
  const std::map<std::string, std::string>& unenforced() const { return unenforced_; }

 private:
  struct Entry {
    std::function<Shapes()> work_out;
    std::vector<Schema> parts;  // that it is the intersection of
    std::optional<Schema> negation;
    bool is_negative = false;
    bool is_busy = false;
    std::optional<Shapes> shapes;
  };

  Shapes intersect_parts(const std::vector<Schema>& parts);
  Shapes negate(Schema schema);
  Shape intersect(Shape first, const Shape& second);
  void subtract(const Shape& first, const Shape& second, Shapes& rest);
  void subtract_array(const Shape& first, const Shape& second, Shapes& rest);
  void subtract_object(const Shape& first, const Shape& second, Shapes& rest);
  Shape::Property& property_of(Shape& object, const std::string& name);
  /// False when in doubt.
  bool is_void(const Shape& shape, size_t depth = 3);
  bool is_void(Schema schema, size_t depth);
  void spend(const Shape& shape);

  Automaton& automaton_;
  Numbers numbers_;
  std::deque<Entry> entries_;
  std::map<std::vector<Schema>, Schema> intersections_;
  std::map<std::string, std::string> unenforced_;
  size_t depth_ = 0;
  size_t work_ = 0;
};

}  // namespace puna::grammar
