#include "models/architecture.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "base/error.h"

namespace puna {
namespace architectures {

extern const Architecture bert, deepseek2, deepseek32, deepseek4, falcon_h1, gemma_embedding, gemma2, gemma3, gemma4,
    glm4, glm4moe, glm_dsa, gpt2, gpt_oss, granite, granitehybrid, granitemoe, hy_v4, kimi_linear, lfm2, lfm2moe, llama,
    mamba, mamba2, minimax_m2, mistral3, modern_bert, nemotron_h_moe, nemotron_h, nomic_bert, olmo2, phi3, qwen2,
    qwen2moe, qwen2vl, qwen3, qwen35, qwen35moe, qwen3moe, qwen3next, qwen3vl, qwen3vlmoe, rwkv6, rwkv7, smollm3, t5,
    whisper, zamba2;
constexpr std::array all = {&bert,        &deepseek2,
                            &deepseek32,  &deepseek4,
                            &falcon_h1,   &gemma_embedding,
                            &gemma2,      &gemma3,
                            &gemma4,      &glm4,
                            &glm4moe,     &glm_dsa,
                            &gpt2,        &gpt_oss,
                            &granite,     &granitehybrid,
                            &granitemoe,  &hy_v4,
                            &kimi_linear, &lfm2,
                            &lfm2moe,     &llama,
                            &mamba,       &mamba2,
                            &minimax_m2,  &mistral3,
                            &modern_bert, &nemotron_h_moe,
                            &nemotron_h,  &nomic_bert,
                            &olmo2,       &phi3,
                            &qwen2,       &qwen2moe,
                            &qwen2vl,     &qwen3,
                            &qwen35,      &qwen35moe,
                            &qwen3moe,    &qwen3next,
                            &qwen3vl,     &qwen3vlmoe,
                            &rwkv6,       &rwkv7,
                            &smollm3,     &t5,
                            &whisper,     &zamba2};

}  // namespace architectures

const Architecture& find_architecture(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Architecture* architecture : architectures::all) {
    if (architecture->name == name) return *architecture;
    known.push_back(architecture->name);
  }
  fail("the architecture {} is not supported; it should be one of {}", quote(name), fmt::join(known, ", "));
}

const Architecture& find_model_type(const Metadata& config) {
  const auto model_type = config.get<std::string>("model_type");
  std::vector<std::string_view> known;
  for (const Architecture* architecture : architectures::all) {
    const bool is_listed = std::ranges::count(architecture->model_types, model_type) > 0;
    if (is_listed && (architecture->claims == nullptr || architecture->claims(Settings(config, ""))))
      return *architecture;
    if (architecture->claims == nullptr) known.insert(known.end(), architecture->model_types);
  }
  fail("the architecture {} is not supported; model_type should be one of {}", quote(model_type),
       fmt::join(known, ", "));
}

}  // namespace puna
