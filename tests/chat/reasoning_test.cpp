#include "chat/reasoning.h"

#include "support/support.h"

namespace puna {
namespace {

void expect_split(bool is_open, std::string_view text, std::string_view reasoning, std::string_view answer) {
  for (size_t size = 1; size <= text.size(); ++size) {
    ReasoningSplitter splitter(is_open);
    ReasoningSplitter::Parts all;
    for (size_t first = 0; first < text.size(); first += size) {
      const ReasoningSplitter::Parts parts = splitter.push(text.substr(first, size), first + size >= text.size());
      all.reasoning += parts.reasoning;
      all.preamble += parts.preamble;
      all.answer += parts.answer;
    }
    EXPECT_EQ(all.reasoning, reasoning) << text << " in pieces of " << size;
    EXPECT_EQ(all.answer, answer) << text << " in pieces of " << size;
    EXPECT_EQ(all.preamble + all.answer, text);
  }
}

TEST(ReasoningSplitter, GivesTheSamePartsHoweverTheTextIsCut) {
  expect_split(false, "\n<think>\nIs 1 < 2 </t>?\n</think>\n\nYes. </think> ", "Is 1 < 2 </t>?", "Yes. </think> ");
  expect_split(true, "Hm.</think>No.", "Hm.", "No.");
  expect_split(false, "<think>\n\n</think>\n\nAt once.", "", "At once.");
  expect_split(true, "Cut off </thi", "Cut off </thi", "");
  expect_split(false, " Say <think> here", "", " Say <think> here");
  expect_split(false, " <thi", "", " <thi");
}

}  // namespace
}  // namespace puna
