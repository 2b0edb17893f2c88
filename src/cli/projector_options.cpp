#include "cli/projector_options.h"

#include <algorithm>

#include "base/log.h"
#include "hub/reference.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view file_flag = "-mm --mmproj FILE $LLAMA_ARG_MMPROJ";
constexpr std::string_view url_flag = "-mmu --mmproj-url URL $LLAMA_ARG_MMPROJ_URL";
constexpr std::string_view seeking_flag = "--mmproj-auto !--no-mmproj !--no-mmproj-auto $LLAMA_ARG_MMPROJ_AUTO";
constexpr std::string_view offload_flag = "--mmproj-offload !--no-mmproj-offload $LLAMA_ARG_MMPROJ_OFFLOAD";
constexpr std::string_view least_flag = "--image-min-tokens N $LLAMA_ARG_IMAGE_MIN_TOKENS";
constexpr std::string_view most_flag = "--image-max-tokens N $LLAMA_ARG_IMAGE_MAX_TOKENS";

/// llama.cpp writes "as the model has it" as -1.
Setter store_tokens(size_t& target) {
  return [&target](std::string_view text) { target = std::max(parse_value<int>(text, -1, 65536), 0); };
}

fs::path find_beside(const ModelReference& model, const fs::path& model_path) {
  if (fs::is_directory(model_path)) return model_path;
  if (model_path == model.given() || !hub::is_reference(model.given())) return {};
  return resolve_projector(model.given(), model.hub);
}

}  // namespace

ProjectorOptions ProjectorReference::resolve(const ModelReference& model, const fs::path& model_path) const {
  ProjectorOptions resolved = options;
  if (options.budget.most > 0 && options.budget.least > options.budget.most)
    fail_usage("--image-min-tokens is more than --image-max-tokens");
  if (!is_sought) return {};
  if (!url.empty()) resolved.path = resolve_url(url, {.offline = model.hub.offline, .token = model.hub.token});
  resolved.is_named = !resolved.path.empty();
  try {
    if (!resolved.is_named) resolved.path = find_beside(model, model_path);
  } catch (const Error& error) {
    if (model.hub.refresh) throw;
    log::warning("the model takes only text, since its projector cannot be had: {}", error.what());
  }
  return resolved;
}

void add_projector_switch(OptionTable& options, ProjectorReference& projector) {
  options.add(seeking_flag, "take the image encoder of a folder or a repository too (on)", store(projector.is_sought));
}

void add_projector_options(OptionTable& options, ProjectorReference& projector) {
  options.section("Images");
  options.add(file_flag, "the image encoder of a GGUF model", store(projector.options.path));
  options.add(url_flag, "the same, to download", store(projector.url));
  options.one_of({"-mm", "-mmu"});
  add_projector_switch(options, projector);
  options.add(offload_flag, "run it on the GPU (on)", store(projector.options.offloads));
  options.add(least_flag, "scale a small image up to so many tokens (the model's own)",
              store_tokens(projector.options.budget.least));
  options.add(most_flag, "scale a large one down to so many (the model's own)",
              store_tokens(projector.options.budget.most));
}

void accept_projector_options(OptionTable& options) {
  options.accept("the input is only text", {file_flag, url_flag, seeking_flag, offload_flag, least_flag, most_flag});
}

}  // namespace puna::cli
