#include "base/files.h"
#include "support/support.h"

namespace puna::testing {
namespace {

TEST(AtomicFile, RemovesWhatAKilledWriterOfTheSameFileLeftLongAgo) {
  const TemporaryFolder folder;
  const auto leave = [&](const std::string& name, int hours) {
    const std::filesystem::path path = folder.write(name, "half");
    last_write_time(path, std::filesystem::file_time_type::clock::now() - std::chrono::hours(hours));
    return path;
  };
  const std::filesystem::path abandoned = leave("a b.bin.17.partial", 2);
  const std::array others = {leave("a b.bin.18.partial", 0), leave("c.bin.17.partial", 2),
                             leave("a b.bin.mine.partial", 2), leave("a b.bin.partial", 2), leave("a b.bin.17", 2)};
  AtomicFile(folder.path() / "a b.bin").commit();
  EXPECT_FALSE(exists(abandoned));
  for (const std::filesystem::path& path : others) EXPECT_TRUE(exists(path)) << path;
}

}  // namespace
}  // namespace puna::testing
