#pragma once

#include <string>

#include "backends/cpu/kernels.h"

namespace puna::cpu {

struct InstructionSet {
  std::string name;
  Kernels kernels;
};

/// An empty name stands for PUNA_ISA, or else the best that the machine has. Fails for one that it cannot run.
InstructionSet choose_instruction_set(std::string name);

}  // namespace puna::cpu
