#include "models/open_checkpoint.h"

#include <algorithm>

#include "base/error.h"
#include "base/folders.h"
#include "formats/ggml_file.h"
#include "formats/gguf.h"
#include "formats/json_settings.h"
#include "formats/safetensors.h"
#include "models/import.h"
#include "models/import_modules.h"
#include "models/import_whisper.h"
#include "text/import_tokenizer.h"

namespace puna {
namespace {

namespace fs = std::filesystem;

/// The folder's own name, or the repository's for models--ORG--REPO/snapshots/COMMIT in the Hugging Face cache.
std::string model_name(const fs::path& folder) {
  const fs::path path = fs::canonical(folder);
  const std::string repository = path.parent_path().parent_path().filename().string();
  const bool is_cached = path.parent_path().filename() == "snapshots" && repository.starts_with("models--");
  return is_cached ? repository.substr(repository.rfind("--") + 2) : path.filename().string();
}

void import_sampling(const Metadata& generation, Metadata& into) {
  for (const auto& [from, to] : {Rename{"temperature", "temp"}, Rename{"top_p", "top_p"}, Rename{"min_p", "min_p"},
                                 Rename{"repetition_penalty", "penalty_repeat"}}) {
    if (const auto value = generation.find<double>(from)) {
      into.set(fmt::format("general.sampling.{}", to), static_cast<float>(*value));
    }
  }
  if (const auto count = generation.find<int64_t>("top_k")) {
    into.set("general.sampling.top_k", static_cast<int32_t>(std::clamp<int64_t>(*count, 0, INT32_MAX)));
  }
  std::vector<int32_t> suppressed;
  for (const int64_t id : generation.get<std::vector<int64_t>>("suppress_tokens", {}))
    suppressed.push_back(static_cast<int32_t>(std::clamp<int64_t>(id, -1, INT32_MAX)));
  if (!suppressed.empty()) into.set("tokenizer.ggml.suppress_tokens", suppressed);
  if (!generation.get("do_sample", true)) into.set("general.sampling.temp", 0.0F);
}

Checkpoint open_folder(const fs::path& folder) {
  Checkpoint checkpoint = open_safetensors_folder(folder);
  const std::optional<fs::path> generation_path = find_in_folder(folder, "generation_config.json");
  const Metadata generation = generation_path ? read_json_settings(*generation_path) : Metadata();
  const Modules modules = import_modules(folder);
  try {
    checkpoint = import_model(std::move(checkpoint), modules.pooling);
    add_projections(modules, checkpoint);
    import_sampling(generation, checkpoint.metadata);
    import_alignment_heads(generation, checkpoint.metadata);
  } catch (const Error& error) {
    fail("{}: {}", folder.string(), error.what());
  }
  checkpoint.metadata.set("general.name", model_name(folder));
  import_tokenizer(folder, checkpoint.tensors.at("token_embd.weight").rows(), checkpoint.metadata);
  return checkpoint;
}

}  // namespace

Checkpoint open_checkpoint(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return open_folder(path);
  return is_ggml_file(path) ? import_whisper_file(path) : open_gguf(path);
}

}  // namespace puna
