// Any template either renders, with well-formed marks, or fails with an Error.
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "jinja/json.h"
#include "jinja/template.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace puna;
  constexpr std::string_view variables = R"({
    "text": " héllo, wörld😀\n", "numbers": [3, 1, 2.5], "big": [18446744073709551615], "tools": null,
    "messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "", "tool_calls": [{}]}]})";
  try {
    const jinja::Template parsed({reinterpret_cast<const char*>(data), size});
    jinja::Sandbox sandbox({.steps = 50'000, .string_bytes = 1 << 16, .items = 10'000, .memory_bytes = 1 << 22});
    const MarkedText result = parsed.render(sandbox, jinja::read_json(sandbox, variables, true));
    size_t earliest = 0;
    for (const ByteRange range : result.literal) {
      if (range.begin < earliest || range.end <= range.begin || range.end > result.text.size()) std::abort();
      earliest = range.end + 1;
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
