#include "tools/bench.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/pages.h"
#include "engine/decoder.h"
#include "runtime/team.h"

namespace puna {
namespace {

using Clock = std::chrono::steady_clock;

void describe_model(const Checkpoint& checkpoint, BenchResult& result) {
  std::map<std::string_view, uint64_t> parameters_by_type;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    result.model_bytes += tensor.bytes();
    result.model_parameters += tensor.elements();
    parameters_by_type[tensor.type->name] += tensor.elements();
  }
  const auto commonest =
      std::ranges::max_element(parameters_by_type, {}, [](const auto& entry) { return entry.second; });
  result.model_type = fmt::format("{} {:.1f}B {}", checkpoint.metadata.get<std::string>("general.architecture"),
                                  static_cast<double>(result.model_parameters) / 1e9, commonest->first);
}

/// The least that an average step of generation must read.
double bytes_per_step(const Program& program, const Device& device, const BenchCase& test) {
  const auto sequences = static_cast<double>(test.sequences);
  double bytes = 0;
  for (const Op& op : program.ops) {
    double share = std::holds_alternative<Embed>(op) ? 0 : 1;
    if (const auto* experts = std::get_if<Experts>(&op)) {
      const double chosen = static_cast<double>(experts->choices.width) / static_cast<double>(experts->up->shape[0]);
      share = 1 - std::pow(1 - chosen, sequences * static_cast<double>(1 + test.drafts));
    }
    for (const Weight& weight : operands(op).weights) bytes += share * static_cast<double>(weight->bytes());
  }
  for (const StreamGroup& group : program.groups) {
    const size_t length = std::min(test.depth + test.generated / 2, group.window() == 0 ? SIZE_MAX : group.window());
    const double blocks =
        group.is_paged() ? static_cast<double>(length) / static_cast<double>(group.block_tokens()) : 1;
    for (const Stream& stream : group.streams) {
      bytes += sequences * blocks * static_cast<double>(device.block_bytes(stream.shape));
    }
  }
  return bytes;
}

class Timer {
 public:
  explicit Timer(Decoder& decoder) : decoder_(decoder) {}

  /// Sequences with nothing in common, so that none reads another's state from the cache.
  std::vector<Sequence> start(const BenchCase& test) {
    std::vector<Sequence> sequences(test.sequences, decoder_.new_sequence());
    read_prompts(sequences, test.depth);
    return sequences;
  }

  std::chrono::nanoseconds time(std::vector<Sequence> sequences, size_t prompt, size_t generated, size_t drafts) {
    std::vector<Chunk> chunks(sequences.size());
    const Clock::time_point begin = Clock::now();
    read_prompts(sequences, prompt);
    for (size_t step = 0; step < generated; ++step) {
      const size_t rows = 1 + drafts;
      const std::span<const Token> tokens = random_tokens(sequences.size() * rows);
      for (size_t index = 0; index < chunks.size(); ++index)
        chunks[index] = {.sequence = &sequences[index],
                         .tokens = tokens.subspan(index * rows, rows),
                         .wanted = Wanted::all,
                         .drafts = drafts};
      decoder_.step(chunks);
      for (Sequence& sequence : sequences) sequence.keep(0);
    }
    return Clock::now() - begin;
  }

 private:
  void read_prompts(std::span<Sequence> sequences, size_t length) {
    if (length == 0) return;
    for (Sequence& sequence : sequences) decoder_.extend(sequence, random_tokens(length));
  }

  std::span<const Token> random_tokens(size_t count) {
    tokens_.resize(count);
    for (Token& token : tokens_) token = static_cast<Token>(random_() % decoder_.vocabulary_size());
    return tokens_;
  }

  Decoder& decoder_;
  std::minstd_rand random_;
  std::vector<Token> tokens_;
};

DecoderLimits limits_for(const BenchSetup& setup, std::span<const BenchCase> cases) {
  DecoderLimits limits{.batch_tokens = std::min(setup.batch, setup.micro_batch), .output_rows = 1};
  for (const BenchCase& test : cases) {
    const size_t length = test.depth + test.prompt + test.generated + test.drafts;
    const size_t rows = test.sequences * (1 + test.drafts);
    if (rows > limits.batch_tokens) {
      fail_usage("{} sequences need a batch of at least {} tokens, not {}", test.sequences, rows, limits.batch_tokens);
    }
    limits.context = std::max(limits.context, length);
    // Each repetition works on a fork of the sequences at their depth.
    limits.sequences = std::max(limits.sequences, 2 * test.sequences);
    limits.pool_tokens = std::max(limits.pool_tokens, test.sequences * (round_up(length, page_tokens) + page_tokens));
    limits.output_rows = std::max(limits.output_rows, rows);
  }
  return limits;
}

}  // namespace

void run_benchmarks(const Checkpoint& checkpoint, const BenchSetup& setup, std::span<const BenchCase> cases,
                    const std::function<void(const BenchResult&)>& report) {
  HardwareOptions hardware_options = setup.hardware;
  CpuOptions& options = hardware_options.cpu;
  if (setup.profiles) options.profile = std::make_shared<Profile>();
  const DecoderLimits limits = limits_for(setup, cases);
  const Recordable model{&checkpoint};
  const Loading loading{.limits = limits, .cache_types = setup.cache_types};
  const Program program = model.record(loading);
  if (!program.is_causal &&
      std::ranges::any_of(cases, [](const BenchCase& test) { return test.generated + test.depth > 0; })) {
    fail_usage("an encoder only reads prompts; give -n 0");
  }
  if (program.has_encoder()) fail_usage("a model with an encoder and a decoder has none of these tests");
  const auto only_generates = [](const BenchCase& test) { return test.prompt == 0; };
  Team team(hardware_options);
  double bandwidth = 0;
  const std::unique_ptr<Decoder> decoder = team.load(model, program, loading, [&](const Plan& plan) {
    // Before loading, so that its buffer does not add to the model's memory. No one figure is the limit of a split
    // model.
    const bool is_whole = plan.program.host_share.weights.empty() && team.mode() == cluster::SplitMode::none;
    if (std::ranges::any_of(cases, only_generates) && is_whole)
      bandwidth = team.gpus().empty() ? measure_read_bandwidth(options) : measure_gpu_bandwidth(team.gpus().front());
  });
  Timer timer(*decoder);

  for (const BenchCase& test : cases) {
    std::this_thread::sleep_for(setup.delay);
    BenchResult result{.setup = setup, .test = test, .instruction_set = cpu_instruction_set(options)};
    describe_model(checkpoint, result);
    for (const std::string& gpu : team.gpus()) {
      result.gpu_model += (result.gpu_name.empty() ? "" : ", ") + describe_gpu(gpu).model;
      result.gpu_name += (result.gpu_name.empty() ? "" : "/") + gpu;
    }
    result.ranks = team.ranks();
    const std::vector<Sequence> at_depth = timer.start(test);
    if (setup.warm_up)
      timer.time(at_depth, std::min(test.prompt, limits.batch_tokens), std::min<size_t>(test.generated, 2),
                 test.drafts);
    if (options.profile) options.profile->clear();
    for (size_t repetition = 0; repetition < setup.repetitions; ++repetition) {
      result.samples.push_back(timer.time(at_depth, test.prompt, test.generated, test.drafts));
    }
    if (only_generates(test)) {
      const std::chrono::duration<double> total = std::reduce(result.samples.begin(), result.samples.end());
      const auto steps = static_cast<double>(test.generated * setup.repetitions);
      result.read_rate = bytes_per_step(program, *team.hardware().devices().front(), test) * steps / total.count();
      result.bandwidth = bandwidth;
    }
    if (options.profile) result.profile = options.profile->table();
    report(result);
  }
}

}  // namespace puna
