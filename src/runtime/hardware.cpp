#include "runtime/hardware.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/strings.h"
#include "base/units.h"
#include "engine/memory_plan.h"
#include "program/recorder.h"

namespace puna {
namespace {

/// Enough for llama.cpp's defaults, a top-k of 40 and penalties over 64 tokens.
constexpr size_t kept_logits = 128;

struct Search {
  std::vector<GpuEntry> found;
  std::vector<std::string> absences;  // why a back end has none
  std::vector<std::string> faults;
};

/// Opening a back end takes a moment, so the next is asked only if `is_enough` says so.
Search search_gpus(const std::function<bool(const Search&)>& is_enough) {
  Search search;
  for (const std::string_view back_end : gpu_back_ends()) {
    try {
      if (!is_enough(search)) std::ranges::move(list_gpus(back_end), std::back_inserter(search.found));
    } catch (const NoGpu& error) {
      search.absences.emplace_back(error.what());
    } catch (const Error& error) {
      search.faults.emplace_back(error.what());
    }
  }
  return search;
}

const GpuEntry* find_named(const Search& search, std::string_view name) {
  const auto found =
      std::ranges::find_if(search.found, [&](const GpuEntry& gpu) { return lower_case(gpu.name) == lower_case(name); });
  return found == search.found.end() ? nullptr : &*found;
}

std::vector<std::string> names_of(const Search& search, std::optional<GpuClass> kind = {}) {
  std::vector<std::string> names;
  for (const GpuEntry& gpu : search.found) {
    if (gpu.kind == kind.value_or(gpu.kind)) names.push_back(gpu.name);
  }
  return names;
}

/// An integrated GPU may be slower than the cores beside it, so it takes some flag for a GPU. A software one surely
/// is, and must be named.
std::vector<std::string> find_allowed(Search& search, const HardwareOptions& options) {
  std::vector<std::string> allowed = names_of(search, GpuClass::discrete);
  const std::vector<std::string> integrated = names_of(search, GpuClass::integrated);
  const bool has_hardware = !allowed.empty() || !integrated.empty();
  if (options.gpus) {
    allowed.clear();
    for (const std::string& name : *options.gpus) {
      const GpuEntry* gpu = find_named(search, name);
      if (gpu != nullptr) allowed.push_back(gpu->name);
      if (gpu == nullptr && has_hardware)
        fail_usage("--device: expected none or {}, found {}", fmt::join(names_of(search), ", "), quote(name));
    }
  } else if (allowed.empty() && !integrated.empty()) {
    if (!options.gpu_flags.empty() && options.offload.layers != 0U) return integrated;
    search.absences.push_back(integrated.front() + " is integrated, and gets no layers");
    if (options.gpu_flags.empty())
      log::info("the model runs on the CPU; --device {} tries the integrated GPU", integrated.front());
  }
  for (const std::string& name : names_of(search, GpuClass::software))
    search.absences.push_back(name + " is a software device, which only --device chooses");
  return allowed;
}

size_t choose_gpu(size_t count, const HardwareOptions& options) {
  const SplitOptions& split = options.split;
  if (options.main_gpu >= count)
    fail_usage("--main-gpu should be below {}, the number of GPUs, but is {}", count, options.main_gpu);
  if (split.ranks) return (options.main_gpu + split.host_rank) % count;
  if (split.proportions.empty() || split.mode == cluster::SplitMode::none) return options.main_gpu;
  const auto has_share = [&](size_t gpu) { return gpu < split.proportions.size() && split.proportions[gpu] > 0; };
  for (size_t turn = 0; turn < count; ++turn) {
    if (const size_t gpu = (options.main_gpu + turn) % count; has_share(gpu)) return gpu;
  }
  fail_usage("--tensor-split gives nothing to any of the {} GPUs", count);
}

/// So that a step need not bring all the logits to the host.
void add_largest_logits(Program& program, std::span<Device* const> devices) {
  const auto output = program.outputs.find("logits");
  if (output == program.outputs.end()) return;
  const Value logits = output->second;
  const Device& device = *devices[place_ops(program, devices).value_devices[logits.id]];
  if (device.is_host() || !device.supports(Largest{.input = logits})) return;
  Recorder recorder(0, std::move(program));
  recorder.output("largest", recorder.add(Largest{.input = logits, .count = std::min(kept_logits, logits.width)}));
  program = std::move(recorder).finish();
}

std::string describe_share(const Plan& plan, size_t device, const DecoderLimits& limits) {
  std::set<Weight> weights;
  size_t experts = 0;
  size_t all_experts = 0;
  for (size_t index = 0; index < plan.program.ops.size(); ++index) {
    const bool is_own = plan.placement.op_devices[index] == device;
    const bool is_experts = std::holds_alternative<Experts>(plan.program.ops[index]);
    all_experts += is_experts ? 1 : 0;
    experts += is_experts && is_own ? 1 : 0;
    if (is_own) std::ranges::copy(operands(plan.program.ops[index]).weights, std::inserter(weights, weights.end()));
  }
  size_t weight_bytes = 0;
  for (const Weight& weight : weights) weight_bytes += weight->bytes();
  size_t state_bytes = 0;
  const std::vector<size_t> blocks = count_blocks(plan.program, limits);
  for (size_t group = 0; group < blocks.size(); ++group) state_bytes += blocks[group] * plan.block_bytes(device, group);

  if (weights.empty() && state_bytes == 0 && plan.devices[device]->is_host()) return "";
  std::string text = format_bytes(weight_bytes) + " of weights";
  if (experts > 0) text += fmt::format(" with the experts of {} of {} layers", experts, all_experts);
  if (state_bytes > 0) text += fmt::format(", {} of cache", format_bytes(state_bytes));
  if (plan.devices[device]->is_host()) return text;
  return text + fmt::format(", {} for a step", format_bytes(plan.arena.bytes + plan.footprint(device).scratch));
}

}  // namespace

std::string describe_devices() {
  std::string text = "Available devices:\n";
  Search search = search_gpus([](const Search& /*search*/) { return false; });
  for (const GpuEntry& gpu : search.found) {
    try {
      const GpuFacts facts = describe_gpu(gpu.name);
      text += fmt::format("  {}: {} ({} MiB, {} MiB free)\n", gpu.name, facts.model, facts.total_bytes >> 20,
                          facts.free_bytes >> 20);
    } catch (const Error& error) {
      search.faults.emplace_back(error.what());
    }
  }
  for (const std::string& fault : search.faults) log::warning("{}", fault);
  if (search.found.empty() && search.faults.empty()) log::info("no GPU: {}", fmt::join(search.absences, "; "));
  return text +
         fmt::format("  CPU: {} ({}, {} MiB free)\n", processor_name(), cpu_instruction_set(), free_memory() >> 20);
}

Hardware::Hardware(HardwareOptions options) : options_(std::move(options)) {
  if (!options_.gpus || !options_.gpus->empty()) open_gpu();
  // The hardware of any other GPUs is made from these options, and takes turns with the same threads.
  if (allowed_gpus_.size() > 1) options_.cpu.pool = make_thread_pool(options_.cpu);
  cpu_ = make_cpu_device(options_.cpu);
  if (gpu_) devices_.push_back(gpu_.get());
  devices_.push_back(cpu_.get());
}

void Hardware::open_gpu() {
  Search search = search_gpus([&](const Search& so_far) {
    if (!options_.gpus) return !so_far.found.empty();
    return std::ranges::all_of(*options_.gpus, [&](const std::string& name) { return find_named(so_far, name); });
  });
  allowed_gpus_ = find_allowed(search, options_);
  if (allowed_gpus_.empty()) {
    const std::string reasons = fmt::format("{}", fmt::join(search.absences, "; "));
    if (!search.faults.empty()) return log::warning("the model runs on the CPU: {}", fmt::join(search.faults, "; "));
    if (options_.gpu_flags.empty()) return log::debug("no GPU: {}", reasons);
    return log::info("ignoring {}: the model runs on the CPU ({})", fmt::join(options_.gpu_flags, ", "), reasons);
  }
  for (const std::string& fault : search.faults) log::warning("{}", fault);
  main_gpu_ = choose_gpu(allowed_gpus_.size(), options_);
  const std::string name = allowed_gpus_[main_gpu_];
  const size_t margin = options_.gpu_margin.value_or(size_t{options_.offload.layers ? 256U : 1024U} << 20);
  try {
    gpu_ = make_gpu_device(name, {margin, options_.most_gpu_bytes, options_.cpu.profile});
  } catch (const Error& error) {
    if (options_.is_companion) return log::warning("{} cannot be used: {}", name, error.what());
    log::warning("the model runs on the CPU, since {} cannot be used: {}", name, error.what());
  }
}

void Hardware::leave_out_last_layers(size_t count) {
  if (std::optional<size_t>& layers = options_.offload.layers; layers && count > 0) *layers -= std::min(*layers, count);
}

void Hardware::place(Program& program, const DecoderLimits& limits) {
  if (!uses_gpu()) return;
  // The few more bytes that this takes must be counted too.
  Program whole = program;
  add_largest_logits(whole, devices_);
  share_ = whole.host_share = choose_host_share(whole, devices_, limits, options_.offload);
  const bool is_chosen = options_.offload.layers.value_or(0) > 0 || !options_.offload.fits;
  if (!is_chosen && !fits_on_first(whole, devices_, limits)) {
    log::warning("{} runs on the CPU, since the {} that {} has free are too few for a step; see -ub and {}",
                 std::ranges::any_of(program.ops, is_exchange) ? "a share of the model" : "the model",
                 format_bytes(gpu_->free_bytes()), gpu_->name(),
                 options_.most_gpu_bytes == SIZE_MAX ? "--fit-target" : "--device-ram");
    devices_.erase(devices_.begin());
    if (!is_shared_) gpu_.reset();
  }
  place_again(program);
}

void Hardware::place_again(Program& program) const {
  if (!uses_gpu()) return;
  program.host_share = share_;
  add_largest_logits(program, devices_);
}

void Hardware::place_beside(Program& program, const DecoderLimits& limits, const OffloadOptions& offload) {
  is_shared_ = true;
  if (uses_gpu()) program.host_share = choose_host_share(program, devices_, limits, offload);
}

bool Hardware::place_whole(const Program& program, const DecoderLimits& limits, std::string_view name) {
  if (!uses_gpu()) return false;
  const bool fits = fits_on_first(program, devices_, limits);
  if (!fits) log::info("{} runs on the CPU, since {} has too little room for it", name, gpu_->name());
  is_shared_ |= fits;
  return fits;
}

void Hardware::report(const Plan& plan, const DecoderLimits& limits, std::string_view purpose) const {
  if (!uses_gpu()) return;
  for (size_t device = 0; device < devices_.size(); ++device) {
    if (const std::string share = describe_share(plan, device, limits); !share.empty())
      log::info("{} holds {}{}", devices_[device]->name(), share, purpose);
  }
  if (plan.streaming) {
    log::info("a step of {} tokens or more brings the CPU's weights to {}", plan.streaming->least_tokens, gpu_->name());
  }
  std::set<std::string_view> lacking;
  for (const Op& op : plan.program.ops) {
    if (!is_exchange(op) && !gpu_->supports(op)) lacking.insert(op_name(op));
  }
  if (!lacking.empty())
    log::info("these ops run on the CPU, since {} lacks them, at least at this size: {}", gpu_->name(),
              fmt::join(lacking, ", "));
}

}  // namespace puna
