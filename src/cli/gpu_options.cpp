#include "cli/gpu_options.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace puna::cli {
namespace {

size_t parse_mebibytes(std::string_view text) { return size_t{parse_value<uint32_t>(text)} << 20; }

bool is_auto(std::string_view text) { return lower_case(trim(text)) == "auto"; }

}  // namespace

/// llama.cpp also writes these two words as -1 and -2.
std::optional<size_t> parse_layers(std::string_view text) {
  const std::string word = lower_case(trim(text));
  const int64_t layers = word == "auto" ? -1 : word == "all" ? -2 : parse_integer(text, -2);
  return layers == -1 ? std::nullopt : std::optional(layers < 0 ? SIZE_MAX : static_cast<size_t>(layers));
}

Setter for_gpu(const OptionTable& options, HardwareOptions& hardware, std::string_view flag, Setter set) {
  return [&options, &names = hardware.gpu_flags, flag, set = std::move(set)](std::string_view text) {
    const std::string_view name = options.given_as(flag);
    if (std::ranges::find(names, name) == names.end()) names.emplace_back(name);
    set(text);
  };
}

void add_tensor_overrides(OffloadOptions& offload, std::string_view list, char separator) {
  for (const std::string_view item : split(list, separator)) {
    const size_t equals = item.rfind('=');
    const std::string place = equals == std::string_view::npos ? "" : lower_case(trim(item.substr(equals + 1)));
    const bool is_on_host = place.starts_with("cpu") || place.ends_with("_host");
    if (!is_on_host && !place.starts_with("cuda") && !place.starts_with("vulkan"))
      fail_usage("expected PATTERN=CPU or PATTERN=CUDA0, such as exps=CPU, found {}", quote(item));
    try {
      offload.overrides.push_back({Pattern(trim(item.substr(0, equals))), is_on_host});
    } catch (const Error&) {
      fail_usage("expected a regular expression, found {}", quote(item.substr(0, equals)));
    }
  }
}

void set_devices(HardwareOptions& hardware, std::string_view list, char separator) {
  const std::string word = lower_case(trim(list));
  hardware.gpus.reset();
  if (word == "auto") return;
  hardware.gpus.emplace();
  if (word == "none" || word == "cpu") return;
  for (const std::string_view name : split(list, separator)) hardware.gpus->emplace_back(trim(name));
}

void add_card_options(OptionTable& options, HardwareOptions& hardware, bool with_variables) {
  const auto signature = [&](std::string_view text) { return with_variables ? text : text.substr(0, text.find(" $")); };
  options.add(signature("-mg --main-gpu N $LLAMA_ARG_MAIN_GPU"), "which of several to use (0)",
              for_gpu(options, hardware, "-mg", store(hardware.main_gpu, 0, 1024)));
  options.add(signature("-fitt --fit-target MiB $LLAMA_ARG_FIT_TARGET"),
              "its memory to leave free (1024, or 256 with -ngl)",
              for_gpu(options, hardware, "-fitt", [&hardware](std::string_view list) {
                // llama.cpp takes one for each GPU.
                hardware.gpu_margin = parse_mebibytes(list.substr(0, list.find_first_of(",/")));
              }));
  options.add("--device-ram MiB", "the most of its memory to take, as if it were a smaller card",
              for_gpu(options, hardware, "--device-ram",
                      [&hardware](std::string_view text) { hardware.most_gpu_bytes = parse_mebibytes(text); }));
  ExpertCacheOptions& cache = hardware.offload.expert_cache;
  options.add(signature("--moe-cache-mib N $LLAMA_ARG_MOE_CACHE_MIB"),
              "its memory for the most used of the CPU's experts, or 0 for none (auto: grows by measured speeds)",
              for_gpu(options, hardware, "--moe-cache-mib", [&cache](std::string_view text) {
                cache.bytes = is_auto(text) ? std::nullopt : std::optional(parse_mebibytes(text));
              }));
  options.add(signature("--moe-cache-cpu-share F $LLAMA_ARG_MOE_CACHE_CPU_SHARE"),
              "the share of that cache's misses that the CPU computes once it is full (auto: by measured speeds)",
              for_gpu(options, hardware, "--moe-cache-cpu-share", [&cache](std::string_view text) {
                cache.cpu_share = is_auto(text) ? std::nullopt : std::optional(parse_number(text, 0, 1));
              }));
}

void add_gpu_options(OptionTable& options, HardwareOptions& hardware, bool& lists_devices) {
  OffloadOptions& offload = hardware.offload;
  options.section("GPU");
  options.add("--list-devices", "print what a model can run on", store(lists_devices));
  options.add(
      "-dev --device LIST $LLAMA_ARG_DEVICE", "such as CUDA0 or Vulkan0, or none for the CPU alone (the first GPU)",
      for_gpu(options, hardware, "-dev", [&hardware](std::string_view list) { set_devices(hardware, list, ','); }));
  options.add(
      "-ngl --gpu-layers --n-gpu-layers N $LLAMA_ARG_N_GPU_LAYERS", "layers to put on it, or all (auto: what fits)",
      for_gpu(options, hardware, "-ngl", [&offload](std::string_view text) { offload.layers = parse_layers(text); }));
  options.add("-cmoe --cpu-moe $LLAMA_ARG_CPU_MOE", "keep all experts on the CPU",
              for_gpu(options, hardware, "-cmoe", [&offload](std::string_view on) {
                if (parse_boolean(on)) offload.host_expert_layers = SIZE_MAX;
              }));
  options.add("-ncmoe --n-cpu-moe N $LLAMA_ARG_N_CPU_MOE", "the same for those of the first N layers",
              for_gpu(options, hardware, "-ncmoe", [&offload](std::string_view text) {
                offload.host_expert_layers = std::max(offload.host_expert_layers, parse_value<size_t>(text));
              }));
  options.add("-ot --override-tensor PATTERN=PLACE $LLAMA_ARG_OVERRIDE_TENSOR",
              "put matching tensors on CPU, or on the GPU by its name; takes a comma list and may repeat",
              for_gpu(options, hardware, "-ot",
                      [&offload](std::string_view list) { add_tensor_overrides(offload, list, ','); }));
  options.add("-kvo --kv-offload !-nkvo !--no-kv-offload $LLAMA_ARG_KV_OFFLOAD",
              "keep the cache of its layers on it (on)",
              for_gpu(options, hardware, "--kv-offload", store(offload.offloads_state)));
  options.add("--op-offload !--no-op-offload", "bring the CPU's weights to it for long prompts (on)",
              for_gpu(options, hardware, "--op-offload", store(offload.streams)));
  add_card_options(options, hardware, true);
}

}  // namespace puna::cli
