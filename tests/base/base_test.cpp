#include <atomic>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "base/half.h"
#include "base/machine.h"
#include "base/thread_pool.h"
#include "support/support.h"

namespace puna::testing {
namespace {

TEST(ThreadPool, RunsEachTaskOnceAndFinishesARoundBeforeTheNext) {
  ThreadPool pool(11);
  for (const size_t threads : {1, 2, 11, 3}) {
    std::vector<size_t> rounds(100);
    std::atomic<size_t> faults = 0;
    pool.run(threads, [&](ThreadPool::Worker& worker) {
      for (size_t count = rounds.size(); count > 0; --count) {
        worker.share(count, [&](size_t task) { faults += rounds[count - 1 - task]++ != rounds.size() - count; });
      }
    });
    EXPECT_EQ(faults, 0);
    EXPECT_EQ(std::reduce(rounds.begin(), rounds.end()), 5050);
  }
}

TEST(ThreadPool, PassesOnAFailureAndWorksAfterwards) {
  ThreadPool pool(3);
  std::atomic<size_t> done = 0;
  const auto run = [&](size_t failing) {
    pool.run(3, [&](ThreadPool::Worker& worker) {
      worker.share(9, [&](size_t task) {
        if (task == failing) fail("task {}", task);
        ++done;
      });
    });
  };
  EXPECT_TRUE(fails_with([&] { run(7); }, "task 7"));
  run(9);
  EXPECT_EQ(done, 17);
}

/// hwloc reads a description of another machine from this variable.
class SeveralNodes : public ::testing::Test {
 protected:
  void SetUp() override { setenv("HWLOC_SYNTHETIC", "pack:3 [numa] [numa] core:4 pu:2", 1); }
  void TearDown() override { unsetenv("HWLOC_SYNTHETIC"); }
};

TEST_F(SeveralNodes, HoldTheRunsOfMemoryThatTheirWorkersStartOn) {
  const ThreadPool pool(1);
  const MemoryNodes& nodes = pool.nodes();
  const Pages pages(100 * huge_page);
  const std::span<std::byte> memory = std::span(pages.data(), pages.size()).subspan(1000, 98 * huge_page);
  for (const size_t workers : {3, 4, 7, 12}) {
    const std::vector<std::span<std::byte>> parts = nodes.parts_of(memory, workers);
    ASSERT_EQ(parts.size(), 3);
    EXPECT_EQ(nodes.node_of(workers - 1, workers), 2);
    for (size_t worker = 0; worker < workers; ++worker) {
      const std::span<std::byte> own = parts[nodes.node_of(worker, workers)];
      EXPECT_EQ((own.data() - pages.data()) % huge_page, 0);
      EXPECT_LE(own.data(), memory.data() + memory.size() * worker / workers + huge_page);
      EXPECT_GE(own.data() + own.size() + huge_page, memory.data() + memory.size() * (worker + 1) / workers);
    }
  }
  EXPECT_TRUE(nodes.parts_of(memory.first(5 * huge_page), 12).empty());
  EXPECT_TRUE(nodes.parts_of(memory, 2).empty());
}

TEST(GroupLimits, TakesTheTightestAncestorUnderVersion2) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/outer/memory.max", "1000\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "anon 300\nfile 600\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(read_group_limits(root.path()).processors, 2);
  EXPECT_EQ(read_group_limits(root.path()).free_bytes, 700);
}

TEST(GroupLimits, GivesOneProcessorForAFractionUnderVersion1) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/job\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(read_group_limits(root.path()).processors, 1);
  EXPECT_FALSE(read_group_limits(root.path()).free_bytes);
}

TEST(Half, SurvivesARoundTripAndRoundsTiesToEven) {
  for (uint32_t bits = 0; bits < 0x7bff; ++bits) {
    const float value = from_half(static_cast<Half>(bits));
    ASSERT_EQ(to_half(value), bits);
    ASSERT_EQ(to_half(-value), bits | 0x8000);
    ASSERT_EQ(to_half((value + from_half(static_cast<Half>(bits + 1))) / 2), bits + bits % 2);
  }
  EXPECT_EQ(from_half(0x7bff), 65504);
  EXPECT_EQ(from_half(to_half(65520)), INFINITY);
  EXPECT_TRUE(std::isnan(from_half(to_half(NAN))));
}

}  // namespace
}  // namespace puna::testing
