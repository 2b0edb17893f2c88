#include <algorithm>
#include <cstdlib>
#include <future>
#include <numeric>

#include "backends/gpu_link.h"
#include "base/strings.h"
#include "gpu/tested_gpus.h"
#include "support/support.h"

namespace puna::testing {
namespace {

constexpr size_t count = 300;
constexpr size_t bytes = count * sizeof(float);

std::vector<float> counting_from(float first, size_t size = count) {
  std::vector<float> values(size);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// The emulator runs a card's queue only when something waits for it. So a test chooses which card is ahead by the
/// order of its reads, and a missing event shows as wrong values.
class Links : public ::testing::Test {
 protected:
  void SetUp() override {
    if (tested_gpus().size() < 2) GTEST_SKIP() << "it takes two cards";
    links_ = link_gpus(std::array{tested_gpus()[0].get(), tested_gpus()[1].get()});
    if (links_.empty()) GTEST_SKIP() << "this back end has no links";
    for (size_t card = 0; card < 2; ++card) buffers_.push_back(tested_gpus()[card]->allocate(8 * bytes));
  }

  std::byte* at(size_t card, size_t place) { return buffers_[card]->address() + place * bytes; }
  void put(size_t card, size_t place, const std::vector<float>& values) {
    buffers_[card]->write(place * bytes, std::as_bytes(std::span(values)));
  }
  std::vector<float> get(size_t card, size_t place, size_t size = count) {
    const auto* first =
        reinterpret_cast<const float*>(buffers_[card]->read(place * bytes, size * sizeof(float)).data());
    return {first, first + size};
  }
  /// Of place 0 into place 1.
  std::future<void> start_sum(size_t card) {
    return std::async(std::launch::async, [this, card] { links_[card]->sum(at(card, 0), at(card, 1), count); });
  }

  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<std::unique_ptr<GpuLink>> links_;
};

TEST_F(Links, HandOverInOrderWhileTheSourceIsOverwritten) {
  const std::array sizes = {count, size_t{7}, size_t{0}, count};
  for (size_t turn = 0; turn < sizes.size(); ++turn) {
    put(0, 0, counting_from(1000.0F * static_cast<float>(turn)));
    links_[0]->send(1, at(0, 0), sizes[turn] * sizeof(float));
  }
  for (size_t turn = 0; turn < sizes.size(); ++turn) links_[1]->receive(0, at(1, turn), sizes[turn] * sizeof(float));
  for (size_t turn = 0; turn < sizes.size(); ++turn)
    EXPECT_EQ(get(1, turn, sizes[turn]), counting_from(1000.0F * static_cast<float>(turn), sizes[turn]));
}

TEST_F(Links, KeepWhatWasSentWhenTheSenderRunsAheadAndTakeNoMoreMemory) {
  std::vector<size_t> free_bytes;
  for (size_t turn = 0; turn < 6; ++turn) {
    put(0, 0, counting_from(1000.0F * static_cast<float>(turn)));
    links_[0]->send(1, at(0, 0), bytes);
    links_[1]->receive(0, at(1, turn), bytes);
    free_bytes.push_back(tested_gpus()[0]->free_bytes());
  }
  tested_gpus()[0]->finish();
  for (size_t turn = 0; turn < 6; ++turn) EXPECT_EQ(get(1, turn), counting_from(1000.0F * static_cast<float>(turn)));
  EXPECT_EQ(free_bytes.front(), free_bytes.back());
}

TEST_F(Links, PassValuesToAndFroBetweenTwoThreads) {
  put(0, 0, counting_from(5));
  auto other = std::async(std::launch::async, [&] {
    for (size_t turn = 0; turn < 7; ++turn) {
      links_[1]->receive(0, at(1, 0), bytes);
      links_[1]->send(0, at(1, 0), bytes);
    }
  });
  for (size_t turn = 0; turn < 7; ++turn) {
    links_[0]->send(1, at(0, turn), bytes);
    links_[0]->receive(1, at(0, turn + 1), bytes);
  }
  other.get();
  EXPECT_EQ(get(0, 7), counting_from(5));
}

TEST_F(Links, RefuseAnotherSizeThanWasSent) {
  links_[0]->send(1, at(0, 0), bytes);
  EXPECT_THROW(links_[1]->receive(0, at(1, 0), 4), Error);
}

TEST_F(Links, FailOnceAbandoned) {
  auto waiting = std::async(std::launch::async, [&] { links_[1]->receive(0, at(1, 0), bytes); });
  links_[1]->send(0, at(1, 1), bytes);
  links_[0]->abandon();
  EXPECT_THROW(waiting.get(), Error);
  EXPECT_THROW(links_[0]->receive(1, at(0, 0), bytes), Error);
  EXPECT_THROW(links_[0]->send(1, at(0, 0), bytes), Error);
}

bool has_stand_in() {
  return environment_variable("LD_LIBRARY_PATH").value_or("").find("emulator/nccl") != std::string::npos;
}

TEST_F(Links, AgreeOnWhetherTheyCanSum) {
  EXPECT_EQ(links_[0]->can_sum(), links_[1]->can_sum());
  if (describe_gpu("CUDA0").model == "Emulator") {
    EXPECT_EQ(links_[0]->can_sum(), has_stand_in());
  }
}

TEST_F(Links, SumForBoth) {
  if (!links_[0]->can_sum()) GTEST_SKIP() << "there is no NCCL";
  for (const float first : {1.0F, 50.0F, -7.0F}) {
    put(0, 0, counting_from(first));
    put(1, 0, std::vector<float>(count, 3));
    auto other = start_sum(1);
    start_sum(0).get();
    other.get();
    for (const size_t card : {0, 1}) EXPECT_EQ(get(card, 1), counting_from(first + 3));
  }
}

TEST_F(Links, EndASumThatWaitsOnceAbandoned) {
  if (!links_[0]->can_sum()) GTEST_SKIP() << "there is no NCCL";
  auto waiting = start_sum(1);
  for (const auto& link : links_) link->abandon();
  EXPECT_THROW(waiting.get(), Error);
  EXPECT_THROW(start_sum(0).get(), Error);
}

class FaultyNccl : public Links {
 protected:
  void SetUp() override {
    if (!has_stand_in()) GTEST_SKIP() << "only the stand-in can be made to fail";
    Links::SetUp();
  }
  void TearDown() override { unsetenv("PUNA_EMULATOR_FAULT"); }
};

TEST_F(FaultyNccl, LeavesSumsToTheHostIfItCannotStart) {
  setenv("PUNA_EMULATOR_FAULT", "nccl-refuses", 1);
  EXPECT_FALSE(links_[0]->can_sum());
}

TEST_F(FaultyNccl, FailsASumForBoth) {
  ASSERT_TRUE(links_[0]->can_sum());
  setenv("PUNA_EMULATOR_FAULT", "nccl-fails", 1);
  auto other = start_sum(1);
  EXPECT_THROW(start_sum(0).get(), Error);
  EXPECT_THROW(other.get(), Error);
}

TEST(LinkGpus, GivesNoneWithADeviceOfAnotherKind) {
  const std::unique_ptr<Device> cpu = make_cpu_device({.threads = 1});
  EXPECT_TRUE(link_gpus(std::array{&first_gpu(), cpu.get()}).empty());
}

}  // namespace
}  // namespace puna::testing
