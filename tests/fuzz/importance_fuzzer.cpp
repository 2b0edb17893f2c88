#include "model_file.h"
#include "tools/importance.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  puna::fuzzing::read_model_file({bytes, size}, [](const std::filesystem::path& path) {
    const puna::Importance read = puna::read_importance(path);
    puna::Importance twice = read;
    twice.add(read);
    return puna::Checkpoint();
  });
  return 0;
}
