#include "options/option_table.h"

#include <cstdlib>

#include "support/support.h"

namespace puna {
namespace {

using testing::fails_with;
using Arguments = std::vector<std::string_view>;

struct Parsed {
  std::string model;
  std::string repository;
  std::vector<std::string> rest;
  int top_k = 40;
  bool shift = true;
  std::optional<bool> reasoning;
  std::vector<int64_t> sizes = {512};
  std::vector<std::string> types = {"f16"};
  std::string notices;
};

Parsed parse(const Arguments& arguments) {
  Parsed parsed;
  OptionTable options("puna test", "A test.", arguments);
  options.add_argument("-m --model MODEL $LLAMA_ARG_MODEL", "", store(parsed.model));
  options.add("-hf REPO", "", store(parsed.repository));
  options.one_of({"-m", "-hf"});
  options.add_argument("REST...", "", append(parsed.rest));
  options.add("--top-k N $LLAMA_ARG_TOP_K", "", store(parsed.top_k, -1, 100));
  options.add("--shift !--no-shift $LLAMA_ARG_SHIFT", "", store(parsed.shift));
  options.add("-rea [on|off|auto]", "", [&](std::string_view text) { parsed.reasoning = parse_boolean_or_auto(text); });
  options.add("-p LIST", "", store_list(parsed.sizes, 0));
  options.add("-ctk LIST", "", store_list(parsed.types));
  options.accept("there is no GPU", {"-ngl N", "-cmoe"});
  options.refuse("use another", {"--factor N =1", "--switch"});
  ::testing::internal::CaptureStderr();
  try {
    EXPECT_TRUE(options.parse());
  } catch (...) {
    ::testing::internal::GetCapturedStderr();
    throw;
  }
  parsed.notices = ::testing::internal::GetCapturedStderr();
  return parsed;
}

class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
};

TEST(OptionTable, ReadsEverySpelling) {
  EXPECT_EQ(parse({"--top-k", "-1"}).top_k, -1);
  EXPECT_EQ(parse({"--top-k=3"}).top_k, 3);
  EXPECT_EQ(parse({"--top-k", "3", "--top_k", "+4"}).top_k, 4);
  EXPECT_FALSE(parse({"--no_shift"}).shift);
  EXPECT_FALSE(parse({"--shift=off"}).shift);
  EXPECT_TRUE(parse({"--no-shift", "--shift"}).shift);
  EXPECT_EQ(parse({"-m", "--help"}).model, "--help");
}

TEST(OptionTable, TakesAnOptionalValueOnlyWhenItIsOne) {
  EXPECT_EQ(parse({"-rea", "OFF"}).reasoning, false);
  EXPECT_EQ(parse({"-rea", "auto"}).reasoning, std::nullopt);
  const Parsed parsed = parse({"-rea", "a.gguf"});
  EXPECT_EQ(parsed.reasoning, true);
  EXPECT_EQ(parsed.model, "a.gguf");
}

TEST(OptionTable, FillsArgumentsThatNoFlagGave) {
  EXPECT_EQ(parse({"a", "-m", "b"}).rest, std::vector<std::string>{"a"});
  EXPECT_EQ(parse({"a", "-hf", "b"}).model, "");
  EXPECT_EQ(parse({"a", "- a list", "-", "--", "-ngl"}).rest, (std::vector<std::string>{"- a list", "-", "-ngl"}));
}

TEST(OptionTable, ListsRepeatAndReplaceTheirDefault) {
  EXPECT_EQ(parse({}).sizes, std::vector<int64_t>{512});
  EXPECT_EQ(parse({"-p", "7,1-3", "-p", "0-256+128,2-9*2"}).sizes,
            (std::vector<int64_t>{7, 1, 2, 3, 0, 128, 256, 2, 4, 8}));
  EXPECT_EQ(parse({"-ctk", "a,b", "-ctk", "c"}).types, (std::vector<std::string>{"a", "b", "c"}));
}

TEST(OptionTable, PrefersTheCommandLineToTheEnvironment) {
  const Variable top_k("LLAMA_ARG_TOP_K", "many");
  const Variable model("LLAMA_ARG_MODEL", "a.gguf");
  const Variable no_shift("LLAMA_ARG_NO_SHIFT", "1");
  EXPECT_TRUE(fails_with([] { parse({}); }, "LLAMA_ARG_TOP_K: expected a whole number"));
  EXPECT_EQ(parse({"--top-k", "1"}).model, "a.gguf");
  EXPECT_EQ(parse({"--top-k", "1", "-hf", "b"}).model, "");
  EXPECT_FALSE(parse({"--top-k", "1"}).shift);
  EXPECT_TRUE(parse({"--top-k", "1", "--shift"}).shift);
}

TEST(OptionTable, GivesOneNoticeForEachReason) {
  EXPECT_EQ(parse({"-ngl", "9", "-cmoe", "-ngl", "1", "--factor", "1.0"}).notices,
            "ignoring -ngl, -cmoe: there is no GPU\n");
}

TEST(OptionTable, NamesTheMistake) {
  const std::vector<std::pair<Arguments, std::string_view>> cases = {
      {{"--top-k"}, "--top-k needs a value"},
      {{"--top-k", "101"}, "--top-k: expected a whole number from -1 to 100"},
      {{"--top-k", "1.5"}, "expected a whole number"},
      {{"--tpo-k", "1"}, "did you mean --top-k?"},
      {{"--ngl", "1"}, "did you mean -ngl?"},
      {{"--zebra"}, "see `puna test --help`"},
      {{"-m", "a", "-hf", "b"}, "-m and -hf cannot be used together"},
      {{"--factor", "2"}, "--factor: use another"},
      {{"--switch"}, "--switch: use another"},
      {{"-p", "1,,2"}, "expected a whole number"},
      {{"-p", "0-8*2"}, "must start above 0"},
      {{"-p", "1-2000000000"}, "more than 10000 values"},
  };
  for (const auto& entry : cases) EXPECT_TRUE(fails_with([&] { parse(entry.first); }, entry.second));
}

TEST(Values, ExpandOnlyKnownEscapes) { EXPECT_EQ(expand_escapes(R"(a\n\\n\x41\xZZ\d\)"), "a\n\\nA\\xZZ\\d\\"); }

}  // namespace
}  // namespace puna
