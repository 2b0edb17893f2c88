#include "tools/quantize.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "base/log.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/model_output.h"
#include "cli/shared_options.h"
#include "cli/text_options.h"
#include "cli/user_text.h"
#include "cli/verbs.h"
#include "formats/ggml_file.h"
#include "models/open_checkpoint.h"
#include "quant/encode.h"
#include "tools/convert.h"
#include "tools/prune.h"
#include "tools/size_target.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

struct QuantizeOptions {
  ModelReference model;
  std::vector<std::string> arguments;
  ModelOutput output;
  bool keeps_shards = false;
  bool is_copy = false;
  TypeOptions types;
  SizeTarget target;
  double target_bits = 0;
  fs::path importance_file;
  std::vector<std::string> included;
  std::vector<std::string> excluded;
  std::vector<int64_t> pruned;
  TextOptions text;

  bool has_target() const { return target.bytes > 0 || target_bits > 0; }
};

const TensorType* parse_type(std::string_view name) {
  const TensorType* type = find_tensor_type(name);
  if (type != nullptr && can_encode(*type)) return type;
  std::vector<std::string_view> names;
  for (const TensorType* each : tensor_types()) {
    if (can_encode(*each)) names.push_back(each->name);
  }
  fail_usage("expected one of {}, found {}", fmt::join(names, ", "), quote(name));
}

void add_override(TypeOptions& types, std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == 0 || equals == std::string_view::npos)
    fail_usage("expected PATTERN=TYPE, such as attn_v=q8_0, found {}", quote(text));
  const TensorType* type = parse_type(text.substr(equals + 1));
  types.overrides.push_back({std::string(text), Pattern("(?i)" + std::string(text.substr(0, equals))), type});
}

void add_type_options(OptionTable& options, QuantizeOptions& quantize) {
  TypeOptions& types = quantize.types;
  options.section("A size, in place of a TYPE");
  options.add("--target-size SIZE", "the best mix of types within this size, such as 4.5G or 6GiB",
              [&quantize](std::string_view text) { quantize.target.bytes = parse_size(text); });
  options.add("--target-bpw N", "the same in bits of the file for each weight", store(quantize.target_bits, 0.1, 64));
  options.one_of({"--target-size", "--target-bpw"});
  options.add("--target-types LIST", "the types to choose from, between commas (all)",
              [&quantize](std::string_view list) {
                for (const std::string_view name : split(list, ','))
                  quantize.target.types.push_back(parse_type(trim(name)));
              });
  options.section("Single tensors");
  options.add("--pure", "give every matrix the TYPE's own type", store(types.is_pure));
  options.add("--allow-requantize", "round tensors again that are quantized already", store(types.may_requantize));
  options.add("--leave-output-tensor", "leave output.weight as it is", store(types.leaves_head));
  options.add("--output-tensor-type TYPE", "for the head",
              [&types](std::string_view name) { types.head_type = parse_type(name); });
  options.add("--token-embedding-type TYPE", "for the table of tokens",
              [&types](std::string_view name) { types.table_type = parse_type(name); });
  options.add("--tensor-type PATTERN=TYPE", "for those whose names match a regular expression; may repeat",
              [&types](std::string_view text) { add_override(types, text); });
  options.add("--tensor-type-file FILE", "the same from a file, between spaces or lines",
              [&types](std::string_view path) {
                std::istringstream words(read_user_text(path));
                for (std::string word; words >> word;) add_override(types, word);
              });
  options.add("--prune-layers LIST", "leave out these blocks, counted from 0", store_list(quantize.pruned, 0));
}

void add_quantize_options(OptionTable& options, QuantizeOptions& quantize) {
  add_model_options(options, quantize.model);
  options.add_optional_argument("ARGUMENTS...", "[OUTPUT] TYPE [THREADS], such as Q4_K_M; a wrong TYPE lists them",
                                append(quantize.arguments));
  options.add("-o --outfile FILE", "the file or folder to write to; also OUTPUT", store(quantize.output.path));
  add_output_options(options, quantize.output);
  options.add("--keep-split", "write the shards that the model has", store(quantize.keeps_shards));
  add_type_options(options, quantize);
  options.section("Calibration");
  options.add("--calibrate FILE", "first measure on this text which weights matter", store(quantize.text.file));
  options.add("--imatrix FILE", "or take that from `puna imatrix` or llama-imatrix", store(quantize.importance_file));
  options.add("--include-weights NAME", "use it only for the tensors with this in their names; may repeat",
              append(quantize.included));
  options.add("--exclude-weights NAME", "or for all others", append(quantize.excluded));
  options.one_of({"--include-weights", "--exclude-weights"});
  add_calibration_options(options, quantize.text);
  add_text_options(options, quantize.text);
  add_log_options(options);
}

void read_arguments(QuantizeOptions& quantize) {
  std::span<const std::string> rest = quantize.arguments;
  const auto is_type = [](std::string_view text) { return lower_case(text) == "copy" || find_preset(text) != nullptr; };
  const bool is_output_first = !rest.empty() && !is_type(rest.front()) && (rest.size() > 1 || quantize.has_target());
  if (is_output_first && quantize.output.path.empty())
    quantize.output.path = std::exchange(rest, rest.subspan(1)).front();
  if (quantize.has_target()) {
    if (!rest.empty())
      fail_usage("a size takes the place of a type, so leave out {}; -t sets the threads", quote(rest.front()));
    if (quantize.types.is_pure) fail_usage("--pure needs a type, not a size");
    return;
  }
  if (rest.empty() || lower_case(rest.front()).ends_with(".gguf"))
    fail_usage("name a type, such as Q4_K_M, or give --target-size");
  if (!quantize.target.types.empty()) fail_usage("--target-types needs --target-size or --target-bpw");
  quantize.is_copy = lower_case(rest.front()) == "copy";
  if (!quantize.is_copy) quantize.types.preset = &require_preset(rest.front());
  if (rest.size() > 2) fail_usage("expected nothing after the type and the threads, found {}", quote(rest[2]));
  if (rest.size() == 2) quantize.text.load.hardware.cpu.threads = parse_value<size_t>(rest[1], 0, 1024);
}

void settle_output(QuantizeOptions& quantize, const Checkpoint& checkpoint, const fs::path& path) {
  const std::string_view type = quantize.is_copy        ? "COPY"
                                : quantize.has_target() ? "mixed"
                                                        : quantize.types.preset->name;
  quantize.output.sources = {path, quantize.importance_file, quantize.text.file};
  for (const AdapterChoice& adapter : quantize.text.load.changes.adapters)
    quantize.output.sources.push_back(adapter.path);
  // Scripts for llama-quantize expect its name.
  if (quantize.output.path.empty() && path == quantize.model.given() && !fs::is_directory(path))
    quantize.output.path = path.parent_path() / fmt::format("ggml-model-{}.gguf", type);
  quantize.output.settle(fmt::format("{}-{}.gguf", model_name(checkpoint, path), type));
}

void require_calibration(const QuantizeOptions& quantize, const Importance& importance) {
  if (!quantize.text.file.empty()) return;
  if (quantize.has_target() && importance.sensitivities.empty())
    fail_usage(
        "a size needs measured sensitivities; give --calibrate TEXT, or an --imatrix from `puna imatrix "
        "--sensitivity`");
  const Preset* preset = quantize.types.preset;
  if (preset != nullptr && preset->needs_importance && importance.entries.empty() && !quantize.output.is_dry_run)
    fail_usage("{} is too coarse without calibration; give --calibrate TEXT or --imatrix FILE", preset->name);
}

bool takes_importance(const QuantizeOptions& quantize, std::string_view name) {
  const auto is_in = [&](const std::string& part) { return name.find(part) != std::string_view::npos; };
  return std::ranges::none_of(quantize.excluded, is_in) &&
         (quantize.included.empty() || std::ranges::any_of(quantize.included, is_in));
}

void report_uncalibrated(const TypeChoices& choices, const Importance& importance) {
  std::vector<std::string_view> names;
  for (const auto& [name, type] : choices) {
    if (parse_block_name(name) && type->is_quantized() && !importance.entries.contains(name)) names.push_back(name);
  }
  if (!importance.entries.empty() && !names.empty())
    log::warning("{} of the tensors, such as {}, have no importance and are rounded without it", names.size(),
                 quote(names.front()));
}

/// Everything that can be wrong is found before the calibration, which takes long.
void plan_types(QuantizeOptions& quantize, Checkpoint& checkpoint, Importance& importance, Quantizer& quantizer) {
  require_calibration(quantize, importance);
  quantize.types.has_importance = !importance.entries.empty() || !quantize.text.file.empty();
  store_as_gguf(checkpoint);
  TypeChoices choices = choose_types(checkpoint, quantize.types);
  if (!choices.empty() &&
      std::ranges::none_of(choices, [&](const auto& choice) { return takes_importance(quantize, choice.first); }))
    fail_usage("--include-weights or --exclude-weights leaves no tensor");
  if (quantize.target_bits > 0) {
    double weights = 0;
    for (const auto& [name, tensor] : checkpoint.tensors) weights += static_cast<double>(tensor.elements());
    quantize.target.bytes = static_cast<size_t>(weights * quantize.target_bits / 8);
  }
  if (quantize.has_target()) require_reachable(checkpoint, choices, quantize.target);
  if (quantize.has_target() || !quantize.output.is_dry_run) {
    quantizer.check_weights(checkpoint);
    if (!quantize.text.file.empty())
      calibrate(checkpoint, quantize.text, quantize.has_target() && importance.sensitivities.empty(), importance);
  }
  std::erase_if(importance.entries, [&](const auto& entry) { return !takes_importance(quantize, entry.first); });
  note_importance(checkpoint.metadata, importance, quantize.importance_file);
  checkpoint.metadata.set("general.file_type", uint32_t{0});  // so that its bytes count
  if (quantize.has_target()) fill_size(checkpoint, choices, quantize.target, importance, quantizer);
  report_uncalibrated(choices, importance);
  apply_types(checkpoint, choices, quantize.types.preset, importance, quantizer);
}

}  // namespace

void quantize(OptionTable& options) {
  QuantizeOptions quantize;
  add_quantize_options(options, quantize);
  if (!options.parse()) return;
  if (quantize.text.lists_devices) return write_output(describe_devices());
  quantize.model.given();
  read_arguments(quantize);
  for (const char* flag : {"--calibrate", "--imatrix", "--tensor-type", "--tensor-type-file", "--output-tensor-type",
                           "--token-embedding-type"}) {
    if (quantize.is_copy && options.given(flag)) fail_usage("COPY changes no tensor, so leave out {}", flag);
  }
  const fs::path path = quantize.model.resolve();
  const bool is_gguf = !fs::is_directory(path) && !is_ggml_file(path);
  if (quantize.keeps_shards && (!is_gguf || !quantize.pruned.empty() || !quantize.text.load.changes.adapters.empty()))
    fail_usage("--keep-split needs a GGUF model whose tensors all stay; --split-max-size makes new shards");
  Quantizer quantizer(quantize.text.load.hardware.cpu.threads);
  Checkpoint checkpoint = open_checkpoint(path);
  settle_output(quantize, checkpoint, path);
  const ModelChanges changes = std::exchange(quantize.text.load.changes, {});
  changes.apply_overrides(checkpoint.metadata);
  const auto is_quantized = [](const auto& entry) { return entry.second.type->is_quantized(); };
  if (!changes.adapters.empty() && !quantize.types.may_requantize &&
      std::ranges::any_of(checkpoint.tensors, is_quantized))
    fail("the model is quantized already, and merging an adapter rounds it again; --allow-requantize does so");
  changes.merge_adapters(checkpoint);
  Importance importance = quantize.importance_file.empty() ? Importance() : read_importance(quantize.importance_file);
  importance.check(checkpoint);
  prune_blocks({quantize.pruned.begin(), quantize.pruned.end()}, checkpoint, importance);
  // A GGUF file needs no more than llama.cpp's names.
  if (!is_gguf) require_runnable(checkpoint);
  if (!quantize.is_copy) {
    plan_types(quantize, checkpoint, importance, quantizer);
  } else if (!is_gguf) {
    store_as_gguf(checkpoint);
  }
  quantize.output.write(checkpoint, quantize.keeps_shards ? list_shards(path) : Shards());
}

}  // namespace puna::cli
