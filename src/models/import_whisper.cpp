#include "models/import_whisper.h"

#include <algorithm>

#include "base/error.h"
#include "formats/ggml_file.h"
#include "models/import.h"
#include "models/speech_shape.h"
#include "models/spoken_languages.h"
#include "text/import_ranks.h"

namespace puna {
namespace {

/// The file spells none of them.
std::vector<std::string> control_tokens(size_t all_tokens, size_t source_rows) {
  constexpr size_t tokens_of_large_v3 = 51866;
  std::vector<std::string> names = {"endoftext", "startoftranscript"};
  for (const SpokenLanguage& language : spoken_languages) names.emplace_back(language.code);
  if (all_tokens != tokens_of_large_v3) names.pop_back();
  names.insert(names.end(), {"translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"});
  for (size_t row = 0; row <= source_rows; ++row) names.push_back(fmt::format("{}.{:02}", row / 50, row % 50 * 2));
  for (std::string& name : names) name = fmt::format("<|{}|>", name);
  return names;
}

}  // namespace

Checkpoint import_whisper_file(const std::filesystem::path& path) {
  Checkpoint source = open_whisper_file(path);
  const std::vector<std::string> tokens = *source.metadata.find_strings(ggml_tokens_key);
  source.metadata.erase(ggml_tokens_key);
  const auto file_type = static_cast<uint32_t>(source.metadata.get<int64_t>("file_type") % 1000);
  try {
    Checkpoint checkpoint = import_model(std::move(source));
    const size_t all = checkpoint.tensors.at("token_embd.weight").rows();
    const std::vector<std::string> controls =
        control_tokens(all, read_speech_shape(checkpoint.metadata).value().source_rows);
    if (all <= controls.size() || all - controls.size() > tokens.size())
      fail("it lists {} tokens, which with {} control tokens do not make its {}", tokens.size(), controls.size(), all);
    import_ranks(std::span(tokens).first(all - controls.size()), controls, checkpoint.metadata);
    checkpoint.metadata.set("general.file_type", file_type);
    checkpoint.metadata.set("general.name", path.stem().string());
    return checkpoint;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

void import_alignment_heads(const Metadata& generation, Metadata& into) {
  std::vector<int32_t> heads;
  for (size_t index = 0;; ++index) {
    const auto pair = generation.find<std::vector<int64_t>>(fmt::format("alignment_heads.{}", index));
    if (!pair) break;
    for (const int64_t number : *pair)
      heads.push_back(static_cast<int32_t>(std::clamp<int64_t>(number, -1, INT32_MAX)));
  }
  if (!heads.empty()) into.set("whisper.alignment_heads", std::move(heads));
}

}  // namespace puna
