#include "cli/served_options.h"

#include <algorithm>

#include "base/error.h"
#include "base/folders.h"
#include "cli/draft_options.h"
#include "cli/gpu_options.h"
#include "cli/runtime_options.h"
#include "cli/speech_options.h"
#include "cli/split_options.h"
#include "server/reply_fields.h"

namespace puna::cli {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

void add_scheduling_options(OptionTable& options, LoadOptions& load, server::ServiceOptions& service) {
  options.section("Scheduling and the cache (-c is the limit of one request)");
  options.add("-np --parallel N $LLAMA_ARG_N_PARALLEL", "sequences that run at once (16)",
              [&load](std::string_view text) {
                const int count = parse_value<int>(text, -1, 4096);
                load.concurrency = count > 0 ? static_cast<size_t>(count) : ServedOptions::default_concurrency;
              });
  options.add("--max-queue N", "requests that may wait beyond those (1024)", store(service.most_waiting, 0, 1 << 20));
  options.add("--kv-pool N", "tokens that all requests and the cache share (as many as they can use, or as fit)",
              store(load.pool_tokens, 0, 1 << 30));
  options.add("-cram --cache-ram MiB $LLAMA_ARG_CACHE_RAM",
              "the cache's share, beyond one context; -1 for no limit (8192)", [&load](std::string_view text) {
                load.cache_bytes = static_cast<uint32_t>(parse_value<int>(text, -1)) * mebibyte;
              });
  options.add("--cache-prompt !--no-cache-prompt $LLAMA_ARG_CACHE_PROMPT", "reuse what earlier requests computed (on)",
              store(service.reply.options.job.reuses_cache));
  options.add("-ctxcp --ctx-checkpoints --swa-checkpoints N $LLAMA_ARG_CTX_CHECKPOINTS",
              "snapshots of a windowed or recurrent model to make room for (32)", store(load.snapshots, 0, 4096));
  options.add("-cpent --checkpoint-every-n-tokens N $LLAMA_ARG_CHECKPOINT_EVERY_NT",
              "tokens between two of them; -1 for none (4096)", [&load](std::string_view text) {
                load.snapshot_interval = static_cast<size_t>(std::max(parse_value<int>(text, -1), 0));
              });
  options.add("--slot-save-path FOLDER", "keep the cache there between runs, and let /slots save there",
              store(service.save_folder));
}

void add_route_options(OptionTable& options, server::ServiceOptions& service) {
  options.section("Routes");
  options.add("-a --alias NAMES $LLAMA_ARG_ALIAS", "the model's names in the API, between commas",
              [&service](std::string_view list) { add_items(service.names, list, ','); });
  options.add("--embedding --embeddings $LLAMA_ARG_EMBEDDINGS", "also embed, with a model that generates",
              store(service.embeds));
  options.add("--rerank --reranking $LLAMA_ARG_RERANKING", "the same as --pooling rank",
              [&service](std::string_view on) {
                if (parse_boolean(on)) service.pooling = Pooling::rank;
              });
  add_embedding_options(options, service.pooling, service.embedding_norm);
  options.add("--metrics $LLAMA_ARG_ENDPOINT_METRICS", "serve /metrics", store(service.shows_metrics));
  options.add("--slots !--no-slots $LLAMA_ARG_ENDPOINT_SLOTS", "serve GET /slots (on)", store(service.shows_slots));
  options.add("--reasoning-format FORMAT $LLAMA_ARG_THINK",
              "deepseek for a field of its own, none, or deepseek-legacy for both",
              [&service](std::string_view name) { service.reasoning = server::parse_reasoning_format(name); });
  options.add("--skip-chat-parsing !--no-skip-chat-parsing $LLAMA_ARG_SKIP_CHAT_PARSING",
              "the same as --reasoning-format none", [&service](std::string_view on) {
                if (parse_boolean(on)) service.reasoning = ReasoningFormat::in_text;
              });
  options.add("--prefill-assistant !--no-prefill-assistant $LLAMA_ARG_PREFILL_ASSISTANT",
              "continue a last message of the assistant (on)", store(service.continues_assistant));
  options.add("--spm-infill", "put the suffix before the prefix in /infill", store(service.is_suffix_first));
  options.add("-r --reverse-prompt TEXT", "end replies before this text, unless a request has stops; may repeat",
              [&service](std::string_view text) { service.reply.options.stops.push_back(expand_escapes(text)); });
}

void add_absent_server_options(OptionTable& options) {
  options.accept("there are no fixed slots", {"-sps --slot-prompt-similarity N",
                                              "--cache-idle-slots !--no-cache-idle-slots $LLAMA_ARG_CACHE_IDLE_SLOTS"});
  options.accept("nothing here uses them",
                 {"--props $LLAMA_ARG_ENDPOINT_PROPS", "--tags LIST $LLAMA_ARG_TAGS", "-lcs --lookup-cache-static FILE",
                  "-lcd --lookup-cache-dynamic FILE", "-mv --model-vocoder FILE", "--tts-use-guide-tokens",
                  "-e --escape !--no-escape", "--perf !--no-perf $LLAMA_ARG_PERF", "--verbose-prompt"});
  options.accept("ffmpeg is used wherever it is installed", {"--convert"});
  options.refuse("name one model with -m or -hf",
                 {"--embd-gemma-default", "--fim-qwen-1.5b-default", "--fim-qwen-3b-default", "--fim-qwen-7b-default",
                  "--fim-qwen-7b-spec", "--fim-qwen-14b-spec", "--fim-qwen-30b-default"});
  options.refuse("the server runs no tools; let the client run them", {"--tools LIST $LLAMA_ARG_TOOLS"});
}

}  // namespace

void add_served_options(OptionTable& options, ServedOptions& served) {
  server::ServiceOptions& service = served.service;
  options.section("Model");
  add_model_options(options, served.model);
  options.add("--sleep-idle-seconds N", "unload it after so long without a request, until the next (-1, never)",
              [&served](std::string_view text) {
                const double seconds = parse_number(text, -1, 1e9);
                served.sleep_after = seconds > 0 ? std::optional(Seconds(seconds)) : std::nullopt;
              });
  add_scheduling_options(options, served.load, service);
  add_route_options(options, service);
  add_template_options(options, served.load, service.opening, service.reply.options);
  add_reply_options(options, service.reply);
  add_load_options(options, served.load);
  options.add("--lora-init-without-apply", "give every adapter the scale 0 until a request sets another",
              store(served.starts_without_adapters));
  add_projector_options(options, served.projector);
  options.add("--media-path FOLDER", "let requests name images in this folder, as file://NAME",
              store(service.media_folder));
  options.add("--media-urls", "let requests name images that the server is to download", store(service.fetches_media));
  add_draft_options(options, served.load, served.draft_model);
  add_gpu_options(options, served.load.hardware, served.lists_devices);
  add_split_options(options, served.load.hardware);
  add_absent_options(options);
  add_absent_server_options(options);
  add_speech_options(options, service.speech, service.vad_model, served.load, true);
}

server::ModelSource ServedOptions::source(const std::string& name) const {
  const server::JsonDocument arguments(service.opening.template_arguments, "--chat-template-kwargs");
  if (!service.media_folder.empty() && !std::filesystem::is_directory(service.media_folder))
    fail_usage("--media-path: {} is not a folder", service.media_folder.string());
  ServedOptions own = *this;
  for (AdapterChoice& adapter : own.load.changes.adapters) adapter.scale = starts_without_adapters ? 0 : adapter.scale;
  own.load.saves_state = !service.save_folder.empty();
  if (own.load.saves_state) make_folder(service.save_folder);

  server::ModelSource result{.options = service, .sleep_after = sleep_after};
  result.options.model_path = model.given();
  result.options.cache_name = name;
  if (service.names.empty()) result.options.names = {name};
  result.options.adapters = own.load.changes.adapters;
  result.resolve = [own = std::move(own)] {
    server::ModelPlan plan{own.model.resolve(), own.load};
    plan.load.projector = own.projector.resolve(own.model, plan.path);
    plan.load = with_draft_model(plan.load, own.draft_model, own.model);
    return plan;
  };
  return result;
}

}  // namespace puna::cli
