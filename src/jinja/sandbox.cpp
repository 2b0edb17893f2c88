#include "jinja/sandbox.h"

#include <algorithm>

#include "base/error.h"

namespace puna::jinja {
namespace {

constexpr size_t allocation_overhead = 64;

}  // namespace

Sandbox::~Sandbox() {
  for (const auto& object : objects_) object->release();
}

Value Sandbox::string(MarkedText text) {
  check_string(text.text.size());
  auto object = make<String>();
  grow(*object, text.text.size() + text.literal.size() * sizeof(ByteRange));
  object->marked = std::move(text);
  return {Kind::string, std::move(object)};
}

Value Sandbox::list(std::vector<Value> items, Kind kind) {
  check_items(items.size());
  step(items.size() / 4);
  auto object = make<List>();
  grow(*object, items.size() * sizeof(Value));
  object->items = std::move(items);
  return {kind, std::move(object)};
}

Value Sandbox::dict(std::initializer_list<std::pair<std::string_view, Value>> entries) {
  Value result(Kind::dict, make<Dict>());
  for (const auto& [key, item] : entries) set(result, key, item);
  return result;
}

void Sandbox::push(const Value& list, Value item) {
  auto& object = list.as<List>();
  check_items(object.items.size() + 1);
  grow(object, sizeof(Value));
  object.items.push_back(std::move(item));
}

/// Keys that Python takes for equal get the same text. All but strings start with a byte that UTF-8 lacks.
std::string_view Sandbox::key_text(const Value& key, std::string& storage) {
  if (key.is_string()) {
    step(1 + key.text().size() / 32);
    return key.text();
  }
  const Level level(*this);
  storage = "\xFF";
  if (key.is_integral()) {
    storage += std::to_string(key.to_integer());
  } else if (key.is_number()) {
    storage += fmt::format("{}", key.to_double());
  } else if (key.is(Kind::tuple)) {
    for (const Value& item : key.items()) {
      if (item.is(Kind::tuple)) item.fail_expecting("a string or a number in a key");
      std::string item_storage;
      storage.append("\xFE").append(key_text(item, item_storage));
      check_string(storage.size());
    }
  } else if (key.is_given()) {
    key.fail_expecting("a string, a number or a tuple as a key");
  } else {
    storage += key.type_name();
  }
  return storage;
}

void Sandbox::set(const Value& dict, const Value& key, Value item) {
  auto& object = dict.as<Dict>();
  std::string storage;
  const auto [place, is_new] = object.positions.emplace(key_text(key, storage), object.entries.size());
  if (is_new) {
    object.entries.emplace_back(key, Value());
    grow(object, 2 * (sizeof(Value) + allocation_overhead) + place->first.size());
  }
  object.entries[place->second].second = std::move(item);
}

const Value* Sandbox::find(const Value& dict, const Value& key) {
  const auto& object = dict.as<Dict>();
  std::string storage;
  const auto place = object.positions.find(key_text(key, storage));
  return place == object.positions.end() ? nullptr : &object.entries[place->second].second;
}

void Sandbox::erase(const Value& dict, const Value& key) {
  auto& object = dict.as<Dict>();
  std::string storage;
  const auto place = object.positions.find(key_text(key, storage));
  if (place == object.positions.end()) return;
  step(object.entries.size());
  const size_t removed = place->second;
  object.positions.erase(place);
  object.entries.erase(object.entries.begin() + static_cast<ptrdiff_t>(removed));
  for (auto& [text, position] : object.positions) position -= position > removed ? 1 : 0;
}

void Sandbox::adopt(const std::shared_ptr<Object>& object, size_t bytes) {
  step(2);
  objects_.push_back(object);
  grow(*object, bytes + allocation_overhead);
}

void Sandbox::grow(Object& object, size_t bytes) {
  copy(bytes);
  object.bytes += bytes;
  bytes_ += bytes;
  if (bytes_ > next_sweep_) sweep();
}

void Sandbox::sweep() {
  // Newest first, since a container is mostly newer than what it holds.
  for (auto object = objects_.rbegin(); object != objects_.rend(); ++object) {
    if (object->use_count() > 1) continue;
    bytes_ -= (*object)->bytes;
    object->reset();
  }
  std::erase(objects_, nullptr);
  if (bytes_ > limits_.memory_bytes) fail("the template holds more than {} bytes of values", limits_.memory_bytes);
  next_sweep_ = bytes_ + bytes_ / 4 + (size_t{64} << 10);
}

void Sandbox::check_string(size_t bytes) const {
  if (bytes > limits_.string_bytes) fail("a string or the output is longer than {} bytes", limits_.string_bytes);
}

void Sandbox::check_items(size_t count) const {
  if (count > limits_.items) fail("a list has more than {} items", limits_.items);
}

void Sandbox::fail_steps() const { fail("the template takes more than {} steps", limits_.steps); }

void Sandbox::fail_depth() { fail("calls or values nest more than {} levels deep", max_depth); }

}  // namespace puna::jinja
