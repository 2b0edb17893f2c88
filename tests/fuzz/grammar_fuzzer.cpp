// GBNF and regular expressions.
#include "formats.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using Kind = puna::grammar::Format::Kind;
  const std::string source(reinterpret_cast<const char*>(data), size);
  puna::testing::walk_format({source.find("::=") == std::string::npos ? Kind::regex : Kind::gbnf, source});
  return 0;
}
