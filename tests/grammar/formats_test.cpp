#include <random>

#include <fmt/ranges.h>

#include "grammar/format.h"
#include "grammar/regex.h"
#include "grammar/small_vocabulary.h"
#include "support/support.h"

namespace puna::testing {
namespace {

using namespace grammar;
using Kind = Format::Kind;
using Texts = std::vector<std::string>;

void expect_language(Kind kind, const std::string& source, const Texts& inside, const Texts& outside) {
  Automaton automaton;
  const Language language = compile_format(automaton, {kind, source}, small_vocabulary());
  for (const std::string& text : inside) EXPECT_TRUE(automaton.matches(language, text)) << source << " on " << text;
  for (const std::string& text : outside) EXPECT_FALSE(automaton.matches(language, text)) << source << " on " << text;
}

::testing::AssertionResult is_refused(Kind kind, const std::string& source, std::string_view message) {
  Automaton automaton;
  return fails_with([&] { compile_format(automaton, {kind, source}, small_vocabulary()); }, message);
}

TEST(Gbnf, TakesTheSyntaxOfLlamaCppHoweverTheFileWasSaved) {
  const std::string sums =
      "\uFEFF# Sums\r\nroot ::= term (\r\n  [-+] term # more\r\n)*\r\n"
      "term ::= [1-9] [0-9]{0,2}\r\n  | \"(\" root \")\" | \"\\u00e9\\x41\"?";
  expect_language(Kind::gbnf, sums, {"1+(20-(3))", "999", "éA", "+"}, {"1000", "(1", "0", "é"});
  expect_language(Kind::gbnf, R"(root ::= [^\]a-cあ] . "\"")", {"dあ\"", "\n\n\""}, {"あa\"", "]a\"", "d\xff\""});
  expect_language(Kind::gbnf, "root ::= <think> !<call>* <[257]>", {"<think>x" + control_bytes(call_token)},
                  {"<think><call>"});
  expect_language(Kind::gbnf, "root ::= !<think>* <think> <end>", {"a<thi<think>"}, {"<think><think>"});
  expect_language(Kind::gbnf, R"(root ::= "a" root "a" | "b" root "b" | "")", {"abba", "aaaaaa"}, {"ab", "aaa"});
}

TEST(Gbnf, NamesEachFault) {
  EXPECT_TRUE(is_refused(Kind::gbnf, "root ::= a\n\na ::= b", "line 3, column 7"));
  EXPECT_TRUE(is_refused(Kind::gbnf, R"(start ::= "a")", "no rule named root"));
  EXPECT_TRUE(is_refused(Kind::gbnf, R"(root ::= "x"? root "a" | "b")", "left recursion"));
  EXPECT_TRUE(is_refused(Kind::gbnf, R"(root ::= "a" root)", "no text"));
  EXPECT_TRUE(is_refused(Kind::gbnf, R"(root ::= "a)", "at the end"));
  EXPECT_TRUE(is_refused(Kind::gbnf, "root ::= " + std::string(5000, '('), "nest"));
  EXPECT_TRUE(is_refused(Kind::gbnf, "root ::= <nonsense>", "no such token"));
}

TEST(Regex, MatchesAsAWholeOrAnywhere) {
  expect_language(Kind::regex, R"((?:\d{2,3}|[\w-.]x)+?\p{Lu}\u{1F600}?)", {"12-xÉ", "123A😀"}, {"1A", "12a", "12A "});
  Automaton automaton;
  const Language search = compile_search(automaton, "(^|,)b+$|^a|cc");
  for (const char* text : {"bb", "x,b", "ax", "xccx"}) EXPECT_TRUE(automaton.matches(search, text)) << text;
  for (const char* text : {"xb", "bx", "xa", "cxc", ""}) EXPECT_FALSE(automaton.matches(search, text)) << text;
  expect_language(Kind::regex, R"(^(?!\.)(?!.*\.\.)(?=.*b)[ab.]+$)", {"a.b"}, {".b", "b..a", "a.a"});
  EXPECT_TRUE(is_refused(Kind::regex, "(?!a)b", "look-around"));
  EXPECT_TRUE(is_refused(Kind::regex, R"((a)\1)", "not supported"));
  EXPECT_TRUE(is_refused(Kind::regex, "a)", "no parenthesis"));
}

TEST(Schema, BoundsNumbersAsArithmeticDoes) {
  std::mt19937 random(1);
  const auto number = [&] {
    return static_cast<double>(static_cast<int>(random() % 2001) - 1000) / (random() % 2 == 0 ? 1 : 8);
  };
  for (size_t round = 0; round < 100; ++round) {
    const auto [low, high] = std::minmax({round % 9 == 0 ? 0 : number(), number()});
    const bool is_exclusive = round % 2 == 0;
    const int divisor = round % 3 == 0 ? 7 : 0;
    if (high - low < 8) continue;
    Texts inside;
    Texts outside;
    for (size_t index = 0; index < 60; ++index) {
      const double value = index == 0 ? low : index == 1 ? high : index == 2 ? 0 : number();
      const bool is_within = is_exclusive ? low < value && value < high : low <= value && value <= high;
      (is_within && (divisor == 0 || std::fmod(value, divisor) == 0) ? inside : outside)
          .push_back(fmt::format("{}", value));
    }
    expect_language(Kind::schema,
                    fmt::format(R"({{"{0}inimum": {1}, "{0}aximum": {2}{3}}})", is_exclusive ? "exclusiveM" : "m", low,
                                high, divisor > 0 ? R"(, "multipleOf": 7)" : ""),
                    inside, outside);
  }
}

TEST(Schema, CountsWithoutUnrolling) {
  Automaton automaton;
  const Language strings =
      compile_format(automaton, {.source = R"({"type": "array", "maxItems": 1000000, "items": {"maxLength": 65536}})"},
                     small_vocabulary());
  EXPECT_LT(automaton.size(), 1000);
  const Language full = automaton.step(strings, "[\"" + std::string(65535, 'a') + "\\n");
  EXPECT_TRUE(automaton.matches(full, "\"]"));
  EXPECT_EQ(automaton.step(full, 'a'), nothing);
}

TEST(Schema, KeepsKeysInOrderAndSpaceBounded) {
  expect_language(
      Kind::schema, R"({"properties": {"a": {"const": 1}, "b": {}, "c": false}, "required": ["b"]})",
      {R"({"a":1,"b":[]})", "{\n  \"b\": {\"x\": null}\n}"},
      {R"({"b":1,"a":1})", R"({"a":1})", R"({"b":1,"c":1})", R"({"b":1,"d":1})", R"({"b":1} )", R"({  "b":1})"});
  expect_language(Kind::schema, R"({"properties": {"a": {"const": 1}}, "additionalProperties": {"type": "null"}})",
                  {R"({"a":1,"ab":null,"":null})"}, {R"({"a":null})", R"({"\u0061":null})"});
}

TEST(Schema, TellsApartAlternativesWhoseTagsAreOptional) {
  std::vector<std::string> variants(12);
  for (size_t index = 0; index < variants.size(); ++index) {
    variants[index] = fmt::format(
        R"({{"type": "object", "properties": {{"kind": {{"const": {0}}}, "a{0}": {{"type": "null"}}, "b{0}": {{"type": "null"}}}}}})",
        index);
  }
  expect_language(Kind::schema, fmt::format(R"({{"oneOf": [{}]}})", fmt::join(variants, ",")),
                  {R"({"kind":3,"b3":null})"}, {"{}", R"({"b3":null})", R"({"kind":3,"b4":1})"});
}

TEST(Schema, StopsWorkThatGrowsFasterThanItsSize) {
  const auto many = [](std::string_view item, size_t count) {
    return fmt::format("[{}]", fmt::join(std::vector(count, item), ","));
  };
  EXPECT_TRUE(is_refused(Kind::schema, R"({"not": {"prefixItems": )" + many("{}", 20000) + "}}", "too large"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"oneOf": )" + many("false", 20000) + "}", "too large"));
}

TEST(Schema, RefusesByNameWhatItCannotEnforce) {
  EXPECT_TRUE(is_refused(Kind::schema, R"({"items": {"uniqueItems": true}})", "uniqueItems cannot be enforced"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"multipleOf": 0.01})", "multipleOf"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"$ref": "https://example.com/a"})", "nothing is fetched"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"$ref": "#"})", "made of itself"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"type": "text"})", "type should be"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"type": "string", "pattern": "^a{3}$", "maxLength": 2})", "no text"));
  EXPECT_TRUE(is_refused(Kind::schema, R"({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]})",
                         "no text"));
}

}  // namespace
}  // namespace puna::testing
