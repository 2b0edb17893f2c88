#include "cli/runtime_options.h"

namespace puna::cli {
namespace {

void accept_hardware_options(OptionTable& options) {
  options.accept("a GPU's transfers manage themselves",
                 {"--no-host $LLAMA_ARG_NO_HOST", "-bs --backend-sampling $LLAMA_ARG_BACKEND_SAMPLING"});
  options.accept("threads place themselves; taskset, numactl and nice steer it",
                 {"-C --cpu-mask MASK", "-Cr --cpu-range RANGE", "--cpu-strict N", "--prio N", "--poll N",
                  "-Cb --cpu-mask-batch MASK", "-Crb --cpu-range-batch RANGE", "--cpu-strict-batch N", "--prio-batch N",
                  "--poll-batch N", "--numa TYPE $LLAMA_ARG_NUMA"});
  options.accept("weights are always mapped and repacked at the start",
                 {"--mmap !--no-mmap $LLAMA_ARG_MMAP", "--mlock $LLAMA_ARG_MLOCK",
                  "-dio --direct-io !-ndio !--no-direct-io $LLAMA_ARG_DIO", "--load-mode MODE",
                  "--repack !-nr !--no-repack $LLAMA_ARG_REPACK", "--warmup !--no-warmup"});
  options.accept("logits are always checked", {"--check-tensors"});
  options.accept("attention is always fused", {"-fa --flash-attn [on|off|auto] $LLAMA_ARG_FLASH_ATTN"});
  options.accept("the cache manages itself",
                 {"-kvu --kv-unified !-no-kvu !--no-kv-unified $LLAMA_ARG_KV_UNIFIED", "--swa-full $LLAMA_ARG_SWA_FULL",
                  "--cache-reuse N $LLAMA_ARG_CACHE_REUSE", "-dt --defrag-thold N $LLAMA_ARG_DEFRAG_THOLD"});
}

void accept_text_options(OptionTable& options) {
  options.accept("templates are always Jinja", {"--jinja !--no-jinja $LLAMA_ARG_JINJA"});
  options.accept("requests are always batched",
                 {"-cb --cont-batching !-nocb !--no-cont-batching $LLAMA_ARG_CONT_BATCHING"});
  options.accept("the output is only text",
                 {"-hfv -hfrv --hf-repo-v REPO $LLAMA_ARG_HF_REPO_V", "-hffv --hf-file-v FILE $LLAMA_ARG_HF_FILE_V"});
}

void refuse_options(OptionTable& options) {
  options.refuse("control vectors are not supported; use an adapter, with --lora",
                 {"--control-vector FILE", "--control-vector-scaled FILE:SCALE", "--control-vector-layer-range RANGE"});
  options.refuse("adaptive-p is not supported; use --min-p or --mirostat",
                 {"--adaptive-target P =-1", "--adaptive-decay N =0.9"});
  options.refuse("this way to stretch positions is not supported; use --rope-scaling yarn or linear",
                 {"--yarn-ext-factor N $LLAMA_ARG_YARN_EXT_FACTOR =-1", "-gan --grp-attn-n N $LLAMA_ARG_GRP_ATTN_N =1",
                  "-gaw --grp-attn-w N $LLAMA_ARG_GRP_ATTN_W =512"});
  options.refuse("give it to the template with --chat-template-kwargs", {"--reasoning-preserve"});
  options.refuse("name the model with -m or -hf",
                 {"-dr --docker-repo NAME $LLAMA_ARG_DOCKER_REPO", "--gpt-oss-20b-default", "--gpt-oss-120b-default",
                  "--vision-gemma-4b-default", "--vision-gemma-12b-default"});
  options.refuse("use `puna list`", {"-cl --cache-list"});
  options.refuse("puna is under the MIT licence; see its LICENSE file", {"--license"});
  options.refuse("it takes no other options beside it", {"--completion-bash"});
}

}  // namespace

void accept_serving_options(OptionTable& options) {
  options.accept("they tune a server",
                 {"-np --parallel N $LLAMA_ARG_N_PARALLEL", "-cram --cache-ram N $LLAMA_ARG_CACHE_RAM",
                  "--cache-prompt !--no-cache-prompt $LLAMA_ARG_CACHE_PROMPT",
                  "-ctxcp --ctx-checkpoints --swa-checkpoints N $LLAMA_ARG_CTX_CHECKPOINTS",
                  "-cpent --checkpoint-every-n-tokens N $LLAMA_ARG_CHECKPOINT_EVERY_NT",
                  "--reasoning-format FORMAT $LLAMA_ARG_THINK",
                  "--skip-chat-parsing !--no-skip-chat-parsing $LLAMA_ARG_SKIP_CHAT_PARSING"});
}

void add_absent_options(OptionTable& options) {
  accept_hardware_options(options);
  accept_text_options(options);
  refuse_options(options);
}

}  // namespace puna::cli
