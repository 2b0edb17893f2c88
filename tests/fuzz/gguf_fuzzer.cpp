#include "formats/gguf.h"
#include "model_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  puna::fuzzing::read_model_file({bytes, size}, puna::open_gguf);
  return 0;
}
