#include "capi/model.h"

#include "capi/arguments.h"
#include "capi/errors.h"
#include "capi/options.h"
#include "cli/draft_options.h"
#include "cli/gpu_options.h"
#include "cli/projector_options.h"
#include "cli/runtime_options.h"
#include "cli/split_options.h"
#include "models/open_checkpoint.h"

struct puna_model {
  std::shared_ptr<puna::capi::Model> shared;
};

namespace puna::capi {
namespace {

constexpr size_t mebibyte = size_t{1} << 20;

std::shared_ptr<Model> load_model(std::string_view name, const puna_options* given) {
  cli::ModelReference model{.name = std::string(name)};
  cli::ModelReference draft_model;
  cli::ProjectorReference projector;
  LoadOptions load{.concurrency = 16, .cache_bytes = 1024 * mebibyte, .snapshots = 32, .may_transcribe = true};
  std::filesystem::path vad_model;
  Conversation unused_conversation;
  ReplyOptions unused_reply;
  bool lists_devices = false;

  Options options("loading a model");
  cli::add_hub_options(options, model.hub);
  cli::add_projector_options(options, projector);
  cli::add_template_options(options, load, unused_conversation, unused_reply);
  cli::add_load_options(options, load);
  cli::add_draft_options(options, load, draft_model);
  cli::add_gpu_options(options, load.hardware, lists_devices);
  cli::add_split_options(options, load.hardware);
  options.add("--parallel N", "", store(load.concurrency, 1, 4096));
  options.add("--kv-pool N", "", store(load.pool_tokens, 0, 1 << 30));
  options.add("--cache-ram MiB", "", [&load](std::string_view text) {
    load.cache_bytes = static_cast<uint32_t>(parse_value<int>(text, -1)) * mebibyte;
  });
  options.add("--vad-model FILE", "", store(vad_model));
  options.read(given, {"--list-devices", "--chat-template-kwargs", "--reasoning", "--reasoning-effort",
                       "--reasoning-budget", "--reasoning-budget-message"});

  const std::filesystem::path path = model.resolve();
  load.projector = projector.resolve(model, path);
  return std::make_shared<Model>(open_checkpoint(path), cli::with_draft_model(load, draft_model, model), vad_model);
}

int64_t property(const LoadedModel& model, std::string_view name) {
  const SpecialTokens& special = model.tokenizer().special();
  const std::pair<std::string_view, int64_t> properties[] = {
      {"context", model.context()},
      {"vocabulary-size", model.sampler_vocabulary().size},
      {"embedding-size", model.decoder().width(Output::embeddings)},
      {"parameters", model.facts().parameters},
      {"bos-token", special.bos.value_or(-1)},
      {"eos-token", special.eos.value_or(-1)},
      {"can-generate", model.can_generate()},
      {"can-chat", model.can_generate() && model.chat_template()},
      {"can-see", model.projector() != nullptr},
      {"can-rank", model.decoder().width(Output::scores) > 0},
      {"can-transcribe", model.speech().has_value()}};
  for (const auto& [key, value] : properties) {
    if (key == name) return value;
  }
  fail_usage("a model has no property {}", quote(name));
}

}  // namespace

Model::Model(Checkpoint checkpoint, LoadOptions options, const std::filesystem::path& vad_model)
    : detector_(vad_model.empty() ? std::nullopt : std::make_optional<speech::Silero>(vad_model)),
      loaded_(std::move(checkpoint), std::move(options)),
      free_turns_(transcriptions_at_once(loaded_.concurrency())),
      engine_(loaded_.scheduler()) {}

void Model::wake() {
  engine_.wake();
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void Model::in_turn(const JobControl& control, const std::function<void()>& work) {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return free_turns_ > 0 || control.is_cancelled; });
    if (control.is_cancelled) return;
    --free_turns_;
  }
  const std::shared_ptr<void> turn(nullptr, [this](void* /*nothing*/) {
    const std::lock_guard lock(mutex_);
    ++free_turns_;
    changed_.notify_all();
  });
  work();
}

const std::shared_ptr<Model>& model_of(const puna_model* handle) { return required(handle, "model").shared; }

}  // namespace puna::capi

using namespace puna::capi;

puna_error* puna_model_load(const char* name, const puna_options* options, puna_model** model) {
  return guard(
      [&] {
        puna_model*& made = result(model, "model");
        made = new puna_model{load_model(terminated(name, "name"), options)};
      },
      PUNA_ERROR_FAILED);
}

void puna_model_free(puna_model* model) { delete model; }

puna_error* puna_model_property(const puna_model* model, const char* name, int64_t* value) {
  return guard([&] {
    int64_t& found = result(value, "value");
    found = property(model_of(model)->loaded(), terminated(name, "name"));
  });
}
