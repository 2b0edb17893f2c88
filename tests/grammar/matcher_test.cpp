#include "grammar/matcher.h"

#include <random>

#include "grammar/format.h"
#include "grammar/small_vocabulary.h"
#include "support/support.h"
#include "text/unicode.h"

namespace puna::testing {
namespace {

using namespace grammar;

std::shared_ptr<Grammar> compile(const Format& format) {
  const auto result = std::make_shared<Grammar>();
  result->start = compile_format(result->automaton, format, small_vocabulary());
  return result;
}

std::vector<Token> tokens_in(const TokenMask& mask) {
  std::vector<Token> tokens;
  mask.for_each([&](Token token) { tokens.push_back(token); });
  return tokens;
}

TEST(Matcher, AllowsExactlyTheTokensWhoseBytesFitAndNeverGetsStuck) {
  const TokenIndex& index = small_vocabulary();
  std::mt19937 random(1);
  for (
      const Format& format : std::vector<Format>{
          {.source = "{}"},
          {.source = R"({"type": "string", "minLength": 2, "maxLength": 30})"},
          {.source = R"({"type": "string", "pattern": "ab+c", "maxLength": 7})"},
          {.source = R"({"type": "string", "format": "email", "maxLength": 12})"},
          {.source =
               R"({"type": "object", "properties": {"ab": {"$ref": "#"}}, "additionalProperties": {"multipleOf": 7}})"},
          {Format::Kind::regex, ".{3}[a-f]*|(.*é){2}"},
          {Format::Kind::gbnf, R"~(root ::= ([^"]{0,5} <call> | "(" root ")")+)~"}}) {
    const std::shared_ptr<Grammar> grammar = compile(format);
    for (size_t round = 0; round < 10; ++round) {
      Matcher matcher(grammar, index);
      Automaton automaton = grammar->automaton;
      std::string text;
      for (size_t length = 0; length < 40; ++length) {
        const Language state = automaton.step(grammar->start, text);
        std::vector<Token> expected;
        index.all().for_each([&](Token token) {
          if (token == end_token ? automaton.is_complete(state) : automaton.step(state, index.bytes(token)) != nothing)
            expected.push_back(token);
        });
        ASSERT_EQ(tokens_in(matcher.allowed()), expected) << format.source << " after " << text;
        ASSERT_FALSE(expected.empty()) << format.source << " after " << text;
        EXPECT_EQ(matcher.is_over(), expected == std::vector{end_token});
        const Token token =
            expected[random() % 2 == 0 ? random() % expected.size()
                                       : expected.size() - 1 - random() % std::min<size_t>(expected.size(), 20)];
        if (token == end_token) {
          EXPECT_TRUE(format.kind == Format::Kind::gbnf || is_valid_utf8(text)) << text;
          EXPECT_TRUE(format.kind != Format::Kind::schema || is_json(text)) << text;
          break;
        }
        matcher.accept(token);
        text += index.bytes(token);
      }
    }
  }
}

TEST(Matcher, KeepsItsPlaceWhenItDropsOldStates) {
  constexpr size_t length = 150'000;
  Matcher matcher(
      compile(
          {.source =
               R"({"items": {"items": {"anyOf": [{"maxLength": 150000}, {"pattern": "^a*$", "maxLength": 150001}]}}})"}),
      small_vocabulary());
  for (const char byte : "[[\"" + std::string(length, 'a')) matcher.accept(byte);
  EXPECT_TRUE(matcher.allowed().has('a') && !matcher.allowed().has('b'));
  for (const char byte : std::string_view("a\"]]")) matcher.accept(byte);
  EXPECT_TRUE(matcher.is_over());
}

TEST(Matcher, KnowsTheBytesThatMustFollow) {
  Matcher matcher(compile({Format::Kind::regex, "abcdefab[xy]"}), small_vocabulary());
  const std::vector<Token> tokens = small_vocabulary().split(matcher.forced_bytes());
  ASSERT_EQ(tokens.size(), 2);
  EXPECT_EQ(small_vocabulary().bytes(tokens[0]), "abcdef");
  EXPECT_EQ(tokens_in(matcher.allowed(tokens)), (std::vector<Token>{'x', 'y'}));
  EXPECT_EQ(matcher.count_allowed(std::vector<Token>{'a', 'b', 'b'}), 2);
}

}  // namespace
}  // namespace puna::testing
