#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "base/thread_pool.h"
#include "cli/model_catalog.h"
#include "cli/split_options.h"
#include "cli/user_text.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"
#include "server/server.h"

namespace puna::cli {
namespace {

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

void add_router_options(OptionTable& options, RouterOptions& router, server::ServerOptions& server) {
  options.section("Several models (when none is named, requests choose from the cache and these)");
  options.add("--models-dir FOLDER $LLAMA_ARG_MODELS_DIR", "a folder of GGUF files, and of folders with one model each",
              store(router.folder));
  options.add("--models-preset FILE $LLAMA_ARG_MODELS_PRESET", "an INI file with a section of options for each model",
              store(router.presets));
  options.add("--models-max N $LLAMA_ARG_MODELS_MAX", "models in memory at once; 0 for as many as fit (4)",
              store(router.most_models, 0, 4096));
  options.add("--models-ram MiB", "the memory that they share, on the GPU if there is one (most of what is free)",
              [&router](std::string_view text) { router.bytes = size_t{parse_value<uint32_t>(text, 1)} << 20; });
  options.add("--models-autoload !--no-models-autoload $LLAMA_ARG_MODELS_AUTOLOAD",
              "load a model when a request names it (on)", store(server.loads_on_demand));
}

void add_page_options(OptionTable& options, server::PageOptions& page) {
  const auto store_settings = [&page](std::string_view text) {
    try {
      page.settings = server::JsonDocument(text, "it").root().dump();
    } catch (const Error& error) {
      fail_usage("{}", error.what());
    }
  };
  const auto read_settings = [=](std::string_view path) { store_settings(read_user_text(path)); };
  options.section("The web page");
  options.add("--ui !--no-ui $LLAMA_ARG_UI", "serve it at / (on)", store(page.is_served));
  options.add("--ui-config JSON $LLAMA_ARG_UI_CONFIG", "its settings for a new visitor", store_settings);
  options.add("--ui-config-file FILE $LLAMA_ARG_UI_CONFIG_FILE", "the same from a file", read_settings);
  options.add("--webui !--no-webui $LLAMA_ARG_WEBUI", "the older name of --ui", store(page.is_served));
  options.add("--webui-config JSON $LLAMA_ARG_WEBUI_CONFIG", "of --ui-config", store_settings);
  options.add("--webui-config-file FILE $LLAMA_ARG_WEBUI_CONFIG_FILE", "of --ui-config-file", read_settings);
  options.add("--path FOLDER $LLAMA_ARG_STATIC_PATH", "serve these files instead", [&page](std::string_view path) {
    page.folder = path;
    if (!std::filesystem::is_directory(page.folder)) fail_usage("{} is not a folder", path);
  });
  options.accept("the page runs no tools", {"--ui-mcp-proxy !--no-ui-mcp-proxy $LLAMA_ARG_UI_MCP_PROXY",
                                            "--webui-mcp-proxy !--no-webui-mcp-proxy $LLAMA_ARG_WEBUI_MCP_PROXY"});
}

void serve_one(const OptionTable& options, const server::ServerOptions& server, const ServedOptions& served) {
  for (const auto* flag : {"--models-dir", "--models-preset", "--models-max", "--models-ram", "--models-autoload"}) {
    if (options.given(flag)) log::info("ignoring {}: a model is named, so it is the only one", options.given_as(flag));
  }
  server::serve(server, [&](bool /*rereads_presets*/) { return std::vector{served.source(served.model.given())}; });
}

void serve_many(const OptionTable& options, server::ServerOptions server, const RouterOptions& router,
                const ServedOptions& served) {
  for (const auto* flag : {"--alias", "--hf-file", "--mmproj", "--mmproj-url"}) {
    if (options.given(flag))
      fail_usage("{} is for one model; name that with -m or -hf, or give it a preset", options.given_as(flag));
  }
  if (served.load.hardware.split.ranks) fail_usage("several ranks serve one model; name it with -m or -hf");
  ModelCatalog catalog(options, served, router);
  const size_t most = router.most_models;
  server.pool = {.most_models = most == 0 ? SIZE_MAX : most,
                 .most_waiting = served.service.most_waiting,
                 .threads = std::make_shared<ThreadPool>(catalog.most_threads())};
  const SharedMemory& memory =
      server.pool.memory.emplace(served.load.hardware, router.bytes, most == 0 ? RouterOptions().most_models : most);
  log::info("no model is named, so each request chooses one; together they keep to {} (--models-ram)",
            format_bytes(memory.bytes()));
  server::serve(server, [&](bool rereads_presets) { return catalog.find(rereads_presets); });
}

}  // namespace

void serve(OptionTable& options) {
  server::ServerOptions server;
  RouterOptions router;
  ServedOptions served;
  add_served_options(options, served);
  add_router_options(options, router, server);
  add_network_options(options, server.transport);
  options.add("--inference-path PATH", "one more route that answers as /inference does",
              [&server](std::string_view path) { server.access.inference_path = tidy_path(path); });
  add_rank_options(options, served.load.hardware.split);
  add_access_options(options, server.access);
  add_page_options(options, server.page);
  add_log_options(options);
  if (!options.parse()) return;
  if (served.lists_devices) return write_output(describe_devices());
  if (join_ranks(options, served.load.hardware))
    return run_as_follower([&] { return open_checkpoint(served.model.resolve()); }, served.load);
  server.pool.most_waiting = served.service.most_waiting;
  served.model.is_named() ? serve_one(options, server, served) : serve_many(options, server, router, served);
}

}  // namespace puna::cli
