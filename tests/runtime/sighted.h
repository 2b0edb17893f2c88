#pragma once

#include <cmath>

#include "base/folders.h"
#include "formats/safetensors.h"
#include "media/image_file.h"
#include "models/open_checkpoint.h"
#include "runtime/prompts.h"
#include "support/support.h"

// The tiny random vision models that make_sighted.py writes.
namespace puna::testing {

inline std::filesystem::path sighted_file(std::string_view name) { return test_file("runtime/sighted") / name; }

inline std::vector<std::string> sighted_names() {
  std::vector<std::string> names;
  for (const auto& path : list_folder(sighted_file(""))) {
    if (std::filesystem::is_directory(path)) names.push_back(path.filename().string());
  }
  return names;
}

inline LoadOptions sighted_options(std::string_view name) {
  return {.context = 512,
          .hardware = {.cpu = {.threads = 1}},
          .cache_bytes = size_t{16} << 20,
          .projector = {.path = sighted_file(name), .is_named = true}};
}

inline Conversation chat_about(std::string_view first, std::string_view second, std::string_view question) {
  const auto open = [](std::string_view name) { return std::make_shared<const ImageFile>(sighted_file(name)); };
  return {.messages = {
              {.content = fmt::format("Look:and then{}", question), .images = {{5, open(first)}, {13, open(second)}}}}};
}

/// Keeps the logits of the last tokens of a prompt.
struct LastLogits final : Listener {
  static constexpr size_t count = 24;

  void report(const PromptProgress& progress) override { cached = progress.cached; }
  std::optional<Token> accept(size_t /*index*/, std::span<const float> row) override {
    logits.insert(logits.end(), row.begin(), row.end());
    return std::nullopt;
  }
  void end(const JobEnd& end) override { EXPECT_FALSE(end.failure); }

  std::vector<float> logits;
  size_t cached = 0;
};

inline std::shared_ptr<LastLogits> submit_prompt(LoadedModel& model, const Prompt& prompt) {
  const auto listener = std::make_shared<LastLogits>();
  model.scheduler().submit({.tokens = prompt.tokens,
                            .wanted = Wanted::all,
                            .first_wanted = prompt.tokens.size() - LastLogits::count,
                            .images = prompt.images,
                            .listener = listener});
  return listener;
}

inline std::shared_ptr<LastLogits> read_prompt(LoadedModel& model, const Prompt& prompt) {
  const std::shared_ptr<LastLogits> listener = submit_prompt(model, prompt);
  model.scheduler().run_until_idle();
  return listener;
}

/// From the image files on: the largest difference from the stored logits, or NaN. It expects the same tokens.
inline float sighted_error(std::string_view name, LoadedModel& model) {
  const Checkpoint expected = open_safetensors_file(sighted_file(name) / "expected.safetensors");
  const Prompt prompt = chat_prompt(model, chat_about("wide.png", "tall.jpg", "What is in them?"));
  std::vector<float> tokens;
  for (const Token token : prompt.tokens) tokens.push_back(static_cast<float>(std::max(token, -1)));
  EXPECT_EQ(tokens, expected.tensors.at("tokens").to_floats());
  const std::vector<float> found = read_prompt(model, prompt)->logits;
  const std::vector<float> wanted = expected.tensors.at("logits").to_floats();
  constexpr size_t stride = 4;
  float largest = 0;
  for (size_t index = 0; index < wanted.size() && !std::isnan(largest); ++index)
    largest = std::max(std::abs(found.at(index * stride) - wanted[index]), largest);
  return largest;
}

}  // namespace puna::testing
