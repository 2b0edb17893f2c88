// JSON Schema.
#include "formats.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  puna::testing::walk_format({.source = std::string(reinterpret_cast<const char*>(data), size)});
  return 0;
}
