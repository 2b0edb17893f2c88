#include <algorithm>
#include <cstring>
#include <vector>

#include "formats/json_settings.h"
#include "formats/safetensors.h"
#include "model_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  puna::fuzzing::read_model_file({bytes, size}, puna::open_safetensors_file);

  // Most mutations spoil the header's length, so the input is also tried as a header alone, and as config.json.
  constexpr size_t data_size = 256;
  const uint64_t length = size;
  std::vector<uint8_t> file(sizeof length + size + data_size);
  std::memcpy(file.data(), &length, sizeof length);
  std::copy_n(bytes, size, file.begin() + sizeof length);
  puna::fuzzing::read_model_file(file, puna::open_safetensors_file);
  try {
    puna::parse_json_settings({reinterpret_cast<const char*>(bytes), size}, "config.json");
  } catch (const puna::Error&) {
    return 0;
  }
  return 0;
}
