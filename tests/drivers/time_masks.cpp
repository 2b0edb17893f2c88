// time_masks MODEL: reads lines of {schema, texts}. For each it writes a line with the seconds that the schema took to
// compile, and those of each mask along the texts, which start from nothing as a request does.
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/units.h"
#include "grammar/format.h"
#include "grammar/matcher.h"
#include "models/open_checkpoint.h"
#include "text/tokenizer.h"

namespace {

using nlohmann::json;
using namespace puna;
using Clock = std::chrono::steady_clock;

json measure(const json& request, const Tokenizer& tokenizer, const grammar::TokenIndex& index) {
  Clock::time_point last = Clock::now();
  const auto lap = [&] {
    const Clock::time_point before = std::exchange(last, Clock::now());
    return Seconds(last - before).count();
  };
  const auto compiled = std::make_shared<grammar::Grammar>();
  compiled->start = compile_format(compiled->automaton, {.source = request["schema"]}, index);
  json answer = {{"compile", lap()}};
  std::vector<double> masks;
  std::vector<bool> matches;
  for (const std::string text : request["texts"]) {
    const std::vector<Token> tokens = tokenizer.encode(text);
    lap();
    grammar::Matcher matcher(compiled, index);
    bool fits = true;
    for (size_t place = 0; fits && place < tokens.size(); ++place) {
      fits = matcher.allowed().has(tokens[place]);
      if (fits) matcher.accept(tokens[place]);
      masks.push_back(lap());
    }
    matches.push_back(fits && matcher.allowed().has(index.endings().front()));
  }
  answer.update({{"masks", masks}, {"matches", matches}});
  return answer;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const Tokenizer tokenizer(open_checkpoint(arguments[1]).metadata);
  const grammar::TokenIndex index(tokenizer, tokenizer.size());
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << measure(json::parse(line), tokenizer, index) << '\n';
    } catch (const Error& error) {
      std::cout << json{{"error", error.what()}} << '\n';
    }
  }
}
