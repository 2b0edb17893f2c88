#include "text/load_tokenizer.h"

#include "base/error.h"
#include "formats/gguf.h"
#include "text/import_tokenizer.h"

namespace puna {

Tokenizer load_tokenizer(const std::filesystem::path& path) {
  Metadata metadata;
  if (is_directory(path)) {
    import_tokenizer(path, 0, metadata);
  } else {
    metadata = open_gguf(path).metadata;
  }
  try {
    return Tokenizer(metadata);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace puna
