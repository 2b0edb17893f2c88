#include "runtime/memory_share.h"

#include <algorithm>
#include <cmath>

#include "base/machine.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "runtime/load_limits.h"

namespace puna {
namespace {

/// Enough for an agent's prompt. A model's whole context may take many times the memory of its weights.
constexpr size_t useful_context = 32768;

/// In bytes, which may not fit in 64 bits.
struct Appetite {
  double bare = 0;  // without its weights, and with the shortest context that it would take
  double least = 0;
  double most = 0;
};

std::optional<Checkpoint> find_projector(const ProjectorOptions& options) {
  try {
    std::optional<Checkpoint> projector = options.path.empty() ? std::nullopt : open_projector(options.path);
    if (projector) record_projector(*projector, read_projector_shape(*projector, options.budget));
    return projector;
  } catch (const Error&) {
    return std::nullopt;  // the load says what is wrong with it
  }
}

Appetite measure(Checkpoint checkpoint, LoadOptions options) {
  options.changes.apply_overrides(checkpoint.metadata);
  options.changes.attach_adapters(checkpoint);
  if (read_speech_shape(checkpoint.metadata)) options = for_speech(std::move(options));
  const std::unique_ptr<Device> device = make_cpu_device(
      {.weight_bytes = options.hardware.cpu.weight_bytes.value_or(SIZE_MAX), .pool = options.hardware.cpu.pool});
  Appetite appetite;
  double weights = 0;
  // A step counts twice, for the scratch memory and the buffers that no plan shows.
  const auto add = [&](const Program& program, const DecoderLimits& limits) {
    const MemoryBudget demand = measure_demand(program, *device, limits);
    weights += static_cast<double>(demand.weights);
    appetite.least += static_cast<double>(demand.weights + 2 * demand.step);
    return demand;
  };

  std::optional<ProjectorShape> shape;
  size_t image_width = 0;
  if (const std::optional<Checkpoint> projector = find_projector(options.projector)) {
    shape = read_projector_shape(*projector, options.projector.budget);
    const Program program = record_projector(*projector, *shape);
    image_width = program.outputs.at("image_rows").width;
    appetite.least +=
        static_cast<double>(add(program, ImageEncoder::limits_for(shape->most_patches(), shape->patches)).pool);
  }
  DecoderLimits limits{.context = wanted_context(checkpoint, options), .pool_tokens = options.pool_tokens};
  const Program program =
      record_model(checkpoint, limits.context, options.cache_types, options.drafts_by_head, image_width);
  size_steps(limits, program, options, shape ? &*shape : nullptr);
  if (!options.draft_model.path.empty() && options.drafts.most > 0) {
    const Checkpoint draft = open_checkpoint(options.draft_model.path);
    const DecoderLimits own = draft_limits(draft, options.draft_model, limits);
    appetite.least +=
        static_cast<double>(add(record_model(draft, own.context, options.draft_model.cache_types), own).pool);
  }

  const MemoryBudget whole = add(program, limits);
  const bool generates = program.outputs.contains("logits") && !program.has_encoder();
  // The pool takes only a part of the memory beside the weights, and the states of fixed size half of that.
  appetite.most = appetite.least + 2.5 * static_cast<double>(whole.pool + (generates ? options.cache_bytes : 0));
  const auto state_bytes = [&](size_t context) {
    if (options.context == 0 && options.fit) limits.context = std::min(limits.context, context);
    return 1.25 *
           static_cast<double>(options.pool_tokens > 0 ? whole.pool : measure_demand(program, *device, limits).context);
  };
  const double fixed = appetite.least;
  appetite.least = fixed + state_bytes(useful_context);
  appetite.bare = fixed - weights + state_bytes(std::max<size_t>(options.least_context, 1));
  return appetite;
}

}  // namespace

SharedMemory::SharedMemory(const HardwareOptions& hardware, std::optional<size_t> bytes, size_t models)
    : models_(models) {
  const Hardware trial(hardware);
  is_gpu_ = trial.gpu().has_value();
  bytes_ = bytes.value_or(is_gpu_ ? trial.devices().front()->free_bytes() : free_memory() / 10 * 9);
}

size_t SharedMemory::allot(const std::filesystem::path& model, LoadOptions& options) const {
  HardwareOptions& hardware = options.hardware;
  if (is_gpu_ && hardware.gpus && hardware.gpus->empty()) return 0;
  const Appetite appetite = measure(open_checkpoint(model), options);
  const auto whole = static_cast<double>(bytes_);
  const double equal_part = std::floor(whole / static_cast<double>(models_));
  const auto share =
      static_cast<size_t>(std::min(whole, std::max(appetite.least, std::min(appetite.most, equal_part))));
  if (is_gpu_) return hardware.most_gpu_bytes = std::min(hardware.most_gpu_bytes, share);
  if (appetite.bare > whole) {
    fail("its context and a step need {:.0f} MiB, but all models share {}; lower -c or raise --models-ram",
         appetite.bare / (1 << 20), format_bytes(bytes_));
  }
  if (!hardware.cpu.weight_bytes)
    hardware.cpu.weight_bytes = share - std::min(share, static_cast<size_t>(appetite.bare));
  return hardware.cpu.most_bytes = share;
}

}  // namespace puna
