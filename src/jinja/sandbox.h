#pragma once

#include "jinja/limits.h"
#include "jinja/value.h"

namespace puna::jinja {

/// Owns the values of one rendering and holds it to its limits.
///
/// The sandbox keeps a reference to every object. So destroying one never destroys another, however deeply they
/// nest, and cycles end with the sandbox. Its values are of no use after that.
class Sandbox {
 public:
  explicit Sandbox(const Limits& limits = {}) : limits_(limits) {}
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  template <typename Type>
  std::shared_ptr<Type> make() {
    auto object = std::make_shared<Type>();
    adopt(object, sizeof(Type));
    return object;
  }
  Value string(MarkedText text);
  Value string(std::string_view text) { return string(MarkedText{.text = std::string(text)}); }
  Value list(std::vector<Value> items = {}, Kind kind = Kind::list);
  Value dict(std::initializer_list<std::pair<std::string_view, Value>> entries = {});

  void push(const Value& list, Value item);
  void set(const Value& dict, const Value& key, Value item);
  void set(const Value& dict, std::string_view key, Value item) { set(dict, string(key), std::move(item)); }
  /// Null when the key is absent. Valid until the dict changes.
  const Value* find(const Value& dict, const Value& key);
  void erase(const Value& dict, const Value& key);

  void step(uint64_t count = 1) {
    steps_ += count;
    if (steps_ > limits_.steps) fail_steps();
  }
  /// Counts the work of looking at each byte of a text.
  void scan(std::string_view text) { step(1 + text.size() / 4); }
  /// Counts the work of copying or comparing bytes in bulk.
  void copy(size_t bytes) { step(1 + bytes / 256); }
  /// Counts more memory for `object`, for as long as it lives.
  void grow(Object& object, size_t bytes);
  void check_string(size_t bytes) const;
  void check_items(size_t count) const;

  /// One level of recursion, for as long as it lives.
  class Level {
   public:
    explicit Level(Sandbox& sandbox) : sandbox_(sandbox) {
      sandbox.step();
      if (sandbox.depth_ == max_depth) fail_depth();
      ++sandbox.depth_;
    }
    ~Level() { --sandbox_.depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    Sandbox& sandbox_;
  };

 private:
  [[noreturn]] void fail_steps() const;
  [[noreturn]] static void fail_depth();
  void adopt(const std::shared_ptr<Object>& object, size_t bytes);
  void sweep();
  std::string_view key_text(const Value& key, std::string& storage);

  Limits limits_;
  std::vector<std::shared_ptr<Object>> objects_;
  uint64_t steps_ = 0;
  size_t bytes_ = 0;
  size_t next_sweep_ = 0;
  int depth_ = 0;
};

}  // namespace puna::jinja
