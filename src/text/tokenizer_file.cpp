#include "text/tokenizer_file.h"

#include <algorithm>
#include <new>

#include <simdjson.h>

#include "base/error.h"
#include "base/files.h"
#include "formats/json_settings.h"
#include "text/vocabulary.h"

namespace puna {
namespace {

using simdjson::dom::array;
using simdjson::dom::element;
using simdjson::dom::object;

constexpr size_t largest_file = size_t{256} << 20;
constexpr size_t deepest_nesting = 32;

template <typename T>
T as(simdjson::simdjson_result<element> value, std::string_view expected) {
  T result{};
  if (const simdjson::error_code error = value.get(result)) {
    fail("expected {}: {}", expected, simdjson::error_message(error));
  }
  return result;
}

template <typename T>
T as(element value, std::string_view expected) {
  return as<T>(simdjson::simdjson_result<element>(element(value)), expected);
}

void read_ids(element vocabulary, TokenizerFile& file) {
  for (const auto [spelling, value] : as<object>(vocabulary, "an object at model.vocab")) {
    const auto id = as<uint64_t>(value, "token ids in model.vocab");
    if (id >= most_tokens) fail("the token {} has the id {}; the limit is {}", quote(spelling), id, most_tokens - 1);
    if (id >= file.tokens.size()) file.tokens.resize(id + 1);
    if (!file.tokens[id].empty()) fail("both {} and {} have the id {}", quote(file.tokens[id]), quote(spelling), id);
    file.tokens[id] = spelling;
  }
}

void read_scored_tokens(array vocabulary, TokenizerFile& file) {
  constexpr std::string_view expected = "[token, score] pairs in model.vocab";
  for (const element entry : vocabulary) {
    file.tokens.emplace_back(as<std::string_view>(entry.at(0), expected));
    file.scores.push_back(static_cast<float>(std::clamp(as<double>(entry.at(1), expected), -1e30, 1e30)));
  }
}

void read_merges(element merges, TokenizerFile& file) {
  constexpr std::string_view expected = "strings, or pairs of them, in model.merges";
  for (const element merge : as<array>(merges, expected)) {
    if (!merge.is_array()) {
      file.merges.emplace_back(as<std::string_view>(merge, expected));
      continue;
    }
    const auto left = as<std::string_view>(merge.at(0), expected);
    const auto right = as<std::string_view>(merge.at(1), expected);
    if (left.find(' ', 1) != std::string_view::npos)
      fail("the merge of {}, with a space, is not supported", quote(left));
    file.merges.emplace_back(left).append(" ").append(right);
  }
}

/// Old files do not name the model's type.
std::string infer_model_type(const TokenizerFile& file) {
  if (!file.scores.empty()) return "Unigram";
  return file.settings.contains("model.max_input_chars_per_word") ? "WordPiece" : "BPE";
}

}  // namespace

TokenizerFile read_tokenizer_file(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, largest_file);
  simdjson::dom::parser parser;
  if (parser.allocate(text.size(), deepest_nesting) != simdjson::SUCCESS) throw std::bad_alloc();
  const auto root = as<object>(parser.parse(text), "a JSON object");

  TokenizerFile file;
  std::string rest = "{";
  for (const auto [name, value] : as<object>(root["model"], "an object at model")) {
    if (name == "merges") {
      read_merges(value, file);
    } else if (name == "vocab" && value.is_array()) {
      read_scored_tokens(array(value), file);
    } else if (name == "vocab") {
      read_ids(value, file);
    } else {
      rest += fmt::format(R"("model.{}":{},)", name, simdjson::minify(value));
    }
  }
  for (const std::string_view name : {"added_tokens", "normalizer", "pre_tokenizer", "post_processor"}) {
    if (element value; root[name].get(value) == simdjson::SUCCESS) {
      rest += fmt::format(R"("{}":{},)", name, simdjson::minify(value));
    }
  }
  if (file.tokens.empty()) fail("model.vocab is missing or empty");
  file.settings = parse_json_settings(rest + R"("":null})", "its settings");
  file.model_type = file.settings.get("model.type", infer_model_type(file));
  return file;
}

}  // namespace puna
