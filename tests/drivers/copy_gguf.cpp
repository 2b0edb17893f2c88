// copy_gguf INPUT OUTPUT [TYPE]: writes a GGUF file or a safetensors folder as one GGUF file, cast to a float type.
#include <cstdio>
#include <exception>

#include "formats/gguf.h"
#include "formats/safetensors.h"
#include "formats/transforms.h"

int main(int count, char** arguments) try {
  using namespace puna;
  if (count < 3) return 2;
  Checkpoint checkpoint =
      std::filesystem::is_directory(arguments[1]) ? open_safetensors_folder(arguments[1]) : open_gguf(arguments[1]);
  if (const TensorType* type = count > 3 ? find_tensor_type(arguments[3]) : nullptr) {
    for (auto& [name, tensor] : checkpoint.tensors) tensor = cast(tensor, *type);
  }
  write_gguf(checkpoint, arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
