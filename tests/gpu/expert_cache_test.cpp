#include <algorithm>

#include "engine/memory_plan.h"
#include "engine/tiny_models.h"
#include "gpu/tested_gpus.h"
#include "models/fixture_logits.h"
#include "support/support.h"

namespace puna::testing {
namespace {

ExpertCacheOptions counted(std::optional<size_t> bytes, std::optional<double> cpu_share = {}) {
  // Each reading is a second after the last, so that no test depends on the machine's speeds.
  const auto clock = [now = std::chrono::steady_clock::time_point()]() mutable {
    return now += std::chrono::seconds(1);
  };
  return {bytes, cpu_share, std::make_shared<ExpertCacheCounts>(), clock};
}

/// Keeps the experts of what a harness has recorded on a CPU, with a cache of so many slots of the first op's size.
std::shared_ptr<ExpertCacheCounts> cache_experts(OpHarness& test, size_t slots, std::optional<double> cpu_share,
                                                 CpuOptions cpu = {}) {
  Program program = std::move(test.recorder).finish();
  size_t slot_bytes = 0;
  for (const Op& op : program.ops) {
    const auto* experts = std::get_if<Experts>(&op);
    if (experts == nullptr) continue;
    program.host_share.weights.insert(experts->up->name);
    if (slot_bytes == 0) slot_bytes = SlotShape(*experts, first_gpu()).bytes;
  }
  const ExpertCacheOptions options = program.host_share.expert_cache = counted(slots * slot_bytes, cpu_share);
  test.recorder = Recorder(OpHarness::context, std::move(program));
  cpu.threads = 1;
  test.stand_in = make_cpu_device(cpu);
  return options.counts;
}

std::vector<OpCase> cases_with_experts() {
  std::vector<OpCase> cases = op_cases();
  std::erase_if(cases,
                [](const OpCase& each) { return !each.name.starts_with("experts") && each.name != "multipliers"; });
  return cases;
}

class CachedOps : public ::testing::TestWithParam<OpCase> {};

TEST_P(CachedOps, MatchTheReferenceAtAnySizeAndShare) {
  OpCase::Steps steps = GetParam().in_pieces();
  // The most that the cache takes, and a step that passes it by.
  steps.insert(steps.end(), {{30, 1}, {40, 0}, {1, 0}});
  OpHarness plain;
  GetParam().record(plain);
  const auto expected = plain.play(*make_reference_device(), steps);
  for (const size_t slots : {1, 2, 99}) {
    for (const std::optional<double> share : std::vector<std::optional<double>>{0, 0.5, 1, std::nullopt}) {
      OpHarness test;
      GetParam().record(test);
      const auto counts = cache_experts(test, slots, share);
      EXPECT_LE(relative_error(test.play(first_gpu(), steps), expected),
                std::max(GetParam().tolerance.cpu, GetParam().tolerance.gpu))
          << slots << " slots, share " << share.value_or(-1);
      EXPECT_GT(counts->uploads, 0);
      EXPECT_TRUE(slots < 99 || (counts->hits > 0 && counts->left_to_host == 0));
      EXPECT_TRUE(share != 1 || counts->uploads <= slots);
      EXPECT_EQ(counts->capacity_bytes, 0);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, CachedOps, ::testing::ValuesIn(cases_with_experts()),
                         [](const auto& info) { return info.param.name; });

/// Each instruction set has panels of its own height, and a weight that stays in its file has none.
TEST(CachedExperts, GiveTheSameBitsAsThoseThatTheCardHolds) {
  std::vector<CpuOptions> hosts = {{.weight_bytes = 0}};
  for (const std::string& set : cpu_instruction_sets()) hosts.push_back({.instruction_set = set});
  for (const TensorType* type : tensor_types()) {
    if (!type->is_supported()) continue;
    const size_t width = type->is_float() ? 75 : 2 * type->block_size;
    OpHarness test;
    const Route route = test.recorder.add(Route{.logits = test.random_input(3), .count = 2});
    test.expect(test.recorder.add(Experts{.input = test.random_input(width),
                                          .choices = route.choices,
                                          .shares = route.shares,
                                          .up = test.random_weight(*type, {3, 41, width}),
                                          .down = test.random_weight(types::f16, {3, width, 41})}));
    const OpCase::Steps steps = {{1}, {1}, {1}, {1}};
    const auto expected = test.play(first_gpu(), steps);
    for (const CpuOptions& host : hosts) {
      const auto counts = cache_experts(test, 2, 0, host);
      EXPECT_TRUE(test.play(first_gpu(), steps) == expected) << type->name << " " << host.instruction_set;
      EXPECT_GE(counts->uploads, 2);
    }
  }
}

constexpr DecoderLimits limits{.context = 44, .batch_tokens = 34};

struct Cached {
  Cached(const std::string& model, HardwareOptions options) : hardware(on_gpu(std::move(options))) {
    Program program = record_model(open_tiny_model(model), limits.context);
    hardware.place(program, limits);
    DecoderLimits pooled = limits;
    budget = plan_pool(program, hardware.devices(), pooled, 1, 0);
    decoder.emplace(std::move(program), hardware.devices(), pooled);
  }

  std::vector<float> logits(std::span<const Token> tokens) {
    return all_logits(*decoder, tokens.first(limits.context), limits.batch_tokens);
  }
  size_t cached_bytes() const { return decoder->plan().program.host_share.expert_cache.counts->capacity_bytes; }

  Hardware hardware;
  MemoryBudget budget;
  std::optional<Decoder> decoder;
};

HardwareOptions with_cache(ExpertCacheOptions cache) {
  return {.offload = {.host_expert_layers = SIZE_MAX, .expert_cache = std::move(cache)}};
}

std::vector<std::string> fixtures_with_experts() {
  std::vector<std::string> names = fixture_names();
  std::erase_if(names, [](const std::string& name) {
    return std::ranges::none_of(open_fixture(name).tensors,
                                [](const auto& entry) { return entry.first.ends_with("ffn_down_exps.weight"); });
  });
  return names;
}

class CachedModel : public ::testing::TestWithParam<std::string> {};

TEST_P(CachedModel, MatchesTheCpuAlone) {
  // On other tokens, rounding may break a near tie between two experts, or two keys of a sparse attention.
  const std::vector<Token> tokens = fixture_tokens(GetParam());
  const std::vector<float> expected = Cached(GetParam(), {.gpus = std::vector<std::string>()}).logits(tokens);
  Cached whole(GetParam(), with_cache(counted(SIZE_MAX)));
  EXPECT_LE(relative_error({whole.logits(tokens)}, {expected}), 0.02);
  EXPECT_LE(relative_error({Cached(GetParam(), with_cache(counted({}))).logits(tokens)}, {expected}), 0.02);
  // The second has the first layer's other ops on the CPU too.
  for (const std::optional<size_t> layers : {std::optional<size_t>(), std::optional<size_t>(2)}) {
    HardwareOptions options = with_cache(counted(whole.cached_bytes() / 3, 0.5));
    options.offload.layers = layers;
    EXPECT_LE(relative_error({Cached(GetParam(), options).logits(tokens)}, {expected}), 0.02);
    const ExpertCacheCounts& counts = *options.offload.expert_cache.counts;
    EXPECT_TRUE(counts.hits > 0 && counts.uploads > 0 && counts.left_to_host > 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, CachedModel, ::testing::ValuesIn(fixtures_with_experts()), name_of_model);

TEST(ExpertCache, RepeatsARunExactlyWithAGivenSizeAndShare) {
  const auto logits = [] {
    return Cached("tiny-moe:Q4_K_M", with_cache(counted(size_t{1} << 20, 0.5)))
        .logits(random_tokens(limits.context, 1));
  };
  EXPECT_TRUE(logits() == logits());
}

/// A cache with no given size, on a GPU that has room for half of the experts.
class GrowingCache : public ::testing::Test {
 protected:
  static constexpr auto model = "tiny-moe:Q8_0";

  void SetUp() override {
    const Cached whole(model, with_cache(counted(SIZE_MAX)));
    all_bytes = whole.cached_bytes();
    slot_bytes = ExpertLayout(whole.decoder->plan(), 0).banks.front().slot_bytes;
    options.most_gpu_bytes = whole.budget.on_gpu - all_bytes / 2;
    if (!first_gpu().is_integrated()) return;
    EXPECT_EQ(Cached(model, options).cached_bytes(), 0);
    GTEST_SKIP() << "an integrated GPU has a cache only of a given size";
  }

  static void step(Cached& cached, unsigned seed) { all_logits(*cached.decoder, random_tokens(1, seed), 1); }

  static void grow_to(Cached& cached, size_t bytes, unsigned most_steps) {
    for (unsigned seed = 0; cached.cached_bytes() < bytes; ++seed) {
      ASSERT_LT(seed, most_steps);
      step(cached, seed);
    }
  }

  HardwareOptions options = with_cache(counted({}));
  size_t all_bytes = 0;
  size_t slot_bytes = 0;
};

TEST_F(GrowingCache, StartsSmallAndEndsWhereThePlanSays) {
  Cached cached(model, options);
  EXPECT_EQ(cached.cached_bytes(), slot_bytes);
  const size_t planned = all_bytes / 2 - (options.most_gpu_bytes - cached.budget.on_gpu);
  EXPECT_LE(planned, all_bytes / 2);
  EXPECT_GE(planned + slot_bytes, all_bytes / 2);
  grow_to(cached, planned, 30);
  EXPECT_GT(options.offload.expert_cache.counts->left_to_host, 0);
  for (unsigned seed = 0; seed < 4; ++seed) step(cached, seed);
  EXPECT_EQ(cached.cached_bytes(), planned);

  options.offload.expert_cache = counted(all_bytes);
  EXPECT_THROW(Cached(model, options), Error);
}

TEST_F(GrowingCache, WaitsForMemoryThatSomethingElseHasTaken) {
  Cached cached(model, options);
  Device& gpu = *cached.hardware.devices().front();
  std::unique_ptr<Buffer> other = gpu.allocate(gpu.free_bytes() - slot_bytes / 2);
  for (unsigned seed = 0; seed < 4; ++seed) step(cached, seed);
  EXPECT_EQ(cached.cached_bytes(), slot_bytes);
  other.reset();
  grow_to(cached, 2 * slot_bytes, 256);
}

TEST_F(GrowingCache, StaysSmallWhileUploadsTakeFarLongerThanTheCpu) {
  // An upload is counted before it is timed, and the clock jumps while that count is new to it.
  ExpertCacheOptions& cache = options.offload.expert_cache;
  cache.clock = [counts = cache.counts, seen = uint64_t{0}, slow_readings = 0,
                 now = std::chrono::steady_clock::time_point()]() mutable {
    if (std::exchange(seen, counts->uploads) != counts->uploads) slow_readings = 3;
    return now += std::chrono::seconds(slow_readings-- > 0 ? 1000 : 1);
  };
  Cached cached(model, options);
  for (unsigned seed = 0; seed < 30; ++seed) step(cached, seed);
  EXPECT_EQ(cache.counts->uploads, 1);
  EXPECT_EQ(cached.cached_bytes(), 2 * slot_bytes);
}

TEST_F(GrowingCache, GoesOnWhenTheDriverRefusesMemoryThatItReportsAsFree) {
  if (describe_gpu(first_gpu().name()).model != "Emulator") GTEST_SKIP() << "only the emulator can be made to refuse";
  Cached cached(model, options);
  setenv("PUNA_EMULATOR_FAULT", "no-memory", 1);
  for (unsigned seed = 0; seed < 4; ++seed) EXPECT_NO_THROW(step(cached, seed));
  unsetenv("PUNA_EMULATOR_FAULT");
  EXPECT_EQ(cached.cached_bytes(), slot_bytes);
  EXPECT_GT(options.offload.expert_cache.counts->uploads, 0);
}

/// Each model of a server opens the GPU for itself.
TEST(Gpu, KnowsWhatAnotherModelHasTakenSinceItWasOpened) {
  if (first_gpu().name().starts_with("Vulkan")) GTEST_SKIP() << "not every driver reports what is in use";
  constexpr size_t taken = size_t{64} << 20;
  const Hardware hardware(on_gpu());
  const Device& gpu = *hardware.devices().front();
  const size_t free = gpu.free_bytes();
  const std::unique_ptr<Buffer> other = first_gpu().allocate(taken);
  EXPECT_EQ(gpu.free_bytes(), free);
  EXPECT_LE(gpu.unclaimed_bytes(), free - taken);
}

}  // namespace
}  // namespace puna::testing
