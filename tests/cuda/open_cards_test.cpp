#include "backends/devices.h"
#include "base/log.h"
#include "support/support.h"

namespace puna::testing {
namespace {

/// A driver takes most of a second to open a card that nobody has open.
class OpenCards final : public ::testing::Environment {
  void SetUp() override {
    log::set_level(log::Level::error);
    for (size_t index = 0; index < list_gpus().size(); ++index) cards_.push_back(make_gpu_device(index));
  }
  void TearDown() override { cards_.clear(); }

  std::vector<std::unique_ptr<Device>> cards_;
};

const ::testing::Environment* const open_cards = ::testing::AddGlobalTestEnvironment(new OpenCards);

}  // namespace
}  // namespace puna::testing
