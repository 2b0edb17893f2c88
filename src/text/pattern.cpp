#include "text/pattern.h"

#include <array>
#include <new>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "text/unicode.h"

namespace puna {
namespace {

/// For one match. The published patterns go back over a run once or twice, so this allows runs of 100 MB.
constexpr uint32_t most_backtracking_steps = 250'000'000;
constexpr uint32_t most_backtracking_kibibytes = 256 << 10;

template <auto Release>
struct Releaser {
  void operator()(auto* pointer) const { Release(pointer); }
};

std::string describe_error(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR as_subject(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

struct Pattern::Compiled {
  std::string source;
  std::unique_ptr<pcre2_code, Releaser<pcre2_code_free>> code;
  std::unique_ptr<pcre2_match_context, Releaser<pcre2_match_context_free>> limits;

  bool match(std::string_view text, size_t from, pcre2_match_data* data) const {
    const auto attempt = [&](uint32_t options) {
      return pcre2_match(code.get(), as_subject(text), text.size(), from, options | PCRE2_NO_UTF_CHECK, data,
                         limits.get());
    };
    int result = attempt(0);
    // A repeated group can outgrow the machine stack, where the interpreter uses the heap.
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = attempt(PCRE2_NO_JIT);
    if (result < PCRE2_ERROR_NOMATCH) {
      fail("the tokenizer's pattern {} cannot split this text: {}", quote(source), describe_error(result));
    }
    return result >= 0;
  }
};

Pattern::Pattern(std::string_view source) {
  const std::string translated = "(*LF)" + translate_pattern(source);
  auto compiled = std::make_shared<Compiled>();
  compiled->source = source;
  int error = 0;
  PCRE2_SIZE offset = 0;
  compiled->code.reset(pcre2_compile(as_subject(translated), translated.size(),
                                     PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset,
                                     nullptr));
  if (!compiled->code) fail("the tokenizer's pattern {} is not valid: {}", quote(source), describe_error(error));
  pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE);
  compiled->limits.reset(pcre2_match_context_create(nullptr));
  if (!compiled->limits) throw std::bad_alloc();
  pcre2_set_match_limit(compiled->limits.get(), most_backtracking_steps);
  pcre2_set_heap_limit(compiled->limits.get(), most_backtracking_kibibytes);
  compiled_ = std::move(compiled);
}

void Pattern::find_all(std::string_view text, std::vector<ByteRange>& matches) const {
  matches.clear();
  const std::unique_ptr<pcre2_match_data, Releaser<pcre2_match_data_free>> data(pcre2_match_data_create(1, nullptr));
  if (!data) throw std::bad_alloc();
  const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());
  for (size_t from = 0; compiled_->match(text, from, data.get());) {
    const ByteRange match{.begin = found[0], .end = found[1]};
    const bool is_empty = match.begin == match.end;
    if (!is_empty || matches.empty() || matches.back().end != match.end) matches.push_back(match);
    if (match.end == text.size()) break;
    from = match.end + (is_empty ? first_character(text.substr(match.end)).size : 0);
  }
}

}  // namespace puna
