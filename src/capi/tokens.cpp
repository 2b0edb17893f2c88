#include "capi/arguments.h"
#include "capi/errors.h"
#include "capi/model.h"

using namespace puna;
using namespace puna::capi;

namespace {

/// A later version's flag must not be ignored.
void check_flags(uint32_t flags, uint32_t known) {
  if ((flags & ~known) != 0) fail_usage("flags has the unknown bits {:#x}", flags & ~known);
}

template <typename Items, typename Item>
size_t copy_what_fits(const Items& all, std::span<Item> room) {
  std::copy_n(all.begin(), std::min(all.size(), room.size()), room.begin());
  return all.size();
}

}  // namespace

puna_error* puna_tokenize(const puna_model* model, const char* text, size_t size, uint32_t flags, puna_token* tokens,
                          size_t capacity, size_t* count) {
  return guard([&] {
    size_t& total = result(count, "count");
    check_flags(flags, PUNA_ADD_SPECIAL | PUNA_PARSE_SPECIAL);
    const EncodeOptions options{(flags & PUNA_ADD_SPECIAL) != 0, (flags & PUNA_PARSE_SPECIAL) != 0};
    total = copy_what_fits(model_of(model)->loaded().tokenizer().encode(any_text(text, size, "text"), options),
                           items(tokens, capacity, "tokens"));
  });
}

puna_error* puna_detokenize(const puna_model* model, const puna_token* tokens, size_t count, uint32_t flags, char* text,
                            size_t capacity, size_t* size) {
  return guard([&] {
    size_t& total = result(size, "size");
    check_flags(flags, PUNA_SHOW_SPECIAL | PUNA_CONTINUATION);
    const DecodeOptions options{(flags & PUNA_SHOW_SPECIAL) != 0, (flags & PUNA_CONTINUATION) != 0};
    total = copy_what_fits(model_of(model)->loaded().tokenizer().decode(items(tokens, count, "tokens"), options),
                           items(text, capacity, "text"));
  });
}

puna_error* puna_token_ends_reply(const puna_model* model, puna_token token, int32_t* ends) {
  return guard([&] {
    int32_t& answer = result(ends, "ends");
    const LoadedModel& loaded = model_of(model)->loaded();
    loaded.decoder().check(std::span(&token, 1));
    answer = loaded.tokenizer().ends_generation(token) ? 1 : 0;
  });
}
