// tokenize_texts MODEL [COPY.gguf] < texts.json
// For a JSON array of texts, prints each one's tokens, what they decode to, and its tokens when paired with the next.
// With COPY.gguf, a folder's tokenizer is first written to that file and read back from it.

#include <iostream>

#include <nlohmann/json.hpp>

#include "formats/gguf.h"
#include "text/import_tokenizer.h"
#include "text/load_tokenizer.h"
#include "text/text_stream.h"

namespace {

using namespace puna;

std::string streamed(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  TextStream stream(tokenizer, {.show_special = true});
  std::string text;
  for (const Token token : tokens) text += stream.push(token);
  return text + stream.finish();
}

void copy_to_gguf(const char* folder, const char* path) {
  Checkpoint checkpoint;
  checkpoint.metadata.set("general.architecture", std::string("llama"));
  import_tokenizer(folder, 0, checkpoint.metadata);
  write_gguf(checkpoint, path);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count == 3) copy_to_gguf(arguments[1], arguments[2]);
  const Tokenizer tokenizer = load_tokenizer(arguments[count - 1]);
  const auto texts = nlohmann::json::parse(std::cin).get<std::vector<std::string>>();
  auto results = nlohmann::json::array();
  for (size_t index = 0; index < texts.size(); ++index) {
    const std::vector<Token> plain = tokenizer.encode(texts[index]);
    const TokenPair pair = tokenizer.encode_pair(texts[index], texts[(index + 1) % texts.size()]);
    results.push_back({{"plain", plain},
                       {"special", tokenizer.encode(texts[index], {.add_special = true, .parse_special = true})},
                       {"decoded", streamed(tokenizer, plain)},
                       {"pair", pair.tokens},
                       {"segments", pair.segments}});
  }
  std::cout << results << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
