#include "tools/convert.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "cli/model_output.h"
#include "cli/runtime_options.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"
#include "formats/ggml_file.h"
#include "formats/transforms.h"
#include "models/adapter.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "models/projector.h"
#include "models/synthetic.h"
#include "tools/quantize.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

struct ConvertOptions {
  ModelReference model;
  std::string base;
  ModelOutput output;
  const TensorType* type = nullptr;  // null for the model's own
  ModelChanges changes;
  std::string synthetic;
  bool drops_head = false;
  bool wants_projector = false;
};

void add_convert_options(OptionTable& options, ConvertOptions& convert) {
  add_model_options(options, convert.model);
  options.add_argument("-o --outfile --output --output-file FILE",
                       "the file or folder to write to (NAME-TYPE.gguf); also the second argument",
                       store(convert.output.path));
  options.add("--outtype TYPE", "f32, f16, bf16, q8_0, or auto for the model's own (the default)",
              [&convert](std::string_view text) {
                const std::array<const TensorType*, 5> choices = {nullptr, &types::f32, &types::f16, &types::bf16,
                                                                  &types::q8_0};
                convert.type = choices.at(parse_choice(text, {"auto", "f32", "f16", "bf16", "q8_0"}));
              });
  options.add("--no-mtp", "leave out the model's head for drafts", store(convert.drops_head));
  options.add("--mmproj", "write the model's image encoder instead (mmproj-NAME-TYPE.gguf)",
              store(convert.wants_projector));
  options.add("--base MODEL", "for a PEFT folder, the model that it adapts", store(convert.base));
  options.add("--synthetic SHAPE:TYPE", "write random weights for benchmarks instead, such as llama-1b:Q4_K_M",
              store(convert.synthetic));
  add_output_options(options, convert.output);
  options.add("--split", "the same as --split-max-tensors 128, unless there is another limit", [](std::string_view) {});
  options.accept("shards become one file unless a limit is given", {"--merge"});
  add_adapter_options(options, convert.changes.adapters);
  add_log_options(options);
}

void convert_adapter(ConvertOptions& convert, const fs::path& folder) {
  if (convert.base.empty()) fail_usage("{} is an adapter; name its model with --base", folder.string());
  const TensorType& type = convert.type != nullptr ? *convert.type : types::f32;
  if (!type.is_float()) fail_usage("an adapter is f32, f16 or bf16");
  convert.output.sources.push_back(ModelReference{.name = convert.base, .hub = convert.model.hub}.resolve());
  Checkpoint adapter = open_adapter(folder, open_checkpoint(convert.output.sources.back()));
  for (auto& [name, tensor] : adapter.tensors) tensor = cast_without_overflow(tensor, type);
  convert.output.settle(fmt::format("{}-{}-LoRA.gguf", model_name(adapter, folder), type.name));
  convert.output.write(adapter);
}

/// That of its table of tokens, which no import computes, or else F16.
const TensorType& own_float_type(const Checkpoint& checkpoint) {
  const auto table = checkpoint.tensors.find("token_embd.weight");
  return table != checkpoint.tensors.end() && table->second.type->is_float() ? *table->second.type : types::f16;
}

void convert_model(ConvertOptions& convert, const fs::path& path) {
  Checkpoint checkpoint = open_checkpoint(path);
  std::string name = model_name(checkpoint, path);
  const bool is_gguf = !fs::is_directory(path) && !is_ggml_file(path);
  const TensorType& type = convert.type != nullptr ? *convert.type : own_float_type(checkpoint);
  if (convert.wants_projector) {
    std::optional<Checkpoint> projector = fs::is_directory(path) ? open_projector(path) : std::nullopt;
    if (!projector) fail("{} is no folder of a model with an image encoder", path.string());
    checkpoint = std::move(*projector);
    name = "mmproj-" + name;
  } else if (convert.drops_head) {
    drop_heads(checkpoint);
  }
  // Any GGUF file can be split or joined.
  if (!is_gguf) require_runnable(checkpoint);
  const bool is_copy = is_gguf && convert.type == nullptr && convert.changes.adapters.empty();
  convert.output.settle(is_copy ? name + ".gguf" : fmt::format("{}-{}.gguf", name, type.name));
  convert.changes.merge_adapters(checkpoint);
  // The types of a folder stay, since its model was trained or published in them.
  for (auto& [tensor_name, tensor] : checkpoint.tensors) {
    if (is_gguf && !is_copy && type.is_float() && tensor.type->is_quantized()) tensor = cast(tensor, types::f32);
  }
  Quantizer quantizer(0);
  if (type.is_quantized()) {
    apply_preset(checkpoint, require_preset(type.name), quantizer);
  } else if (!is_copy) {
    checkpoint = convert_checkpoint(std::move(checkpoint), type);
  }
  convert.output.write(checkpoint);
}

}  // namespace

void convert(OptionTable& options) {
  ConvertOptions convert;
  add_convert_options(options, convert);
  if (!options.parse()) return;
  if (options.given("--split") && !options.given("--split-max-size") && !options.given("--split-max-tensors"))
    convert.output.limits.tensors = 128;
  if (options.given("--synthetic")) {
    if (options.given("-m") || options.given("--outtype")) fail_usage("--synthetic takes no model and no --outtype");
    const Checkpoint checkpoint = synthetic_model(convert.synthetic);
    std::ranges::replace(convert.synthetic, ':', '-');
    convert.output.settle(convert.synthetic + ".gguf");
    return convert.output.write(checkpoint);
  }
  const fs::path path = convert.model.resolve();
  convert.output.sources = {path};
  for (const AdapterChoice& adapter : convert.changes.adapters) convert.output.sources.push_back(adapter.path);
  if (is_peft_folder(path)) return convert_adapter(convert, path);
  if (!convert.base.empty())
    fail_usage("--base is for a PEFT folder, and {} has no adapter_config.json", path.string());
  convert_model(convert, path);
}

}  // namespace puna::cli
