#include <algorithm>
#include <array>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/format.h"
#include "jinja/text.h"

namespace puna::jinja {
namespace {

template <Ends ends>
Value strip_method(const Call& call) {
  return strip(call.sandbox, call.self, call.argument(0, "chars"), ends);
}

template <Case wanted>
Value case_method(const Call& call) {
  return change_case(call.sandbox, call.self, wanted);
}

Value split_at_space(const Call& call, Search search) {
  const std::string_view text = call.self.text();
  call.sandbox.scan(text);
  std::vector<ByteRange> words;
  for (size_t position = skip_space(text, 0); position < text.size(); position = skip_space(text, position)) {
    const size_t begin = position;
    while (position < text.size() && !is_space(character_at(text, position).code)) ++position;
    words.push_back({begin, position});
    call.sandbox.check_items(words.size());
  }
  if (search.most >= 0 && std::ssize(words) > search.most) {
    // What is not split stays whole, to the end of the text.
    if (search.from_end) words.erase(words.begin(), words.end() - search.most - 1);
    words.resize(static_cast<size_t>(search.most) + 1);
    (search.from_end ? words.front().begin : words.back().end) = search.from_end ? 0 : text.size();
  }
  Value pieces = call.sandbox.list();
  for (const ByteRange word : words) call.sandbox.push(pieces, substring(call.sandbox, call.self, word));
  return pieces;
}

Value split_at(const Call& call, const Value& separator, Search search) {
  if (separator.text().empty()) fail("the separator is empty");
  Value pieces = call.sandbox.list();
  size_t begin = 0;
  for (const size_t position : find_all(call.sandbox, call.self.text(), separator.text(), search)) {
    call.sandbox.push(pieces, substring(call.sandbox, call.self, {begin, position}));
    begin = position + separator.text().size();
  }
  call.sandbox.push(pieces, substring(call.sandbox, call.self, {begin, call.self.text().size()}));
  return pieces;
}

template <bool from_end>
Value split(const Call& call) {
  const Value separator = call.argument(0, "sep");
  const Search search{.most = call.integer(1, "maxsplit", -1), .from_end = from_end};
  return separator.is_given() ? split_at(call, separator, search) : split_at_space(call, search);
}

template <bool from_end>
Value partition(const Call& call) {
  const Value pieces = split_at(call, call.required(0, "sep"), {.most = 1, .from_end = from_end});
  const Value& first = pieces.items().front();
  const Value& last = pieces.items().back();
  if (pieces.items().size() == 1) {
    const Value empty = call.sandbox.string("");
    return call.sandbox.list({from_end ? empty : first, empty, from_end ? first : empty}, Kind::tuple);
  }
  // The separator is cut from the text, not taken from the argument, so that it keeps the text's marks.
  const ByteRange middle{first.text().size(), call.self.text().size() - last.text().size()};
  return call.sandbox.list({first, substring(call.sandbox, call.self, middle), last}, Kind::tuple);
}

/// The part of the text between the optional second and third arguments.
Value searched_part(const Call& call) {
  if (call.positional.size() < 2) return call.self;
  return slice(call.sandbox, call.self, call.positional[1], call.argument(2, "end", Value::none()), Value::none());
}

template <bool from_end>
Value find(const Call& call) {
  const Value part = searched_part(call);
  const auto found = find_all(call.sandbox, part.text(), call.required(0, "sub").text(), {1, from_end});
  if (found.empty()) return Value::integer(-1);
  const Value skipped = slice(call.sandbox, call.self, Value::none(), Value::integer(call.integer(1, "start", 0)), {});
  return Value::count(count_characters(skipped.text()) + count_characters(part.text().substr(0, found.front())));
}

template <bool from_end>
Value require_position(const Call& call) {
  Value position = find<from_end>(call);
  if (position.to_integer() < 0) fail("the string does not hold {}", quote(call.required(0, "sub").text()));
  return position;
}

Value count(const Call& call) {
  return Value::count(find_all(call.sandbox, searched_part(call).text(), call.required(0, "sub").text(), {}).size());
}

template <Ends end>
Value has_affix(const Call& call) {
  const Value part = searched_part(call);
  const Value given = call.required(0, "affix");
  const Value affixes = given.is_array() ? given : call.sandbox.list({given});
  return Value::boolean(std::ranges::any_of(affixes.items(), [&](const Value& affix) {
    call.sandbox.copy(affix.text().size());
    return end == Ends::left ? part.text().starts_with(affix.text()) : part.text().ends_with(affix.text());
  }));
}

template <Ends end>
Value remove_affix(const Call& call) {
  const size_t size = call.self.text().size();
  const size_t cut = has_affix<end>(call).is_true() ? call.required(0, "affix").text().size() : 0;
  return substring(call.sandbox, call.self, end == Ends::left ? ByteRange{cut, size} : ByteRange{0, size - cut});
}

template <bool (*... classes)(int32_t)>
Value consists_of(const Call& call) {
  const std::string_view text = call.self.text();
  call.sandbox.scan(text);
  for (size_t position = 0; position < text.size();) {
    const Character character = character_at(text, position);
    if (!(classes(character.code) || ...)) return Value::boolean(false);
    position += character.size;
  }
  return Value::boolean(!text.empty());
}

template <bool upper>
Value is_in_case(const Call& call) {
  return Value::boolean(has_only_case(call.sandbox, call.self.text(), upper));
}

template <char alignment>
Value justify(const Call& call) {
  const Value fill = call.argument(1, "fillchar", call.sandbox.string(" "));
  return pad(call.sandbox, call.self, call.required(0, "width").to_integer(), alignment, fill.text());
}

Value fill_with_zeros(const Call& call) {
  const std::string_view text = call.self.text();
  const size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const auto size = static_cast<int64_t>(length(call.sandbox, call.self));
  TextBuilder out(call.sandbox);
  out.add(call.self.marked(), {0, sign});
  out.add_repeated("0", std::max(call.required(0, "width").to_integer(), size) - size);
  out.add(call.self.marked(), {sign, text.size()});
  return out.finish();
}

Value join(const Call& call) {
  const Value pieces = elements(call.sandbox, call.required(0, "iterable"));
  TextBuilder out(call.sandbox);
  for (const Value& piece : pieces.items()) {
    if (&piece != pieces.items().data()) out.add(call.self.marked());
    out.add(piece.marked());
  }
  return out.finish();
}

Value replace_method(const Call& call) {
  return replace(call.sandbox, call.self, call.required(0, "old"), call.required(1, "new"),
                 call.integer(2, "count", -1));
}

Value split_lines_method(const Call& call) { return split_lines(call.sandbox, call.self, call.flag(0, "keepends")); }

constexpr auto table = std::to_array<NamedFunction>({
    {"capitalize", case_method<Case::capitalized>},
    {"count", count},
    {"endswith", has_affix<Ends::right>},
    {"find", find<false>},
    {"format", format_braces},
    {"index", require_position<false>},
    {"isalnum", consists_of<is_letter, is_digit>},
    {"isalpha", consists_of<is_letter>},
    {"isdigit", consists_of<is_digit>},
    {"islower", is_in_case<false>},
    {"isspace", consists_of<is_space>},
    {"isupper", is_in_case<true>},
    {"join", join},
    {"ljust", justify<'<'>},
    {"lower", case_method<Case::lower>},
    {"lstrip", strip_method<Ends::left>},
    {"partition", partition<false>},
    {"removeprefix", remove_affix<Ends::left>},
    {"removesuffix", remove_affix<Ends::right>},
    {"replace", replace_method},
    {"rfind", find<true>},
    {"rindex", require_position<true>},
    {"rjust", justify<'>'>},
    {"rpartition", partition<true>},
    {"rsplit", split<true>},
    {"rstrip", strip_method<Ends::right>},
    {"split", split<false>},
    {"splitlines", split_lines_method},
    {"startswith", has_affix<Ends::left>},
    {"strip", strip_method<Ends::both>},
    {"title", case_method<Case::title>},
    {"upper", case_method<Case::upper>},
    {"zfill", fill_with_zeros},
});

}  // namespace

FunctionTable string_methods() { return table; }

}  // namespace puna::jinja
