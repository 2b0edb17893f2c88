#include "models/architecture.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "base/error.h"

namespace puna {
namespace architectures {

extern const Architecture bert, gemma3, gpt2, llama, mamba2, nomic_bert, qwen2, qwen3, qwen3moe;
constexpr std::array all = {&bert, &gemma3, &gpt2, &llama, &mamba2, &nomic_bert, &qwen2, &qwen3, &qwen3moe};

}  // namespace architectures

const Architecture& find_architecture(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Architecture* architecture : architectures::all) {
    if (architecture->name == name) return *architecture;
    known.push_back(architecture->name);
  }
  fail("the architecture {} is not supported; it should be one of {}", quote(name), fmt::join(known, ", "));
}

const Architecture& find_model_type(std::string_view model_type) {
  std::vector<std::string_view> known;
  for (const Architecture* architecture : architectures::all) {
    if (std::ranges::count(architecture->model_types, model_type) > 0) return *architecture;
    known.insert(known.end(), architecture->model_types);
  }
  fail("the architecture {} is not supported; model_type should be one of {}", quote(model_type),
       fmt::join(known, ", "));
}

}  // namespace puna
