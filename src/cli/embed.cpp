#include "runtime/embed.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/gpu_options.h"
#include "cli/projector_options.h"
#include "cli/runtime_options.h"
#include "cli/shared_options.h"
#include "cli/split_options.h"
#include "cli/user_text.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"
#include "server/json.h"

namespace puna::cli {
namespace {

using server::Json;

/// Enough texts in flight to fill the steps.
constexpr size_t concurrency = 64;

enum class Format : uint8_t { raw, array, json };

struct EmbedOptions {
  ModelReference model;
  LoadOptions load{.concurrency = concurrency, .snapshots = 0, .chat = false};
  std::vector<std::string> prompts;
  std::optional<std::string> file;
  std::string separator = "\n";
  std::optional<std::string> query;
  std::optional<Pooling> pooling;
  int norm = 2;
  Format format = Format::raw;
  bool lists_devices = false;
};

void add_embed_options(OptionTable& options, EmbedOptions& embed) {
  options.section("Model");
  add_model_options(options, embed.model);
  options.section("Texts (each line is one; blank lines are skipped)");
  options.add_optional_argument("-p --prompt TEXT...", "also the arguments after the model", append(embed.prompts));
  options.add("-f --file FILE", "a file, or - for standard input, which is the default", store(embed.file));
  options.add("--embd-separator TEXT", "what parts two texts, in place of a line's end",
              [&embed](std::string_view text) { embed.separator = expand_escapes(text); });
  options.add("--query TEXT", "score each text against this one, with a reranker", store(embed.query));
  options.section("Output");
  add_embedding_options(options, embed.pooling, embed.norm);
  options.add("--embd-output-format raw|array|json", "a line for each vector, a JSON array, or OpenAI's list (raw)",
              [&embed](std::string_view text) {
                embed.format = static_cast<Format>(parse_choice(text, {"raw", "array", "json"}));
              });
  add_load_options(options, embed.load);
  add_gpu_options(options, embed.load.hardware, embed.lists_devices);
  add_split_options(options, embed.load.hardware);
  add_absent_options(options);
  accept_serving_options(options);
  accept_projector_options(options);
  add_log_options(options);
}

std::vector<std::string> read_texts(const EmbedOptions& embed) {
  std::vector<std::string> sources = embed.prompts;
  for (const std::string& source : sources) require_utf8(source, "the text");
  if (embed.file || (sources.empty() && !is_terminal(StandardStream::input)))
    sources.push_back(read_user_text(embed.file.value_or("-")));
  std::vector<std::string> texts;
  for (std::string_view rest : sources) {
    while (!rest.empty()) {
      const std::string_view text = embed.separator.empty() ? rest : rest.substr(0, rest.find(embed.separator));
      if (!trim(text).empty()) texts.emplace_back(text);
      rest.remove_prefix(std::min(rest.size(), text.size() + embed.separator.size()));
    }
  }
  if (texts.empty()) fail_usage("there is no text; give some with -p, -f or standard input");
  return texts;
}

void print(const std::vector<Embedding>& results, Format format) {
  if (format != Format::raw) write_output(format == Format::array ? "[" : R"({"object":"list","data":[)");
  size_t index = 0;
  for (const Embedding& result : results) {
    for (const std::vector<float>& vector : result.vectors) {
      const Json numbers = Json::array_of(vector);
      const Json item = format == Format::json
                            ? Json::object({{"object", "embedding"}, {"index", index}, {"embedding", numbers}})
                            : numbers;
      write_output(format == Format::raw ? fmt::format("{}\n", fmt::join(vector, " "))
                                         : (index == 0 ? "" : ",\n") + item.text());
      ++index;
    }
  }
  if (format != Format::raw) write_output(format == Format::array ? "]\n" : "]}\n");
}

}  // namespace

void embed(OptionTable& options) {
  EmbedOptions embed;
  add_embed_options(options, embed);
  if (!options.parse()) return;
  if (embed.lists_devices) return write_output(describe_devices());
  const std::filesystem::path path = embed.model.resolve();
  const std::vector<std::string> texts = read_texts(embed);
  LoadedModel model(open_checkpoint(path), embed.load);
  const Pooling pooling = choose_pooling(model, embed.query ? Pooling::rank : embed.pooling);
  if (pooling == Pooling::rank && !embed.query)
    fail_usage("a reranker scores texts against a query; give one with --query");

  std::vector<Embedding> results(texts.size());
  // The scheduler looks over its whole queue at each step, so that is kept short.
  constexpr size_t queued = 16 * concurrency;
  for (size_t index = 0; index < texts.size(); ++index) {
    try {
      const TokenPair input =
          embed.query ? ranking_input(model, *embed.query, texts[index]) : embedding_input(model, texts[index]);
      model.scheduler().submit(embedding_job(model, input, {pooling, embed.norm}, [&results, index](Embedding result) {
        results[index] = std::move(result);
      }));
    } catch (const Error& error) {
      fail("text {}, {}: {}", index + 1, quote(texts[index]), error.what());
    }
    if ((index + 1) % queued == 0) model.scheduler().run_until_idle();
  }
  model.scheduler().run_until_idle();
  for (const Embedding& result : results) {
    if (result.end.failure) std::rethrow_exception(result.end.failure);
  }
  print(results, embed.format);
}

}  // namespace puna::cli
