#include "base/log.h"
#include "base/strings.h"
#include "gpu/tested_gpus.h"
#include "support/support.h"

namespace puna::testing {
namespace {

class OpenCards final : public ::testing::Environment {
 public:
  std::vector<std::unique_ptr<Device>> cards;

 private:
  void SetUp() override {
    log::set_level(log::Level::error);
    if (const std::optional<std::string> name = environment_variable("PUNA_DEVICE"))
      cards.push_back(make_gpu_device(*name));
    for (const std::string_view back_end : gpu_back_ends()) {
      if (!cards.empty()) continue;
      try {
        for (const GpuEntry& gpu : list_gpus(back_end)) cards.push_back(make_gpu_device(gpu.name));
      } catch (const NoGpu& error) {
        fmt::print("{}\n", error.what());
      }
    }
    ASSERT_FALSE(cards.empty());
  }
  void TearDown() override { cards.clear(); }
};

const auto* const open_cards = static_cast<OpenCards*>(::testing::AddGlobalTestEnvironment(new OpenCards));

}  // namespace

const std::vector<std::unique_ptr<Device>>& tested_gpus() { return open_cards->cards; }

}  // namespace puna::testing
