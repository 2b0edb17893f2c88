#include "cli/draft_options.h"

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "cli/gpu_options.h"
#include "cli/runtime_options.h"

namespace puna::cli {
namespace {

/// llama.cpp's kinds of n-gram drafts are all one lookup here.
void set_kinds(LoadOptions& load, std::string_view list) {
  load.drafts.looks_up = load.drafts_by_head = load.drafts_by_model = false;
  load.drafts_at_all = true;
  for (const std::string_view item : split(list, ',')) {
    const std::string kind = lower_case(trim(item));
    if (kind == "none") {
      load.drafts_at_all = false;
    } else if (kind.starts_with("ngram")) {
      load.drafts.looks_up = true;
    } else if (kind == "draft-mtp") {
      load.drafts_by_head = true;
    } else if (kind == "draft-simple" || kind == "draft") {
      load.drafts_by_model = true;
    } else if (kind.starts_with("draft-")) {
      log::info("{} drafts are not supported, which changes only the speed; looking tokens up instead", kind);
      load.drafts.looks_up = true;
    } else {
      fail_usage("expected none, draft-simple, draft-mtp or ngram-simple, found {}", quote(item));
    }
  }
}

void accept_unused_options(OptionTable& options) {
  options.accept(
      "the draft model shares the other's threads and devices",
      {"-devd --device-draft --spec-draft-device LIST", "-td --threads-draft --spec-draft-threads N",
       "-tbd --threads-batch-draft --spec-draft-threads-batch N", "-Cd --cpu-mask-draft --spec-draft-cpu-mask MASK",
       "-Cbd --cpu-mask-batch-draft --spec-draft-cpu-mask-batch MASK",
       "-Crd --cpu-range-draft --spec-draft-cpu-range RANGE",
       "--cpu-strict-draft --spec-draft-cpu-strict --cpu-strict-batch-draft --spec-draft-cpu-strict-batch N",
       "--prio-draft --spec-draft-prio --prio-batch-draft --spec-draft-prio-batch N",
       "--poll-draft --spec-draft-poll --poll-batch-draft --spec-draft-poll-batch N"});
  options.accept("drafts tune themselves",
                 {"--spec-default", "--spec-draft-p-split --draft-p-split P $LLAMA_ARG_SPEC_DRAFT_P_SPLIT",
                  "--spec-ngram-size-n --spec-ngram-size-m --spec-ngram-min-hits N",
                  "--spec-ngram-mod-n-min --spec-ngram-mod-n-max --spec-ngram-mod-n-match N",
                  "--spec-ngram-simple-size-n --spec-ngram-simple-size-m --spec-ngram-simple-min-hits N",
                  "--spec-ngram-map-k-size-n --spec-ngram-map-k-size-m --spec-ngram-map-k-min-hits N",
                  "--spec-ngram-map-k4v-size-n --spec-ngram-map-k4v-size-m --spec-ngram-map-k4v-min-hits N"});
}

void add_draft_model_options(OptionTable& options, DraftModelOptions& model) {
  OffloadOptions& offload = model.offload;
  options.add("-cd --ctx-size-draft N $LLAMA_ARG_CTX_SIZE_DRAFT", "its context (its own, up to 16384)",
              store(model.context, 0, 1 << 30));
  options.add("-ctkd --cache-type-k-draft --spec-draft-type-k TYPE $LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_K", "as -ctk",
              [&model](std::string_view name) { model.cache_types.keys = parse_cache_type(name); });
  options.add("-ctvd --cache-type-v-draft --spec-draft-type-v TYPE $LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_V", "as -ctv",
              [&model](std::string_view name) { model.cache_types.values = parse_cache_type(name); });
  options.add("-ngld --gpu-layers-draft --n-gpu-layers-draft --spec-draft-ngl N $LLAMA_ARG_N_GPU_LAYERS_DRAFT",
              "as -ngl", [&offload](std::string_view text) { offload.layers = parse_layers(text); });
  options.add("-otd --override-tensor-draft --spec-draft-override-tensor LIST", "as -ot",
              [&offload](std::string_view list) { add_tensor_overrides(offload, list, ','); });
  options.add("-cmoed --cpu-moe-draft --spec-draft-cpu-moe $LLAMA_ARG_SPEC_DRAFT_CPU_MOE", "as -cmoe",
              [&offload](std::string_view on) { offload.host_expert_layers = parse_boolean(on) ? SIZE_MAX : 0; });
  options.add("-ncmoed --n-cpu-moe-draft --spec-draft-n-cpu-moe --spec-draft-ncmoe N $LLAMA_ARG_SPEC_DRAFT_N_CPU_MOE",
              "as -ncmoe", store(offload.host_expert_layers));
}

}  // namespace

void add_draft_options(OptionTable& options, LoadOptions& load, ModelReference& model) {
  DraftOptions& drafts = load.drafts;
  const auto store_count = [](size_t& target) {
    return [&target](std::string_view text) { target = std::min(parse_value<size_t>(text), most_step_drafts); };
  };
  options.section("Drafts (guessed tokens, which the model checks several at a time)");
  options.add("--spec-type LIST $LLAMA_ARG_SPEC_TYPE",
              "ngram-simple (lookup), draft-simple (-md), draft-mtp or none (the first two)",
              [&load](std::string_view list) { set_kinds(load, list); });
  options.add("--spec-draft-n-max N $LLAMA_ARG_SPEC_DRAFT_N_MAX", "the most in a step (16)", store_count(drafts.most));
  options.add("--draft --draft-n --draft-max N $LLAMA_ARG_DRAFT_MAX", "the same", store_count(drafts.most));
  options.add("--spec-adapt !--no-spec-adapt", "draft only as many as save time (on)", store(drafts.weighs_cost));
  options.add("-md --model-draft --spec-draft-model MODEL $LLAMA_ARG_SPEC_DRAFT_MODEL",
              "a smaller model with the same tokens", store(model.name));
  options.add("-hfd -hfrd --hf-repo-draft --spec-draft-hf REPO $LLAMA_ARG_SPEC_DRAFT_HF_REPO", "the same from the hub",
              store(model.repository));
  options.one_of({"-md", "-hfd"});
  options.add("--spec-draft-n-min N $LLAMA_ARG_SPEC_DRAFT_N_MIN", "the fewest that it must have (0)",
              store_count(drafts.least));
  options.add("--draft-min --draft-n-min N $LLAMA_ARG_DRAFT_MIN", "the same", store_count(drafts.least));
  options.add("--spec-draft-p-min --draft-p-min P $LLAMA_ARG_SPEC_DRAFT_P_MIN", "how sure of each it must be (0.75)",
              [&drafts](std::string_view text) { drafts.least_probability = parse_value<float>(text, 0, 1); });
  add_draft_model_options(options, load.draft_model);
  accept_unused_options(options);
}

LoadOptions with_draft_model(LoadOptions load, ModelReference draft, const ModelReference& served) {
  if (!load.drafts_at_all) load.drafts.most = 0;
  if (draft.name.empty() && draft.repository.empty()) return load;
  if (!load.drafts_by_model || load.drafts.most == 0) {
    log::info("the draft model is not loaded, since the other flags ask for no drafts of the kind draft-simple");
    return load;
  }
  draft.hub = served.hub;
  draft.hub.file.clear();
  load.draft_model.path = draft.resolve();
  return load;
}

}  // namespace puna::cli
