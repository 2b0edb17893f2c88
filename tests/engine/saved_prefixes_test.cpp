#include "engine/saved_prefixes.h"

#include "base/files.h"
#include "engine/rig.h"

namespace puna::testing {
namespace {

class Saved : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    Rig rig(GetParam());
    for (const unsigned seed : {2, 3, 4}) rig.run(random_tokens(250, seed));
    expected_ = rig.run(prompt_, 30)->logits;
    save_prefixes(rig->prefixes().entries(), rig->decoder().pool(), 7, path_);
  }

  const std::vector<Token> prompt_ = random_tokens(150, 1);
  std::vector<float> expected_;
  TemporaryFolder folder_;
  const std::filesystem::path path_ = folder_.path() / "cache";
};
INSTANTIATE_TEST_SUITE_P(Each, Saved, ::testing::Values("llama", "gemma3", "mamba2"), name_of_model);

TEST_P(Saved, StatesGiveTheSameBitsEvenInASmallerPool) {
  Rig rig(GetParam(), {.pool_tokens = Rig::context});
  EXPECT_TRUE(load_prefixes(*rig, 7, path_).stale.empty());
  const auto job = rig.run(prompt_, 30);
  EXPECT_EQ(job->cached, 149);
  EXPECT_TRUE(job->logits == expected_);
}

TEST_P(Saved, StatesOfAnotherFingerprintGiveOnlyTheirTokens) {
  Rig rig(GetParam());
  EXPECT_GE(load_prefixes(*rig, 8, path_).stale.size(), 4);
  EXPECT_EQ(rig->prefixes().size(), 0);
}

TEST_P(Saved, DamageIsFound) {
  const std::string whole = read_text_file(path_, SIZE_MAX / 2);
  Rig rig(GetParam());
  for (const size_t place : {size_t{16}, size_t{30}, whole.size() / 2, whole.size() - 1}) {
    std::string changed = whole;
    changed[place] ^= 1;
    for (const std::string& bytes : {changed, whole.substr(0, place)}) {
      EXPECT_TRUE(fails_with([&] { load_prefixes(*rig, 7, folder_.write("bad", bytes)); }, "cut off or damaged"));
    }
  }
  EXPECT_TRUE(fails_with([&] { load_prefixes(*rig, 7, folder_.write("bad", "ggsq")); }, "not a file of cached"));
  EXPECT_EQ(rig->status().pool_bytes, 0);
}

TEST(Fingerprint, TellsModelsAndCacheTypesApart) {
  const auto of = [](uint64_t model, CacheType keys) {
    return state_fingerprint(Rig("llama", {.types = {keys}})->decoder(), model);
  };
  EXPECT_EQ(of(1, CacheType::f16), of(1, CacheType::f16));
  EXPECT_NE(of(1, CacheType::f16), of(2, CacheType::f16));
  EXPECT_NE(of(1, CacheType::f16), of(1, CacheType::bf16));
}

}  // namespace
}  // namespace puna::testing
