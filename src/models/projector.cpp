#include "models/projector.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "base/folders.h"
#include "formats/gguf.h"
#include "formats/json_settings.h"
#include "formats/safetensors.h"
#include "models/projector_family.h"

namespace puna {
namespace projectors {

extern const ProjectorFamily gemma3, gemma4, idefics3, qwen25, qwen3;
constexpr std::array all = {&gemma3, &gemma4, &idefics3, &qwen25, &qwen3};

}  // namespace projectors
namespace {

namespace fs = std::filesystem;

constexpr size_t most_patches = 65536;
constexpr const char* projector_architecture = "clip";

const ProjectorFamily& family_of(const Metadata& metadata) {
  if (const auto architecture = metadata.get<std::string>("general.architecture");
      architecture != projector_architecture)
    fail("it holds a {} model, not a projector, whose name usually starts with mmproj", quote(architecture));
  const auto name =
      metadata.get("clip.vision.projector_type", metadata.get<std::string>("clip.projector_type", "none"));
  std::vector<std::string_view> known;
  for (const ProjectorFamily* family : projectors::all) {
    if (family->name == name) return *family;
    known.push_back(family->name);
  }
  throw UnsupportedProjector(fmt::format("the projector type {} is not supported; it should be one of {}", quote(name),
                                         fmt::join(known, ", ")));
}

/// transformers 5 keeps them with those of the whole processor.
void add_processor_settings(const fs::path& folder, Metadata& config) {
  for (const auto& [file, start] :
       {Rename{"preprocessor_config.json", ""}, Rename{"processor_config.json", "image_processor."}}) {
    const std::optional<fs::path> path = find_in_folder(folder, file);
    const Metadata settings = path ? read_json_settings(*path) : Metadata();
    for (const auto& [key, value] : settings.entries()) {
      if (key.starts_with(start)) config.set("processor." + key.substr(start.size()), value);
    }
  }
  if (!Settings(config, "").has_any("processor.")) fail("the folder has no preprocessor_config.json");
}

std::optional<Checkpoint> import_projector(const fs::path& path) {
  Checkpoint source = open_safetensors_folder(path);
  if (!Settings(source.metadata, "").has_any("vision_config.")) return std::nullopt;
  const auto model_type = source.metadata.get<std::string>("model_type");
  const auto family = std::ranges::find_if(projectors::all, [&](const ProjectorFamily* each) {
    return std::ranges::count(each->model_types, model_type) > 0;
  });
  if (family == projectors::all.end())
    throw UnsupportedProjector(fmt::format("the image encoder of {} is not supported", quote(model_type)));
  add_processor_settings(path, source.metadata);
  Import folder(std::move(source), projector_architecture);
  folder.set("has_vision_encoder", true);
  folder.set("projector_type", std::string((*family)->name));
  return (*family)->import_folder(folder);
}

std::array<float, image_channels> read_colours(const Settings& settings, std::string_view key, double least) {
  const std::vector<double> values = settings.numbers(key);
  if (values.size() != image_channels || !std::ranges::all_of(values, [&](double x) { return x >= least && x <= 255; }))
    fail("the setting {} should list three numbers from {} to 255", settings.name(key), least);
  std::array<float, image_channels> colours{};
  std::ranges::copy(values, colours.begin());
  return colours;
}

}  // namespace

void import_vision_settings(Import& folder, std::initializer_list<Rename> counts) {
  const Settings vision = folder.config().under("vision_config.");
  for (const auto& [from, to] : counts) folder.set_count(fmt::format("vision.{}", to), vision.count(from));
  folder.set_count("vision.patch_size", vision.count("patch_size", {.most = most_image_side}));
  folder.set_count("vision.projection_dim", folder.config().count("hidden_size"));

  const Settings processor = folder.config().under("processor.");
  for (const char* step : {"do_resize", "do_rescale"}) processor.allow_only(step, {"true"});
  if (std::abs(255 * processor.positive("rescale_factor", 1.0F / 255) - 1) > 1e-4F)
    fail("the setting {} should be 1/255", processor.name("rescale_factor"));
  for (const auto& [key, neutral] : {std::pair("image_mean", 0.0), std::pair("image_std", 1.0)}) {
    const std::vector<double> values =
        processor.get("do_normalize", true) ? processor.numbers(key) : std::vector(image_channels, neutral);
    folder.set(fmt::format("vision.{}", key), std::vector<float>(values.begin(), values.end()));
  }
  if (processor.find("resample") != nullptr) folder.set_count("vision.resample", processor.count("resample"));
}

Filter read_filter(const Settings& settings, Filter usual) {
  return static_cast<Filter>(settings.count("resample", {.fallback = static_cast<size_t>(usual), .most = 3}));
}

std::optional<Checkpoint> open_projector(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? import_projector(path) : open_gguf(path);
}

bool is_projector(const Checkpoint& checkpoint) {
  return checkpoint.metadata.get<std::string>("general.architecture") == projector_architecture;
}

ProjectorShape read_projector_shape(const Checkpoint& projector, const ImageBudget& budget) {
  const ProjectorFamily& family = family_of(projector.metadata);
  const Settings settings(projector.metadata, "clip.vision.");
  ProjectorShape shape{.patches = {.side = settings.count("patch_size", {.most = 256}),
                                   .mean = read_colours(settings, "image_mean", 0),
                                   .deviation = read_colours(settings, "image_std", 0.001)}};
  family.read_shape(settings, budget, shape);
  if (shape.most_patches() == 0 || shape.most_patches() > most_patches) {
    fail("an image should have 1 to {} patches, but may have {}; see --image-max-tokens", most_patches,
         shape.most_patches());
  }
  return shape;
}

Program record_projector(const Checkpoint& projector, const ProjectorShape& shape) {
  Network network(projector, "clip.vision", {.context = shape.most_patches()});
  const Scope model(network);
  // The same file may hold an encoder of sound.
  model.pass_over("a.");
  model.pass_over("mm.a.");
  model.recorder().output("image_rows", family_of(projector.metadata).record(model, shape));
  return std::move(network).finish();
}

}  // namespace puna
