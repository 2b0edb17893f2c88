#include "text/import_word_list.h"

#include <utf8proc.h>

#include <array>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"
#include "text/keys.h"
#include "text/word_model.h"

namespace puna {
namespace {

namespace key = tokenizer_key;

constexpr size_t largest_list = size_t{64} << 20;

/// In a string, unlike in bytes, a number stands for a character.
std::string read_string(std::string_view text) {
  std::string bytes;
  for (size_t mark = 0; (mark = text.find('\\')) < text.size() - 1 && !text.empty();) {
    bytes += text.substr(0, mark);
    const char letter = text[mark + 1];
    const std::string_view digits = text.substr(mark + 2, letter == 'x'   ? 2
                                                          : letter == 'u' ? 4
                                                          : letter == 'U' ? 8
                                                                          : 0);
    if (digits.empty()) {
      append_unescaped(text.substr(mark, 2), bytes);
    } else {
      int32_t code = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
      std::array<uint8_t, 4> encoded{};
      bytes.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(code, encoded.data()));
    }
    text.remove_prefix(mark + 2 + digits.size());
  }
  return bytes.append(text);
}

std::string read_token(std::string_view line, size_t number) {
  const size_t first = line.find_first_of("'\"");
  const size_t last = line.find_last_of("'\"");
  std::string bytes;
  if (first > 0 && first < last) {
    const std::string_view inside = line.substr(first + 1, last - first - 1);
    line[first - 1] == 'b' ? append_unescaped(inside, bytes) : void(bytes = read_string(inside));
  }
  if (bytes.empty() || !line.starts_with(fmt::format("{} ", number)) ||
      !line.ends_with(fmt::format(" {}", bytes.size())))
    fail("line {0} should be {0}, a quoted token and its size, but is {1}", number, quote(line));
  return bytes;
}

std::string escape(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const bool is_plain = byte >= ' ' && byte <= '~' && byte != '\\';
    spelling += is_plain ? std::string(1, byte) : fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  }
  return spelling;
}

}  // namespace

void import_word_list(const std::filesystem::path& path, const Metadata& settings, size_t vocabulary_size,
                      Metadata& into) {
  std::vector<std::string> spellings = {
      settings.get<std::string>(settings.contains("bos_token") ? "bos_token" : "bos_token.content", "<s>")};
  const std::string text = read_text_file(path, largest_list);
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::string bytes = read_token(trim(line), spellings.size());
    // The models end a turn with an empty line.
    if (bytes == "\n\n") into.set("tokenizer.ggml.eot_token_id", static_cast<uint32_t>(spellings.size()));
    spellings.push_back(escape(bytes));
  }
  std::vector types(spellings.size(), static_cast<int32_t>(TokenType::normal));
  types[0] = static_cast<int32_t>(TokenType::control);
  while (spellings.size() < vocabulary_size) spellings.push_back(fmt::format("[PAD{}]", spellings.size()));
  types.resize(spellings.size(), static_cast<int32_t>(TokenType::unused));
  into.set(key::model, std::string("rwkv"));
  into.set(key::tokens, std::move(spellings));
  into.set(key::types, std::move(types));
  for (const char* role : {"tokenizer.ggml.bos_token_id", "tokenizer.ggml.eos_token_id"}) into.set(role, uint32_t{0});
  // The name of a built-in one, as llama.cpp's files have it. A template in the folder replaces it.
  into.set("tokenizer.chat_template", std::string("rwkv-world"));
}

}  // namespace puna
