#include "text/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <random>
#include <sstream>

#include "base/files.h"
#include "base/strings.h"
#include "support/support.h"
#include "text/families.h"
#include "text/load_tokenizer.h"
#include "text/text_stream.h"
#include "vocabularies.h"

namespace puna::testing {
namespace {

namespace key = tokenizer_key;
using Tokens = std::vector<Token>;

std::string repeated(std::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

std::string random_text(std::mt19937& random, const Strings& parts, size_t most) {
  std::string text;
  for (size_t count = random() % (most + 1); count > 0; --count) text += parts[random() % parts.size()];
  return text;
}

void expect_listed_ids(const std::filesystem::path& path) {
  constexpr std::string_view separator = "\n__ggml_vocab_test__\n";
  const Tokenizer tokenizer = load_tokenizer(path);
  const std::string texts = read_text_file(path.string() + ".inp", 1 << 20);
  std::istringstream lines(read_text_file(path.string() + ".out", 1 << 20));
  size_t count = 0;
  for (size_t begin = 0, end = 0; (end = texts.find(separator, begin)) != std::string::npos; ++count) {
    std::string line;
    std::getline(lines, line);
    std::istringstream ids(line);
    const std::string text = texts.substr(begin, end - begin);
    EXPECT_EQ(tokenizer.encode(text), Tokens(std::istream_iterator<Token>(ids), {})) << path << ": " << text;
    begin = end + separator.size();
  }
  EXPECT_GT(count, 40) << path;
}

TEST(Tokenizer, GivesTheIdsOfLlamaCppsTestVocabularies) {
  const auto folder = outside_file("vocab");
  if (!exists(folder)) GTEST_SKIP() << folder << " is absent";
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".gguf") continue;
    expect_listed_ids(entry.path());
    ++count;
  }
  EXPECT_GE(count, 6);
}

TEST(Tokenizer, TakesLongRunsWithEveryPreTokenizer) {
  for (const Family& family : families()) {
    const std::string name(split(family.names, ' ')[0]);
    const Tokenizer tokenizer(byte_vocabulary(name));
    for (const std::string_view unit : {"a", "1", " ", "."}) {
      const std::string text = repeated(unit, 131072) + "x";
      EXPECT_TRUE(tokenizer.decode(tokenizer.encode(text)) == text) << name << " on '" << unit << "'";
    }
  }
}

TEST(Tokenizer, TakesLongRunsWithEveryModel) {
  const std::string letters(131072, 'a');
  const std::string spaces(131072, ' ');
  const std::string dots(131072, '.');
  const Tokenizer llama(marked_vocabulary("llama"));
  for (const std::string& text : {letters, spaces, dots}) EXPECT_TRUE(llama.decode(llama.encode(text)) == text);
  const Tokenizer t5(marked_vocabulary("t5"));
  for (const std::string& text : {letters, dots}) EXPECT_TRUE(t5.decode(t5.encode(text)) == text);
  EXPECT_EQ(t5.encode("a" + spaces + "a"), (Tokens{5, 5}));
  const Tokenizer bert(marked_vocabulary("bert"));
  EXPECT_EQ(bert.encode(letters + spaces), Tokens{0});
  EXPECT_TRUE(bert.encode(dots) == Tokens(131072, 8));
  EXPECT_EQ(bert.encode("a" + repeated("\u0301\u0323", 65536)), Tokens{5});
}

TEST(Tokenizer, RestoresAnyBytesAndStreamsThemAsValidText) {
  const Strings parts = {"a",    " ",    "\n",       "é",        "中",           "🦙",
                         "\xFF", "\x80", "\xE4\xB8", "\xF0\x9F", "\xED\xA0\x80", {'\0'}};
  std::mt19937 random(1);
  for (const Metadata& metadata : {byte_vocabulary("gpt-4o"), marked_vocabulary("llama")}) {
    const Tokenizer tokenizer(metadata);
    for (int round = 0; round < 500; ++round) {
      const std::string text = random_text(random, parts, 8);
      const Tokens tokens = tokenizer.encode(text, {.add_special = true});
      ASSERT_EQ(tokenizer.decode(tokens), text);
      TextStream stream(tokenizer);
      std::string streamed;
      for (const Token token : tokens) {
        const std::string piece = stream.push(token);
        ASSERT_TRUE(is_valid_utf8(piece));
        streamed += piece;
      }
      ASSERT_EQ(streamed + stream.finish(), to_valid_utf8(text));
    }
  }
  EXPECT_EQ(to_valid_utf8("a\xF0\x9F\xA6z\xC0\xAF\xED\xA0\x80"), "a\uFFFDz" + repeated("\uFFFD", 5));
  EXPECT_EQ(Tokenizer(marked_vocabulary("t5")).encode("a\xFF\xFE"), (Tokens{5, 0}));
}

TEST(Tokenizer, FindsNoControlTokenInLiteralBytes) {
  Metadata metadata = byte_vocabulary();
  const Token end = add_token(metadata, "<e>", TokenType::control);
  const Token think = add_token(metadata, "<t>", TokenType::user_defined);
  const Tokenizer tokenizer(metadata);
  const auto encode = [&](std::string text, std::vector<ByteRange> literal) {
    return tokenizer.encode(MarkedText{std::move(text), std::move(literal)}, {.parse_special = true});
  };
  EXPECT_EQ(encode("<e><e><e>", {{3, 6}}), (Tokens{end, '<', 'e', '>', end}));
  for (size_t byte = 0; byte < 3; ++byte) EXPECT_EQ(encode("<e>", {{byte, byte + 1}}), (Tokens{'<', 'e', '>'}));
  EXPECT_EQ(encode("aaaa<t>", {{1, 7}}), (Tokens{257, think}));
  EXPECT_EQ(tokenizer.encode("<e><t>"), (Tokens{'<', 'e', '>', think}));
  EXPECT_EQ(tokenizer.decode(Tokens{end, think}), "<t>");
  EXPECT_EQ(tokenizer.decode(Tokens{end, think}, {.show_special = true}), "<e><t>");
}

TEST(Tokenizer, NeverBuildsAControlTokenFromPlainText) {
  for (Metadata metadata : {byte_vocabulary("llama-bpe"), marked_vocabulary("llama"), marked_vocabulary("t5")}) {
    const Token control = add_token(metadata, "aaa", TokenType::control);
    metadata.set(key::merges, Strings{"a a", "aa a"});
    EXPECT_EQ(std::ranges::count(Tokenizer(metadata).encode("aaa\n.aaa"), control), 0);
  }
}

TEST(Tokenizer, RecognisesEndAndFillTokensBySpelling) {
  Metadata metadata = byte_vocabulary();
  const Token text_end = add_token(metadata, "<|endoftext|>", TokenType::control);
  const Token turn_end = add_token(metadata, "<|im_end|>");
  const Token fill = add_token(metadata, "<|fim_prefix|>", TokenType::user_defined);
  const Token file = add_token(metadata, "<|file_sep|>", TokenType::user_defined);
  const Token html_tag = add_token(metadata, "</s>");
  const Token message_end = add_token(metadata, "<|end|>", TokenType::control);
  metadata.set("tokenizer.ggml.padding_token_id", UINT32_MAX);
  const Tokenizer tokenizer(metadata);
  EXPECT_EQ(tokenizer.special().ending, (Tokens{text_end, turn_end, file, message_end}));
  EXPECT_EQ(tokenizer.special().end_of_turn, turn_end);
  EXPECT_EQ(tokenizer.special().fill_prefix, fill);
  EXPECT_FALSE(tokenizer.special().padding);
  EXPECT_TRUE(tokenizer.is_control(turn_end) && tokenizer.is_control(fill) && !tokenizer.is_control(html_tag));

  const Token call = add_token(metadata, "<|call|>", TokenType::control);
  add_token(metadata, "<|return|>", TokenType::control);
  const Tokenizer gpt_oss(metadata);
  EXPECT_TRUE(gpt_oss.ends_generation(call));
  EXPECT_FALSE(gpt_oss.ends_generation(message_end));
}

TEST(Tokenizer, PairsTextsWithoutATemplate) {
  const TokenPair bert = Tokenizer(marked_vocabulary("bert")).encode_pair("A", ".");
  EXPECT_EQ(bert.tokens, (Tokens{1, 5, 2, 8, 2}));
  EXPECT_EQ(bert.segments, (Tokens{0, 0, 0, 1, 1}));
  Metadata roberta = marked_vocabulary("t5");
  roberta.set(key::add_bos, true);
  EXPECT_EQ(Tokenizer(roberta).encode_pair("a", ".").tokens, (Tokens{1, 5, 2, 2, 8, 2}));
}

TEST(Tokenizer, MergesByIdWhereKimiHasNoMerges) {
  Metadata metadata = byte_vocabulary("kimi-k2");
  metadata.erase(key::merges);
  EXPECT_EQ(Tokenizer(metadata).encode("aaaaaaa"), (Tokens{257, 256, 'a'}));
}

TEST(Tokenizer, NamesWhatIsWrongWithAVocabulary) {
  struct Case {
    std::string model;
    std::string setting;
    MetadataValue value;
    std::string_view message;
  };
  const std::vector<Case> cases = {
      {"gpt2", key::model, std::string("plamo2"), "plamo2"},
      {"gpt2", key::family, std::string("novel"), "novel"},
      {"gpt2", key::tokens, Strings{}, "1 to 4194304 tokens"},
      {"gpt2", key::tokens, 3, "array of strings"},
      {"gpt2", key::types, Tokens{1}, "1 entries for 260 tokens"},
      {"gpt2", key::types, Tokens(260, 9), "0 to 6"},
      {"gpt2", key::types, Tokens(260, 6), "<0x0A>"},
      {"gpt2", key::merges, Strings{"aa"}, "two tokens"},
      {"gpt2", key::merges, Strings{"a b"}, "not in the vocabulary"},
      {"gpt2", key::add_bos, true, "names none"},
      {"gpt2", "tokenizer.ggml.eos_token_id", 260U, "names token 260"},
      {"gpt2", key::added_tokens, Tokens{-4, 0}, "names token -4"},
      {"gpt2", key::pair, Tokens{-1}, "pairs"},
      {"gpt2", key::pre_tokenizer, Strings{"isolate", "(", ""}, "not valid"},
      {"gpt2", key::pre_tokenizer, Strings{"isolate", "[a-z&&[b]]", ""}, "not supported"},
      {"gpt2", key::pre_tokenizer, Strings{"shuffle", "", ""}, "unknown step"},
      {"gpt2", key::normalizer, Strings{"replace", "a", std::string(20000, 'a')}, "times as long"},
      {"llama", key::scores, std::vector<float>{0}, "1 entries"},
      {"llama", key::scores, std::vector<float>(265, NAN), "not a number"},
      {"t5", key::character_map, std::vector<uint8_t>{8, 0, 0, 0, 1}, "character map"},
  };
  for (const Case& bad : cases) {
    Metadata metadata = bad.model == "gpt2" ? byte_vocabulary() : marked_vocabulary(bad.model);
    metadata.set(bad.setting, bad.value);
    EXPECT_TRUE(fails_with([&] { Tokenizer{metadata}; }, bad.message));
  }
  EXPECT_TRUE(fails_with([] { Tokenizer(byte_vocabulary()).bytes(260); }, "out of range"));
}

TEST(StopMatcher, HoldsBackOnlyWhatMayBecomeAStop) {
  StopMatcher matcher({"", "END", "\n\nUser:"});
  EXPECT_EQ(matcher.push("one E"), "one ");
  EXPECT_EQ(matcher.push("Nx\n\n"), "ENx");
  EXPECT_EQ(matcher.push("\nUser: more"), "\n");
  EXPECT_EQ(matcher.found(), "\n\nUser:");
  EXPECT_EQ(matcher.push("after") + matcher.finish(), "");
}

/// The text before the stop that ends first, and of those the longest.
std::string cut_plainly(std::string_view text, const Strings& stops) {
  for (size_t end = 1; end <= text.size(); ++end) {
    size_t longest = 0;
    for (const std::string& stop : stops) {
      if (text.substr(0, end).ends_with(stop)) longest = std::max(longest, stop.size());
    }
    if (longest > 0) return std::string(text.substr(0, end - longest));
  }
  return std::string(text);
}

TEST(StopMatcher, CutsAsAPlainSearchDoesHoweverTheTextArrives) {
  const Strings parts = {"a", "b", "é", "è"};
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    const Strings stops = {random_text(random, parts, 5), random_text(random, parts, 5)};
    StopMatcher matcher(stops);
    std::string text;
    std::string released;
    for (int chunk = 0; chunk < 8; ++chunk) {
      const std::string piece = random_text(random, parts, 4);
      text += piece;
      released += matcher.push(piece);
      ASSERT_TRUE(is_valid_utf8(released));
    }
    ASSERT_EQ(released + matcher.finish(), cut_plainly(text, stops));
  }
}

}  // namespace
}  // namespace puna::testing
