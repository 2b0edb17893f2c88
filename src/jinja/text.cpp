#include "jinja/text.h"

#include <algorithm>
#include <cstring>

namespace puna::jinja {
namespace {

void mark(MarkedText& target, ByteRange range) {
  if (range.begin == range.end) return;
  if (!target.literal.empty() && target.literal.back().end == range.begin) {
    target.literal.back().end = range.end;
  } else {
    target.literal.push_back(range);
  }
}

auto first_mark_past(const MarkedText& source, size_t position) {
  return std::ranges::upper_bound(source.literal, position, {}, &ByteRange::end);
}

bool is_literal_at(const MarkedText& source, size_t position) {
  const auto range = first_mark_past(source, position);
  return range != source.literal.end() && range->begin <= position;
}

std::vector<size_t> find_forward(Sandbox& sandbox, std::string_view text, std::string_view needle, int64_t most) {
  std::vector<size_t> found;
  for (size_t position = 0; position <= text.size() && std::ssize(found) != most;) {
    // std::string_view::find is quadratic on repetitive text.
    const void* match = memmem(text.data() + position, text.size() - position, needle.data(), needle.size());
    if (match == nullptr) break;
    position = static_cast<size_t>(static_cast<const char*>(match) - text.data());
    found.push_back(position);
    sandbox.check_items(found.size());
    position += needle.empty() && position < text.size() ? character_at(text, position).size
                                                         : std::max<size_t>(needle.size(), 1);
  }
  sandbox.step(1 + text.size() / 16 + found.size());
  return found;
}

bool is_line_break(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool starts_word_after(int32_t code, Case wanted) {
  if (wanted == Case::title) return !is_upper(code) && !is_lower(code);
  if (wanted == Case::jinja_title) {
    return is_space(code) || std::u32string_view(U"-({[<").find(static_cast<char32_t>(code)) != std::string::npos;
  }
  return wanted == Case::upper;
}

}  // namespace

void append(MarkedText& target, const MarkedText& source, ByteRange range) {
  const size_t start = target.text.size();
  target.text.append(source.text, range.begin, range.end - range.begin);
  for (auto at = first_mark_past(source, range.begin); at != source.literal.end() && at->begin < range.end; ++at) {
    mark(target,
         {start + std::max(at->begin, range.begin) - range.begin, start + std::min(at->end, range.end) - range.begin});
  }
}

MarkedText all_literal(std::string text) {
  MarkedText result{.text = std::move(text)};
  mark(result, {0, result.text.size()});
  return result;
}

void TextBuilder::add(std::string_view text, bool is_literal) {
  MarkedText& target = string_->marked;
  sandbox_.check_string(target.text.size() + text.size());
  sandbox_.grow(*string_, text.size());
  target.text += text;
  if (is_literal) mark(target, {target.text.size() - text.size(), target.text.size()});
}

void TextBuilder::add(const MarkedText& source, ByteRange range) {
  MarkedText& target = string_->marked;
  const size_t size = range.end - range.begin;
  const size_t marks = target.literal.size();
  sandbox_.check_string(target.text.size() + size);
  append(target, source, range);
  sandbox_.grow(*string_, size + (target.literal.size() - marks) * sizeof(ByteRange));
}

void TextBuilder::add_repeated(std::string_view text, int64_t count) {
  for (int64_t index = 0; index < count; ++index) add(text);
}

void TextBuilder::add_rewritten(const MarkedText& source, const Rewrite& rewrite) {
  sandbox_.scan(source.text);
  size_t copied = 0;
  for (size_t position = 0; position < source.text.size();) {
    const Character character = character_at(source.text, position);
    if (const auto replacement = character.code == stray_byte ? std::nullopt : rewrite(character.code)) {
      add(source, {copied, position});
      add(*replacement, is_literal_at(source, position));
      copied = position + character.size;
    }
    position += character.size;
  }
  add(source, {copied, source.text.size()});
}

Value substring(Sandbox& sandbox, const Value& string, ByteRange range) {
  if (range.end - range.begin == string.text().size()) return string;
  TextBuilder result(sandbox);
  result.add(string.marked(), range);
  return result.finish().as_kind(string.kind());
}

std::vector<uint32_t> character_starts(Sandbox& sandbox, std::string_view text) {
  sandbox.scan(text);
  std::vector<uint32_t> starts;
  starts.reserve(text.size() + 1);
  for (size_t position = 0; position < text.size(); position += character_at(text, position).size) {
    starts.push_back(static_cast<uint32_t>(position));
  }
  starts.push_back(static_cast<uint32_t>(text.size()));
  return starts;
}

std::vector<size_t> find_all(Sandbox& sandbox, std::string_view text, std::string_view needle, Search search) {
  if (needle.size() > text.size()) return {};
  if (!search.from_end) return find_forward(sandbox, text, needle, search.most);
  std::vector<size_t> found = find_forward(sandbox, std::string(text.rbegin(), text.rend()),
                                           std::string(needle.rbegin(), needle.rend()), search.most);
  for (size_t& position : found) position = text.size() - position - needle.size();
  std::ranges::reverse(found);
  return found;
}

Value strip(Sandbox& sandbox, const Value& string, const Value& characters, Ends ends) {
  std::string_view rest = string.text();
  const auto is_stripped = [&](size_t position, Character character) {
    sandbox.step();
    if (!characters.is_given()) return is_space(character.code);
    return !find_all(sandbox, characters.text(), rest.substr(position, character.size), {.most = 1}).empty();
  };
  while (ends != Ends::left && !rest.empty()) {
    const Character last = character_before(rest, rest.size());
    if (!is_stripped(rest.size() - last.size, last)) break;
    rest.remove_suffix(last.size);
  }
  size_t begin = 0;
  while (ends != Ends::right && begin < rest.size()) {
    const Character first = character_at(rest, begin);
    if (!is_stripped(begin, first)) break;
    begin += first.size;
  }
  return substring(sandbox, string, {begin, rest.size()});
}

Value replace(Sandbox& sandbox, const Value& string, const Value& old_text, const Value& new_text, int64_t most) {
  TextBuilder result(sandbox);
  size_t copied = 0;
  for (const size_t position : find_all(sandbox, string.text(), old_text.text(), {.most = most})) {
    result.add(string.marked(), {copied, position});
    result.add(new_text.marked());
    copied = position + old_text.text().size();
  }
  result.add(string.marked(), {copied, string.text().size()});
  return result.finish();
}

Value split_lines(Sandbox& sandbox, const Value& string, bool keep_ends) {
  const std::string_view text = string.text();
  sandbox.scan(text);
  Value lines = sandbox.list();
  size_t begin = 0;
  for (size_t position = 0; position < text.size();) {
    const Character character = character_at(text, position);
    const size_t next = position + (text.substr(position, 2) == "\r\n" ? 2 : character.size);
    if (is_line_break(character.code)) {
      sandbox.push(lines, substring(sandbox, string, {begin, keep_ends ? next : position}));
      begin = next;
    }
    position = next;
  }
  if (begin < text.size()) sandbox.push(lines, substring(sandbox, string, {begin, text.size()}));
  return lines;
}

Value change_case(Sandbox& sandbox, const Value& string, Case wanted) {
  TextBuilder result(sandbox);
  bool to_upper = wanted != Case::lower;
  result.add_rewritten(string.marked(), [&](int32_t code) -> std::optional<std::string> {
    std::string changed = change_case(code, std::exchange(to_upper, starts_word_after(code, wanted)));
    if (changed == encode(code)) return std::nullopt;
    return changed;
  });
  return result.finish().as_kind(string.kind());
}

bool has_only_case(Sandbox& sandbox, std::string_view text, bool upper) {
  sandbox.scan(text);
  bool has_upper = false;
  bool has_lower = false;
  for (size_t position = 0; position < text.size();) {
    const Character character = character_at(text, position);
    has_upper |= is_upper(character.code);
    has_lower |= is_lower(character.code);
    position += character.size;
  }
  return has_upper == upper && has_lower != upper;
}

}  // namespace puna::jinja
