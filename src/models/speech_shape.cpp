#include "models/speech_shape.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/strings.h"

namespace puna {
namespace {

/// As BLOCK.HEAD. OpenAI published these with the models, whose .bin files lack them.
constexpr auto published_heads = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"tiny.en", "1.0 2.0 2.5 3.0 3.1 3.2 3.3 3.4"},
     {"tiny", "2.2 3.0 3.2 3.3 3.4 3.5"},
     {"base.en", "3.3 4.7 5.1 5.5 5.7"},
     {"base", "3.1 4.2 4.3 4.7 5.1 5.2 5.4 5.6"},
     {"small.en", "6.6 7.0 7.3 7.8 8.2 8.5 8.7 9.0 9.4 9.8 9.10 10.0 10.1 10.2 10.3 10.6 10.11 11.2 11.4"},
     {"small", "5.3 5.9 8.0 8.4 8.7 8.8 9.0 9.7 9.9 10.5"},
     {"medium.en", "11.4 14.1 14.12 14.14 15.4 16.0 16.4 16.9 17.12 17.14 18.7 18.10 18.15 20.0 20.3 20.9 20.14 21.12"},
     {"medium", "13.15 15.4 15.15 16.1 20.0 23.4"},
     {"large.v1", "9.19 11.2 11.4 11.17 22.7 22.11 22.17 23.2 23.15"},
     {"large.v2",
      "10.12 13.17 16.11 16.12 16.13 17.15 17.16 18.4 18.11 18.19 19.11 21.2 21.3 22.3 22.9 22.12 23.5 23.7 23.13 25.5 "
      "26.1 26.12 27.15"},
     {"large.v3", "7.0 10.17 12.18 13.12 16.1 17.14 19.11 21.4 24.1 25.6"},
     {"large.v3.turbo", "2.4 2.11 3.3 3.6 3.11 3.14"}});

std::vector<AlignmentHead> heads_named(std::string_view name) {
  const auto* found = std::ranges::find(published_heads, name, &decltype(published_heads)::value_type::first);
  std::vector<AlignmentHead> heads;
  if (found == published_heads.end()) return heads;
  for (const std::string_view item : split(found->second, ' ')) {
    const std::vector<std::string_view> parts = split(item, '.');
    heads.push_back({parse_number<size_t>(parts[0]).value_or(0), parse_number<size_t>(parts[1]).value_or(0)});
  }
  return heads;
}

/// The first two large models have one shape, and the second is the usual one.
std::string published_name(const SpeechShape& shape) {
  const bool is_large = shape.size_name() == "large";
  if (is_large && shape.mel_bands == 128 && shape.decoder_blocks == 4) return "large.v3.turbo";
  if (shape.decoder_blocks != shape.encoder_blocks) return "";
  if (is_large) return shape.mel_bands == 128 ? "large.v3" : "large.v2";
  return shape.size_name() + (shape.is_multilingual ? "" : ".en");
}

}  // namespace

std::string SpeechShape::size_name() const {
  for (const auto& [blocks, name] :
       {std::pair{4U, "tiny"}, {6, "base"}, {12, "small"}, {24, "medium"}, {32, "large"}}) {
    if (blocks == encoder_blocks) return name;
  }
  return "unknown";
}

std::optional<SpeechShape> read_speech_shape(const Metadata& metadata) {
  if (metadata.get<std::string>("general.architecture", "") != "whisper") return std::nullopt;
  const Settings settings(metadata, "whisper.");
  constexpr CountRule positions{.least = 16, .most = 16384};
  return SpeechShape{.mel_bands = settings.count("audio.mel_count", {.most = 1024}),
                     .source_rows = settings.count("audio.context_length", positions),
                     .reply_tokens = settings.count("context_length", positions),
                     .width = settings.count("embedding_length"),
                     .heads = settings.count("attention.head_count"),
                     .encoder_blocks = settings.count("block_count", {.most = most_blocks}),
                     .decoder_blocks = settings.count("decoder_block_count", {.most = most_blocks}),
                     .is_multilingual = settings.get("multilingual", true),
                     .file_type = metadata.get<int64_t>("general.file_type", 0)};
}

std::vector<AlignmentHead> read_alignment_heads(const Settings& settings, const SpeechShape& shape) {
  const auto fit = [&](const std::vector<AlignmentHead>& heads) {
    return !heads.empty() && heads.size() <= shape.decoder_blocks * shape.heads &&
           std::ranges::all_of(heads, [&](const AlignmentHead& each) {
             return each.block < shape.decoder_blocks && each.head < shape.heads;
           });
  };
  std::vector<AlignmentHead> heads;
  if (const auto name = settings.get<std::string>("alignment_preset", ""); !name.empty()) {
    if (!fit(heads = heads_named(name)))
      fail_usage("--dtw should name a model of this size, such as base.en or large.v3, but is {}", quote(name));
    return heads;
  }
  const auto listed = settings.get("alignment_heads", std::vector<int64_t>());
  for (size_t index = 0; index + 1 < listed.size(); index += 2)
    heads.push_back({static_cast<size_t>(listed[index]), static_cast<size_t>(listed[index + 1])});
  // Some distilled models list their teacher's.
  if (fit(heads) || fit(heads = heads_named(published_name(shape)))) return heads;
  heads.clear();
  constexpr size_t most_last_blocks = 4;
  for (size_t block = 0; block < std::min((shape.decoder_blocks + 1) / 2, most_last_blocks); ++block) {
    for (size_t head = 0; head < shape.heads; ++head) heads.push_back({shape.decoder_blocks - 1 - block, head});
  }
  return heads;
}

}  // namespace puna
