// Reads a list of {schema, texts}, and writes for each {error} or which of the texts its grammar takes.
#include <iostream>

#include <nlohmann/json.hpp>

#include "grammar/format.h"

int main() {
  using namespace puna::grammar;
  nlohmann::json answers = nlohmann::json::array();
  for (const nlohmann::json& request : nlohmann::json::parse(std::cin)) {
    nlohmann::json answer = {{"matches", nlohmann::json::array()}};
    try {
      Automaton automaton;
      const Language language = compile_format(automaton, {.source = request["schema"]}, TokenIndex({}));
      for (const std::string text : request["texts"]) answer["matches"].push_back(automaton.matches(language, text));
    } catch (const puna::Error& error) {
      answer = {{"error", error.what()}};
    }
    answers.push_back(answer);
  }
  std::cout << answers;
}
