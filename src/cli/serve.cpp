#include <algorithm>

#include "base/error.h"
#include "base/folders.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/draft_options.h"
#include "cli/gpu_options.h"
#include "cli/projector_options.h"
#include "cli/runtime_options.h"
#include "cli/shared_options.h"
#include "cli/speech_options.h"
#include "cli/user_text.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"
#include "server/reply_fields.h"
#include "server/server.h"

namespace puna::cli {
namespace {

constexpr size_t default_concurrency = 16;
constexpr size_t mebibyte = size_t{1} << 20;

struct ServeOptions {
  ModelReference model;
  LoadOptions load{
      .concurrency = default_concurrency, .cache_bytes = 8192 * mebibyte, .snapshots = 32, .needs_template = true};
  server::ServerOptions server;
};

/// Each item of a list, without the blank ones.
void add_items(std::vector<std::string>& target, std::string_view list, char separator) {
  for (const std::string_view item : split(list, separator)) {
    if (!trim(item).empty()) target.emplace_back(trim(item));
  }
}

/// With one slash before each part.
std::string tidy_path(std::string_view path) {
  std::string tidy;
  for (const std::string_view part : split(path, '/')) tidy += part.empty() ? "" : "/" + std::string(part);
  return tidy;
}

Setter store_seconds(Seconds& target) {
  // llama-server's users write -1 or 0 for "never".
  return [&target](std::string_view text) {
    constexpr double year = 365 * 86400;
    const double seconds = parse_number(text, -1);
    target = Seconds(seconds > 0 ? std::min(seconds, year) : year);
  };
}

void add_network_options(OptionTable& options, server::TransportOptions& network) {
  options.section("Network");
  options.add("--host HOST $LLAMA_ARG_HOST", "an address, or a Unix socket whose name ends in .sock (127.0.0.1)",
              store(network.host));
  options.add("--port PORT $LLAMA_ARG_PORT", "0 for any free one (8080)", store(network.port));
  options.add("--reuse-port $LLAMA_ARG_REUSE_PORT", "let other servers listen on the same port",
              store(network.shares_port));
  options.add("--ssl-cert-file FILE $LLAMA_ARG_SSL_CERT_FILE", "serve HTTPS with this PEM certificate chain",
              store(network.certificate_file));
  options.add("--ssl-key-file FILE $LLAMA_ARG_SSL_KEY_FILE", "and this PEM key", store(network.key_file));
  options.add("-to --timeout SECONDS $LLAMA_ARG_TIMEOUT", "for a request to arrive, and a client to read on (600)",
              store_seconds(network.timeout));
  options.add("--sse-ping-interval SECONDS $LLAMA_ARG_SSE_PING_INTERVAL",
              "a silent stream gets a comment this often (15)", store_seconds(network.heartbeat));
  options.add("--stop-timeout SECONDS", "how long requests may go on after SIGTERM (25)",
              [&network](std::string_view text) { network.grace = Seconds(parse_number(text, 0, 86400)); });
  options.add("--threads-http N $LLAMA_ARG_THREADS_HTTP", "threads that parse and tokenize requests (4)",
              [&network](std::string_view text) {
                if (const int count = parse_value<int>(text, -1, 1024); count > 0)
                  network.workers = static_cast<size_t>(count);
              });
}

void add_access_options(OptionTable& options, server::AccessOptions& access) {
  const auto add_keys = [&access](std::string_view list, char separator) {
    const size_t before = access.keys.size();
    add_items(access.keys, list, separator);
    // An unset variable in a script must not open the server to all.
    if (access.keys.size() == before) fail_usage("expected at least one key, found none");
  };
  options.section("Access");
  options.add("--api-key KEYS $LLAMA_API_KEY", "require one of these keys, between commas",
              [=](std::string_view list) { add_keys(list, ','); });
  options.add("--api-key-file FILE $LLAMA_ARG_API_KEY_FILE", "the same, one on each line",
              [=](std::string_view path) { add_keys(read_user_text(path), '\n'); });
  options.add("--cors-origins LIST $LLAMA_ARG_CORS_ORIGINS", "web pages that may call: origins, localhost or *",
              [&access](std::string_view list) { add_items(access.origins, list, ','); });
  options.add("--api-prefix --request-path PATH $LLAMA_ARG_API_PREFIX", "put every route under this path",
              [&access](std::string_view path) { access.prefix = tidy_path(path); });
}

void add_scheduling_options(OptionTable& options, LoadOptions& load, server::ServiceOptions& service) {
  options.section("Scheduling and the cache (-c is the limit of one request)");
  options.add("-np --parallel N $LLAMA_ARG_N_PARALLEL", "sequences that run at once (16)",
              [&load](std::string_view text) {
                const int count = parse_value<int>(text, -1, 4096);
                load.concurrency = count > 0 ? static_cast<size_t>(count) : default_concurrency;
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
  options.accept(
      "there is no web page",
      {"--ui !--no-ui $LLAMA_ARG_UI", "--webui !--no-webui $LLAMA_ARG_WEBUI", "--ui-config JSON $LLAMA_ARG_UI_CONFIG",
       "--webui-config JSON $LLAMA_ARG_WEBUI_CONFIG", "--ui-config-file FILE $LLAMA_ARG_UI_CONFIG_FILE",
       "--webui-config-file FILE $LLAMA_ARG_WEBUI_CONFIG_FILE",
       "--ui-mcp-proxy !--no-ui-mcp-proxy $LLAMA_ARG_UI_MCP_PROXY",
       "--webui-mcp-proxy !--no-webui-mcp-proxy $LLAMA_ARG_WEBUI_MCP_PROXY"});
  options.accept("one model stays loaded", {"--sleep-idle-seconds N", "--models-max N $LLAMA_ARG_MODELS_MAX",
                                            "--models-autoload !--no-models-autoload $LLAMA_ARG_MODELS_AUTOLOAD"});
  options.accept("nothing here uses them",
                 {"--props $LLAMA_ARG_ENDPOINT_PROPS", "--tags LIST $LLAMA_ARG_TAGS", "-lcs --lookup-cache-static FILE",
                  "-lcd --lookup-cache-dynamic FILE", "-mv --model-vocoder FILE", "--tts-use-guide-tokens",
                  "-e --escape !--no-escape", "--perf !--no-perf $LLAMA_ARG_PERF", "--verbose-prompt"});
  options.refuse("name one model with -m or -hf",
                 {"--models-dir FOLDER $LLAMA_ARG_MODELS_DIR", "--models-preset FILE $LLAMA_ARG_MODELS_PRESET",
                  "--embd-gemma-default", "--fim-qwen-1.5b-default", "--fim-qwen-3b-default", "--fim-qwen-7b-default",
                  "--fim-qwen-7b-spec", "--fim-qwen-14b-spec", "--fim-qwen-30b-default"});
  options.refuse("files are not served; put a web server in front", {"--path FOLDER $LLAMA_ARG_STATIC_PATH"});
  options.refuse("the server runs no tools; let the client run them", {"--tools LIST $LLAMA_ARG_TOOLS"});
}

}  // namespace

void serve(OptionTable& options) {
  ServeOptions serve;
  server::ServiceOptions& service = serve.server.service;
  options.section("Model");
  add_model_options(options, serve.model);
  add_network_options(options, serve.server.transport);
  add_access_options(options, serve.server.access);
  add_scheduling_options(options, serve.load, service);
  add_route_options(options, service);
  add_template_options(options, serve.load, service.opening, service.reply.options);
  add_reply_options(options, service.reply);
  add_load_options(options, serve.load);
  bool starts_without_adapters = false;
  options.add("--lora-init-without-apply", "give every adapter the scale 0 until a request sets another",
              store(starts_without_adapters));
  ProjectorReference projector;
  add_projector_options(options, projector);
  options.add("--media-path FOLDER", "let requests name images in this folder, as file://NAME",
              store(service.media_folder));
  options.add("--media-urls", "let requests name images that the server is to download", store(service.fetches_media));
  ModelReference draft_model;
  add_draft_options(options, serve.load, draft_model);
  bool lists_devices = false;
  add_gpu_options(options, serve.load.hardware, lists_devices);
  add_absent_options(options);
  add_absent_server_options(options);
  add_speech_options(options, service.speech, service.vad_model, serve.load, true);
  options.add("--inference-path PATH", "one more route that answers as /inference does",
              [&serve](std::string_view path) { serve.server.access.inference_path = tidy_path(path); });
  options.accept("ffmpeg is used wherever it is installed", {"--convert"});
  add_log_options(options);
  if (!options.parse()) return;
  if (lists_devices) return write_output(describe_devices());

  service.model_path = serve.model.given();
  if (service.names.empty()) service.names = {service.model_path};
  service.version = "puna-" PUNA_VERSION;
  for (AdapterChoice& adapter : serve.load.changes.adapters)
    adapter.scale = starts_without_adapters ? 0 : adapter.scale;
  service.adapters = serve.load.changes.adapters;
  serve.load.saves_state = !service.save_folder.empty();
  if (serve.load.saves_state) make_folder(service.save_folder);
  if (!service.media_folder.empty() && !std::filesystem::is_directory(service.media_folder))
    fail_usage("--media-path: {} is not a folder", service.media_folder.string());
  server::serve(serve.server, [&] {
    const std::filesystem::path path = serve.model.resolve();
    serve.load.projector = projector.resolve(serve.model, path);
    auto model =
        std::make_unique<LoadedModel>(open_checkpoint(path), with_draft_model(serve.load, draft_model, serve.model));
    check_format(*model, service.reply);
    return model;
  });
}

}  // namespace puna::cli
