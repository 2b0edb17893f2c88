#include "tools/bench.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/gpu_options.h"
#include "cli/runtime_options.h"
#include "cli/shared_options.h"
#include "cli/split_options.h"
#include "cli/verbs.h"
#include "cluster/ranks.h"
#include "models/open_checkpoint.h"
#include "models/synthetic.h"
#include "runtime/team.h"
#include "tools/bench_report.h"

namespace puna::cli {
namespace {

using Format = BenchReport::Format;
using Numbers = std::vector<int64_t>;

constexpr size_t most_cases = 10000;

using SetupSetter = void (*)(BenchSetup&, std::string_view);

/// A setting of which the user gave some values, with commas between.
struct Alternatives {
  SetupSetter set = nullptr;
  std::vector<std::string> values;
};

/// Every combination of these is measured.
struct Sweep {
  Numbers prompts{512};
  Numbers generated{128};
  Numbers drafts{0};
  std::vector<BenchCase> pairs;
  Numbers depths{0};
  Numbers sequences{1};
  Numbers batches{2048};
  Numbers micro_batches{512};
  Numbers threads{static_cast<int64_t>(usable_cores())};
  Numbers gpu_layers{-1};
  Numbers host_expert_layers{0};
  std::map<std::string_view, Alternatives> others;  // by the title of their column

  /// The settings that need the model to be loaded again.
  std::vector<BenchSetup> setups(const BenchSetup& base) const {
    std::vector<BenchSetup> all = {base};
    const auto vary = [&](const auto& values, const auto& set) {
      if (all.size() * values.size() > most_cases) fail_usage("the lists should give at most {} settings", most_cases);
      for (const BenchSetup& setup : std::exchange(all, {})) {
        for (const auto& value : values) set(all.emplace_back(setup), value);
      }
    };
    vary(gpu_layers, [](BenchSetup& setup, int64_t layers) {
      if (layers >= 0) setup.hardware.offload.layers = layers;
    });
    vary(host_expert_layers,
         [](BenchSetup& setup, size_t layers) { setup.hardware.offload.host_expert_layers = layers; });
    for (const auto& other : others) {
      vary(other.second.values, [&](BenchSetup& setup, const std::string& value) {
        other.second.set(setup, value);
        setup.columns.emplace_back(other.first, value);
      });
    }
    vary(batches, [](BenchSetup& setup, size_t tokens) { setup.batch = tokens; });
    vary(micro_batches, [](BenchSetup& setup, size_t tokens) { setup.micro_batch = tokens; });
    vary(threads, [](BenchSetup& setup, size_t count) { setup.hardware.cpu.threads = count; });
    return all;
  }

  std::vector<BenchCase> cases() const {
    std::vector<BenchCase> kinds;
    for (const size_t prompt : prompts) kinds.push_back({.prompt = prompt});
    for (const size_t count : generated) {
      for (const size_t checked : drafts) kinds.push_back({.generated = count, .drafts = checked});
      if (kinds.size() > most_cases) break;
    }
    kinds.insert(kinds.end(), pairs.begin(), pairs.end());
    std::erase_if(kinds, [](const BenchCase& kind) { return kind.prompt + kind.generated == 0; });
    if (const size_t count = kinds.size() * depths.size() * sequences.size(); count == 0 || count > most_cases) {
      fail_usage("-p, -n, -pg, -d and -npl should give 1 to {} tests, but give {}", most_cases, count);
    }
    std::vector<BenchCase> all;
    for (const size_t depth : depths) {
      for (const size_t count : sequences) {
        for (const BenchCase& kind : kinds) all.push_back({kind.prompt, kind.generated, depth, count, kind.drafts});
      }
    }
    return all;
  }
};

BenchCase parse_pair(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() != 2) fail_usage("expected two numbers such as 512,128, but found {}", quote(text));
  return {.prompt = parse_value<uint32_t>(parts[0]), .generated = parse_value<uint32_t>(parts[1])};
}

void add_sweep_options(OptionTable& options, Sweep& sweep) {
  options.section("Tests (each takes lists and ranges: 1,4 or 1-4 or 0-512+128 or 1-64*2)");
  options.add("-p --n-prompt N", "tokens of a prompt (512)", store_list(sweep.prompts, 0));
  options.add("-n --n-gen N", "tokens to generate (128)", store_list(sweep.generated, 0));
  options.add("--drafts N", "drafts that each step of -n also checks, which are not counted (0)",
              store_list(sweep.drafts, 0));
  options.add("-pg P,G", "a prompt and then generation, timed as one",
              [&](std::string_view text) { sweep.pairs.push_back(parse_pair(text)); });
  options.add("-d --n-depth N", "tokens already in the context (0)", store_list(sweep.depths, 0));
  options.add("-npl --parallel N", "sequences side by side, whose rates are added (1)", store_list(sweep.sequences, 1));
  options.add("-b --batch-size N", "the most tokens in a step (2048)", store_list(sweep.batches, 1));
  options.add("-ub --ubatch-size N", "the same; the lesser counts (512)", store_list(sweep.micro_batches, 1));
  options.add("-t --threads N", "threads (one for each core)", store_list(sweep.threads, 1));
}

void add_bench_gpu_options(OptionTable& options, Sweep& sweep, BenchSetup& setup) {
  HardwareOptions& hardware = setup.hardware;
  const auto store_alternatives = [&](std::string_view flag, SetupSetter set) {
    return for_gpu(options, hardware, flag, [&sweep, flag, set](std::string_view list) {
      Alternatives& alternatives = sweep.others[flag.substr(1)];
      alternatives.set = set;
      for (const std::string_view value : split(list, ',')) {
        // A wrong value fails here, where the message names its flag.
        BenchSetup trial;
        set(trial, alternatives.values.emplace_back(value));
      }
    });
  };
  options.section("GPU (-ngl, -ncmoe, -sm, -ts, -ot, -nkvo and -nopo take lists)");
  options.add("-ngl --n-gpu-layers N", "layers to put on it (-1: what fits)",
              for_gpu(options, hardware, "-ngl", store_list(sweep.gpu_layers, -1)));
  options.add("-ncmoe --n-cpu-moe N", "first layers whose experts stay on the CPU (0)",
              for_gpu(options, hardware, "-ncmoe", store_list(sweep.host_expert_layers, 0)));
  options.add(
      "-dev --device NAME", "such as CUDA0, or none for the CPU alone (auto)",
      for_gpu(options, hardware, "-dev", [&hardware](std::string_view list) { set_devices(hardware, list, '/'); }));
  options.add("-ot --override-tensor PATTERN=PLACE", "put matching tensors on CPU or CUDA0, with semicolons between",
              store_alternatives("-ot", [](BenchSetup& each, std::string_view list) {
                add_tensor_overrides(each.hardware.offload, each.overrides = list, ';');
              }));
  options.add("-nkvo --no-kv-offload 0|1", "keep the cache on the CPU (0)",
              store_alternatives("-nkvo", [](BenchSetup& each, std::string_view text) {
                each.hardware.offload.offloads_state = !parse_boolean(text);
              }));
  options.add("-nopo --no-op-offload 0|1", "never bring the CPU's weights to it (0)",
              store_alternatives("-nopo", [](BenchSetup& each, std::string_view text) {
                each.hardware.offload.streams = !parse_boolean(text);
              }));
  options.add("-sm --split-mode MODE", "how several GPUs or ranks share a model: layer, tensor or none",
              store_alternatives(
                  "-sm", [](BenchSetup& each, std::string_view name) { set_split_mode(each.hardware.split, name); }));
  options.add("-ts --tensor-split LIST", "their proportions, such as 3/1",
              store_alternatives(
                  "-ts", [](BenchSetup& each, std::string_view list) { set_proportions(each.hardware.split, list); }));
  add_rank_options(options, hardware.split);
  add_card_options(options, hardware, false);
}

void add_unused_options(OptionTable& options) {
  options.accept("a GPU's transfers manage themselves", {"--no-host N"});
  options.accept("the tests set the context", {"-fitc --fit-ctx N"});
  options.accept("threads place themselves; taskset, numactl and nice steer it",
                 {"-C --cpu-mask MASK", "--cpu-strict N", "--poll N", "--prio N", "--numa TYPE"});
  options.accept("weights are always mapped and repacked at the start",
                 {"-mmp --mmap N", "-dio --direct-io N", "-rtr N"});
  options.accept("attention is always fused", {"-fa --flash-attn N"});
  options.refuse("only generation is measured", {"-embd --embeddings N =0"});
}

/// Goes through the models and settings as the leader does.
void follow_benchmarks(std::span<const std::pair<std::string, Checkpoint>> checkpoints,
                       std::span<const BenchSetup> setups) {
  for (const auto& model : checkpoints) {
    for (const BenchSetup& setup : setups) {
      if (!follow_leader(setup.hardware, [&](Checkpoint& /*own*/) { return Recordable{&model.second}; })) return;
    }
  }
  // The leader may have been given more.
  while (follow_leader(setups.back().hardware,
                       [](Checkpoint& /*own*/) -> Recordable { fail("it was given fewer models or settings"); })) {
  }
}

Setter store_format(Format& format) {
  return [&format](std::string_view text) {
    format = static_cast<Format>(parse_choice(text, {"none", "md", "csv", "json", "jsonl", "sql"}));
  };
}

/// Ranks join once or never, so the first split decides for all.
SplitOptions choose_first_split(const std::vector<BenchSetup>& setups) {
  const auto is_alone = [](const BenchSetup& setup) { return setup.hardware.split.mode == cluster::SplitMode::none; };
  if (cluster::read_launch().ranks > 1 && std::ranges::any_of(setups, is_alone) &&
      !std::ranges::all_of(setups, is_alone))
    fail_usage("-sm none leaves each rank to itself, so it cannot be in one list with other modes");
  return setups.front().hardware.split;
}

}  // namespace

void bench(OptionTable& options) {
  std::vector<std::string> models;
  std::vector<std::string> repositories;
  std::vector<std::string> synthetic;
  HubOptions hub;
  Sweep sweep;
  BenchSetup setup;
  Format format = Format::markdown;
  Format error_format = Format::none;
  bool shows_progress = false;
  bool lists_devices = false;
  options.add_argument("-m --model MODEL", "GGUF files, Hugging Face folders or org/repo[:TYPE]", store_list(models));
  options.add("-hf -hfr --hf-repo REPO", "models from the hub", store_list(repositories));
  options.add("--synthetic SHAPE:TYPE", "random weights in memory, such as llama-1b:Q4_K_M", store_list(synthetic));
  add_hub_options(options, hub);
  options.add("-r --repetitions N", "runs of each test (5)", store(setup.repetitions, 1, 1000000));
  options.add("-ctk --cache-type-k TYPE", "how keys are kept: f16, bf16, q8_0 or q4_0 (f16)",
              [&](std::string_view name) { setup.cache_types.keys = parse_cache_type(name); });
  options.add("-ctv --cache-type-v TYPE", "the same for values",
              [&](std::string_view name) { setup.cache_types.values = parse_cache_type(name); });
  options.add("--delay SECONDS", "a pause before each test",
              [&](std::string_view text) { setup.delay = std::chrono::seconds(parse_integer(text, 0, 86400)); });
  options.add("--warmup !--no-warmup", "a run that is not timed before each test (on)", store(setup.warm_up));
  options.add("-o --output FORMAT", "md, csv, json, jsonl or sql (md)", store_format(format));
  options.add("-oe --output-err FORMAT", "the same, to standard error (none)", store_format(error_format));
  options.add("--profile", "print each op's time, GB/s and GOP/s after each test", store(setup.profiles));
  options.add("--progress", "count the tests on standard error", store(shows_progress));
  options.add("--list-devices", "print the devices and exit", store(lists_devices));
  add_sweep_options(options, sweep);
  add_bench_gpu_options(options, sweep, setup);
  add_unused_options(options);
  add_log_options(options);
  if (!options.parse()) return;
  if (lists_devices) return write_output(describe_devices());

  const std::vector<BenchCase> cases = sweep.cases();
  setup.hardware.split = choose_first_split(sweep.setups(setup));
  setup.hardware.cpu.threads = options.given("-t") ? static_cast<size_t>(sweep.threads.front()) : 0;
  const bool is_follower = join_ranks(options, setup.hardware);
  if (setup.hardware.split.ranks && !options.given("-t"))
    sweep.threads = {static_cast<int64_t>(setup.hardware.cpu.threads)};
  std::vector<BenchSetup> setups = sweep.setups(setup);
  std::vector<std::pair<std::string, Checkpoint>> checkpoints;
  for (const std::string& name : models) checkpoints.emplace_back(name, open_checkpoint(resolve_model(name, hub)));
  for (const std::string& name : repositories)
    checkpoints.emplace_back(name, open_checkpoint(resolve_repository(name, hub)));
  for (const std::string& name : synthetic) checkpoints.emplace_back(name, synthetic_model(name));
  if (checkpoints.empty()) fail_usage("name a model with -m, -hf or --synthetic");
  if (is_follower) return follow_benchmarks(checkpoints, setups);

  BenchReport output(format, options.given("-b") || options.given("-ub"));
  BenchReport error_output(error_format, true);
  size_t done = 0;
  const size_t total = checkpoints.size() * setups.size() * cases.size();
  bool has_missed_gpu = false;
  const auto report = [&](const BenchResult& result) {
    write_output(output.add(result));
    fmt::print(stderr, "{}", error_output.add(result));
    if (setup.profiles) fmt::print(stderr, "{}\n", result.profile);
    ++done;
    has_missed_gpu |=
        result.gpu_name.empty() && !result.setup.hardware.gpus && result.setup.hardware.offload.layers != 0U;
    if (shows_progress) log::info("test {} of {} is done", done, total);
  };
  for (const auto& [name, checkpoint] : checkpoints) {
    for (BenchSetup& each : setups) {
      each.model_name = name;
      // One notice about them is enough.
      if (has_missed_gpu) each.hardware.gpu_flags.clear();
      run_benchmarks(checkpoint, each, cases, report);
    }
  }
  write_output(output.finish());
  fmt::print(stderr, "{}", error_output.finish());
}

}  // namespace puna::cli
