#include "tools/convert.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"
#include "formats/gguf.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "models/projector.h"
#include "tools/synthetic.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

/// Null for the model's own type.
const TensorType* parse_type(std::string_view text) {
  const std::array<const TensorType*, 4> choices = {nullptr, &types::f32, &types::f16, &types::bf16};
  return choices.at(parse_choice(text, {"auto", "f32", "f16", "bf16"}));
}

fs::path choose_output(const fs::path& given, const std::string& usual_name) {
  if (given.empty() || fs::is_directory(given)) return given / usual_name;
  // A slip such as `puna convert folder/*` must not replace one of the model's own files.
  if (fs::exists(given) && lower_case(given.extension().string()) != ".gguf") {
    fail("{} exists and is not a .gguf file, so it is left as it is", given.string());
  }
  return given;
}

void write(const Checkpoint& checkpoint, const fs::path& path) {
  write_gguf(checkpoint, path);
  write_output(path.string() + "\n");
}

}  // namespace

void convert(OptionTable& options) {
  ModelReference model;
  fs::path output;
  const TensorType* type = nullptr;
  std::string synthetic;
  bool drops_head = false;
  bool wants_projector = false;
  add_model_options(options, model);
  options.add_argument("-o --outfile FILE", "the file or folder to write to (NAME-TYPE.gguf); also the second argument",
                       store(output));
  options.add("--outtype TYPE", "f32, f16, bf16, or auto for the model's own (the default)",
              [&](std::string_view text) { type = parse_type(text); });
  options.add("--no-mtp", "leave out the model's head for drafts", store(drops_head));
  options.add("--mmproj", "write the model's image encoder instead (mmproj-NAME-TYPE.gguf)", store(wants_projector));
  options.add("--synthetic SHAPE:TYPE", "write random weights for benchmarks instead, such as llama-1b:Q4_K_M",
              store(synthetic));
  add_log_options(options);
  if (!options.parse()) return;

  if (options.given("--synthetic")) {
    if (options.given("-m") || options.given("--outtype")) fail_usage("--synthetic takes no model and no --outtype");
    const Checkpoint checkpoint = synthetic_model(synthetic);
    std::ranges::replace(synthetic, ':', '-');
    return write(checkpoint, choose_output(output, synthetic + ".gguf"));
  }

  const fs::path folder = model.resolve();
  if (!fs::is_directory(folder)) fail("{} should be a Hugging Face folder, but is a file", folder.string());
  Checkpoint checkpoint = open_checkpoint(folder);
  if (drops_head) drop_heads(checkpoint);
  if (type == nullptr) type = checkpoint.tensors.at("token_embd.weight").type;
  const std::string name = fmt::format("{}-{}.gguf", checkpoint.metadata.get<std::string>("general.name"), type->name);
  output = choose_output(output, (wants_projector ? "mmproj-" : "") + name);
  if (!wants_projector) return write(convert_checkpoint(std::move(checkpoint), *type), output);
  std::optional<Checkpoint> projector = open_projector(folder);
  if (!projector) fail("{} has no image encoder", folder.string());
  write(convert_projector(std::move(*projector), *type), output);
}

}  // namespace puna::cli
