#include "formats/ggml_file.h"
#include "model_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  puna::fuzzing::read_model_file({bytes, size}, puna::open_whisper_file);
  puna::fuzzing::read_model_file({bytes, size}, puna::open_silero_file);
  return 0;
}
