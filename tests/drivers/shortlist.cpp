// Reads lines of {"fields": {name: value}, "prompt": [token], "logits": [number]}, and writes for each the tokens that
// the sampler would draw from, as [[token, logit]].
#include <iostream>
#include <string>

#include <nlohmann/json.hpp>

#include "sampling/sampler.h"

int main() {
  using namespace puna;
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = nlohmann::json::parse(line);
    SamplerSettings settings;
    for (const SamplerSetting& setting : sampler_table()) {
      const auto value = request["fields"].find(setting.field);
      if (value != request["fields"].end())
        setting.set(settings, value->is_string() ? value->get<std::string>() : value->dump());
    }
    const auto logits = request["logits"].get<std::vector<float>>();
    const Sampler sampler(settings, {.size = logits.size(), .bytes = [](Token) { return "a"; }},
                          request["prompt"].get<std::vector<Token>>());
    const Candidates candidates = sampler.shortlist(logits);
    nlohmann::json result;
    for (size_t index = 0; index < candidates.size(); ++index)
      result.push_back({candidates.token(index), candidates.logits()[index]});
    std::cout << result << '\n';
  }
}
