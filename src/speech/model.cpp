#include "speech/model.h"

#include "base/error.h"
#include "base/strings.h"
#include "models/spoken_languages.h"

namespace puna::speech {
namespace {

Token find_control(const Tokenizer& tokenizer, std::string_view spelling) {
  const std::vector<Token> tokens = tokenizer.encode(spelling, {.parse_special = true});
  if (tokens.size() != 1) fail("the tokenizer lacks Whisper's token {}", spelling);
  return tokens[0];
}

/// The set that Whisper's makers suppress, which only some files list.
std::vector<Token> find_symbols(const Tokenizer& tokenizer) {
  constexpr std::string_view whole =
      R"symbols(" # ( ) * + / : ; < = > @ [ \ ] ^ _ ` { | } ~ 「 」 『 』 << >> <<< >>> -- --- -( -[ (' (" (( )) ((( ))) )symbols"
      "[[ ]] {{ }} ♪♪ ♪♪♪";
  std::vector<Token> symbols;
  const auto add = [&](const std::string& text, bool takes_start) {
    const std::vector<Token> tokens = tokenizer.encode(text);
    if (tokens.empty() || tokenizer.bytes(tokens[0]) == " ") return;
    if (tokens.size() == 1 || takes_start) symbols.push_back(tokens[0]);
  };
  for (const std::string before : {"", " "}) {
    for (const std::string_view symbol : split(whole, ' ')) add(before + std::string(symbol), false);
    for (const char* note : {"♩", "♪", "♫", "♬", "♭", "♮", "♯"}) add(before + note, true);
  }
  for (const char* opening : {" -", " '"}) add(opening, false);
  return symbols;
}

}  // namespace

Model::Model(const Tokenizer& vocabulary, const SpeechShape& sizes)
    : tokenizer(vocabulary),
      shape(sizes),
      end(find_control(vocabulary, "<|endoftext|>")),
      start(find_control(vocabulary, "<|startoftranscript|>")),
      no_timestamps(find_control(vocabulary, "<|notimestamps|>")),
      symbols(find_symbols(vocabulary)),
      space(vocabulary.encode(" ")) {
  if (start != end + 1 || translate <= language(0) || languages() > spoken_languages.size() ||
      static_cast<size_t>(first_time) + shape.source_rows >= tokenizer.size()) {
    fail("the tokenizer should have Whisper's control tokens and timestamps, in their usual order");
  }
}

}  // namespace puna::speech
