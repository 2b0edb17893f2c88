#include "grammar/schema_references.h"

#include <charconv>
#include <ranges>

#include "base/strings.h"

namespace puna::grammar {
namespace {

/// Each schema below an `$id` keeps a copy of it.
constexpr size_t longest_address = 2048;

/// An address with no fragment, as seen from another.
std::string absolute(std::string_view base, std::string_view address) {
  if (address.empty()) return std::string(base);
  if (address.find(':') < address.find('/')) return std::string(address);
  const size_t host = base.find("//");
  if (address.starts_with('/'))
    return std::string(base.substr(0, host == base.npos ? 0 : base.find('/', host + 2))).append(address);
  if (address.starts_with("./")) address.remove_prefix(2);
  return std::string(base.substr(0, base.rfind('/') + 1)).append(address);
}

std::string decode_percents(std::string_view text) {
  std::string decoded;
  for (; !text.empty(); text.remove_prefix(1)) {
    uint8_t byte = text[0];
    if (byte == '%' && text.size() > 2 && std::from_chars(&text[1], &text[1] + 2, byte, 16).ec == std::errc())
      text.remove_prefix(2);
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

const JsonValue* find_child(const JsonValue& parent, std::string_view step) {
  std::string key;
  for (size_t index = 0; index < step.size(); ++index)
    key += step[index] == '~' && index + 1 < step.size() ? (step[++index] == '1' ? '/' : '~') : step[index];
  if (!parent.is(JsonType::array)) return parent.find(key);
  size_t number = SIZE_MAX;
  std::from_chars(step.begin(), step.end(), number);
  return number < parent.items.size() ? &parent.items[number] : nullptr;
}

bool is_one_of(std::string_view key, std::initializer_list<std::string_view> keys) {
  return std::ranges::find(keys, key) != keys.end();
}

}  // namespace

SchemaReferences::SchemaReferences(const JsonValue& root) : named_{{"", &root}} { index(root, ""); }

void SchemaReferences::index(const JsonValue& schema, std::string base) {
  const auto text_of = [&](std::string_view key) {
    const JsonValue* value = schema.find(key);
    return value != nullptr && value->is(JsonType::string) ? std::string_view(value->text) : "";
  };
  // Early drafts have `id`, and write an anchor as its fragment.
  const std::string_view id = text_of(text_of("$id").empty() ? "id" : "$id");
  if (!id.empty() && !id.starts_with('#')) {
    base = absolute(base, id.substr(0, id.find('#'))).substr(0, longest_address);
    named_.emplace(base, &schema);
  }
  for (const std::string_view anchor :
       {text_of("$anchor"), text_of("$dynamicAnchor"), id.starts_with('#') ? id.substr(1) : ""}) {
    if (!anchor.empty()) named_.emplace(base + '#' + std::string(anchor), &schema);
  }
  if (schema.find("$ref") != nullptr) bases_.emplace(&schema, base);
  for (size_t number = 0; number < schema.items.size(); ++number) {
    const std::string_view key = schema.is(JsonType::object) ? std::string_view(schema.keys[number]) : "";
    if (is_one_of(key, {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"})) {
      for (const JsonValue& member : schema.items[number].items) index(member, base);
    } else if (!is_one_of(key, {"const", "enum", "default", "examples"})) {
      index(schema.items[number], base);
    }
  }
}

const JsonValue* SchemaReferences::resolve(const JsonValue& from, std::string_view reference) const {
  const size_t mark = std::min(reference.find('#'), reference.size());
  const auto base = bases_.find(&from);
  const std::string address = absolute(base == bases_.end() ? "" : base->second, reference.substr(0, mark));
  const std::string fragment = decode_percents(reference.substr(std::min(mark + 1, reference.size())));
  const bool is_anchor = !fragment.empty() && !fragment.starts_with('/');
  const auto found = named_.find(is_anchor ? address + '#' + fragment : address);
  const JsonValue* target = found == named_.end() ? nullptr : found->second;
  const std::vector<std::string_view> steps = split(fragment, '/');
  for (const std::string_view step : steps | std::views::drop(1)) {
    if (target != nullptr) target = find_child(*target, step);
  }
  return target;
}

}  // namespace puna::grammar
