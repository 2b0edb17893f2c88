#include "cli/shared_options.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "tools/quantize.h"

namespace puna::cli {

const std::string& ModelReference::given() const {
  const std::string& text = !repository.empty() ? repository : !url.empty() ? url : name;
  if (text.empty()) fail_usage("no model was given; name a GGUF file, a Hugging Face folder or org/repo[:TYPE]");
  return text;
}

std::filesystem::path ModelReference::resolve() const {
  HubOptions options = hub;
  options.maker = {check_automatic_type, quantize_folder};
  if (!repository.empty()) return resolve_repository(repository, options);
  if (!url.empty()) return resolve_url(url, options);
  return resolve_model(given(), options);
}

void add_model_options(OptionTable& options, ModelReference& model) {
  options.add_argument("-m --model MODEL $LLAMA_ARG_MODEL",
                       "a GGUF file, a Hugging Face folder or org/repo[:TYPE]; also the first argument",
                       store(model.name));
  options.add("-hf -hfr --hf-repo ORG/REPO[:TYPE] $LLAMA_ARG_HF_REPO", "a model on the Hugging Face hub",
              store(model.repository));
  options.add("-mu --model-url URL $LLAMA_ARG_MODEL_URL", "a GGUF file to download", store(model.url));
  options.one_of({"-m", "-hf", "-mu"});
  add_hub_options(options, model.hub);
}

void add_hub_options(OptionTable& options, HubOptions& hub) {
  options.add("-hff --hf-file FILE $LLAMA_ARG_HF_FILE", "a file of the repository, instead of a TYPE", store(hub.file));
  options.add("-hft --hf-token TOKEN $HF_TOKEN", "the access token for a private or gated repository",
              store(hub.token));
  options.add("--offline $LLAMA_OFFLINE", "use only what is already downloaded", store(hub.offline));
}

void add_log_options(OptionTable& options) {
  const auto switch_to = [](log::Level level) {
    return [level](std::string_view on) { log::set_level(parse_boolean(on) ? level : log::Level::info); };
  };
  options.section("Messages");
  options.add("-v --verbose --log-verbose", "also print details for debugging", switch_to(log::Level::debug));
  options.add("-lv --verbosity --log-verbosity N $LLAMA_LOG_VERBOSITY",
              "1 for errors, 2 warnings, 3 notices (the default), 4 details", [](std::string_view text) {
                log::set_level(static_cast<log::Level>(std::clamp<int64_t>(parse_integer(text), 0, 4)));
              });
  options.add("--log-disable", "print nothing but results and the reason for a failure", switch_to(log::Level::silent));
  options.add("--log-file FILE $LLAMA_LOG_FILE", "also append the messages to a file",
              [](std::string_view path) { log::copy_to_file(path); });
  options.accept("messages have one plain form",
                 {"--log-colors [on|off|auto] $LLAMA_LOG_COLORS", "--log-prefix !--no-log-prefix $LLAMA_ARG_LOG_PREFIX",
                  "--log-timestamps !--no-log-timestamps $LLAMA_ARG_LOG_TIMESTAMPS"});
}

}  // namespace puna::cli
