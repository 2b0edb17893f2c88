// Writes docs/back-ends.md, from what the CPU and the named GPUs say of the shared op cases.
#include <algorithm>
#include <iterator>

#include "backends/devices.h"
#include "backends/op_harness.h"

namespace puna::testing {
namespace {

using Devices = std::vector<std::unique_ptr<Device>>;
using Rows = std::map<std::string, std::vector<Op>>;

void print_table(std::string_view title, const Rows& rows, const Devices& devices) {
  std::string head = fmt::format("\n| {} |", title);
  std::string rule = "|---|";
  for (const auto& device : devices) {
    const std::string name = device->name();
    head += fmt::format(" {} |", name.substr(0, name.find_first_of("0123456789")));
    rule += "---|";
  }
  fmt::print("{}\n{}\n", head, rule);
  for (const auto& [name, ops] : rows) {
    fmt::print("| {} |", name);
    for (const auto& device : devices) {
      const auto count = std::ranges::count_if(ops, [&](const Op& op) { return device->supports(op); });
      fmt::print(" {} |", count == 0 ? "no" : count == std::ssize(ops) ? "yes" : "partly");
    }
    fmt::print("\n");
  }
}

void print_page(const Devices& devices) {
  Rows ops;
  Rows types;
  for (const OpCase& each : op_cases()) {
    OpHarness harness;
    each.record(harness);
    for (const Op& op : std::move(harness.recorder).finish().ops) {
      ops[std::string(op_name(op))].push_back(op);
      for (const Weight& weight : multiplied_weights(op)) types[std::string(weight->type->name)].push_back(op);
    }
  }
  fmt::print(
      "# Ops and types by back end\n\n"
      "An op that a GPU lacks runs on the CPU, and the log says so. [CUDA](gpu.md#limits) and "
      "[Vulkan](vulkan.md#limits) also\n"
      "have limits of size. This page is the output of `LD_LIBRARY_PATH=build/emulator build/support_table CUDA0 "
      "Vulkan0`.\n");
  print_table("Op", ops, devices);
  print_table("Type of weights", types, devices);
}

}  // namespace
}  // namespace puna::testing

int main(int count, char** arguments) {
  puna::testing::Devices devices;
  devices.push_back(puna::make_cpu_device());
  for (int index = 1; index < count; ++index) devices.push_back(puna::make_gpu_device(arguments[index]));
  puna::testing::print_page(devices);
}
