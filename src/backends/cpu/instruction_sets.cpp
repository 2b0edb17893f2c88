#include "backends/cpu/instruction_sets.h"

#include <fmt/format.h>

#include "backends/devices.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/strings.h"

namespace puna::cpu {

// One for each copy of the kernels that the build makes.
// clang-format off
namespace avx512bf16 { void fill_table(Kernels& table); }
namespace avx512vnni { void fill_table(Kernels& table); }
namespace avx512 { void fill_table(Kernels& table); }
namespace avxvnni { void fill_table(Kernels& table); }
namespace avx2 { void fill_table(Kernels& table); }
namespace neoni8mm { void fill_table(Kernels& table); }
namespace neondot { void fill_table(Kernels& table); }
namespace portable { void fill_table(Kernels& table); }
// clang-format on

namespace {

struct Candidate {
  std::string_view name;
  void (*fill_table)(Kernels& table);
};

/// Best first.
std::vector<Candidate> runnable_sets() {
  std::vector<Candidate> sets;
#if defined(__x86_64__)
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq");
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (has_vnni) sets.push_back({"avx512vnni", avx512vnni::fill_table});
#ifndef PUNA_FEWER_KERNELS
  // Its dot product rounds the inputs to BF16 too, which makes the logits twenty times less exact.
  if (has_vnni && __builtin_cpu_supports("avx512bf16")) sets.push_back({"avx512bf16", avx512bf16::fill_table});
  if (has_avx512) sets.push_back({"avx512", avx512::fill_table});
  if (has_avx2 && __builtin_cpu_supports("avxvnni")) sets.push_back({"avxvnni", avxvnni::fill_table});
#endif
  if (has_avx2) sets.push_back({"avx2", avx2::fill_table});
#elif defined(__aarch64__)
  const ArmFeatures features = arm_features();
  if (features.dot_product && features.byte_matrices) sets.push_back({"neoni8mm", neoni8mm::fill_table});
  if (features.dot_product) sets.push_back({"neondot", neondot::fill_table});
#endif
  sets.push_back({"portable", portable::fill_table});
  return sets;
}

}  // namespace

InstructionSet choose_instruction_set(std::string name) {
  if (name.empty()) name = environment_variable("PUNA_ISA").value_or("");
  for (const Candidate& candidate : runnable_sets()) {
    if (!name.empty() && lower_case(name) != candidate.name) continue;
    InstructionSet chosen{.name = std::string(candidate.name)};
    candidate.fill_table(chosen.kernels);
    return chosen;
  }
  fail("the instruction set (PUNA_ISA) is {}, but this processor runs only {}", quote(name),
       fmt::join(cpu_instruction_sets(), ", "));
}

}  // namespace puna::cpu

std::vector<std::string> puna::cpu_instruction_sets() {
  std::vector<std::string> names;
  for (const cpu::Candidate& candidate : cpu::runnable_sets()) names.emplace_back(candidate.name);
  return names;
}

std::string puna::cpu_instruction_set(const CpuOptions& options) {
  return cpu::choose_instruction_set(options.instruction_set).name;
}
