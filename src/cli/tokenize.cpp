#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"
#include "text/load_tokenizer.h"
#include "text/unicode.h"

namespace puna::cli {
namespace {

constexpr size_t largest_text = size_t{256} << 20;

struct TokenizeOptions {
  ModelReference model;
  std::optional<std::string> prompt;
  std::optional<std::string> file;
  bool from_input = false;
  std::optional<bool> escapes;
  bool no_bos = false;
  bool parse_special = true;
  bool only_ids = false;
  bool show_count = false;
};

void add_options(OptionTable& options, TokenizeOptions& chosen) {
  add_model_options(options, chosen.model);
  options.section("Text (piped input is read if none is given)");
  options.add_argument("-p --prompt PROMPT", "the text; also the argument after the model", store(chosen.prompt));
  options.add("-f --file FILE", "a file, or - for standard input", store(chosen.file));
  options.add("--stdin", "read standard input", store(chosen.from_input));
  options.one_of({"-p", "-f", "--stdin"});
  options.add("-e --escape !--no-escape", R"(read \n, \t and the like (on, but off in files))", store(chosen.escapes));
  options.add("--no-bos", "leave out the tokens that the model puts around a text", store(chosen.no_bos));
  options.add("--parse-special !--no-parse-special", "read the spelling of a control token as that token (on)",
              store(chosen.parse_special));
  options.section("Output");
  options.add("--ids", "print only the ids, as [1, 2, 3]", store(chosen.only_ids));
  options.add("--show-count", "also print the number of tokens", store(chosen.show_count));
  add_log_options(options);
}

std::string read_text(const TokenizeOptions& chosen) {
  if (chosen.prompt) return *chosen.prompt;
  const bool is_file = chosen.file && chosen.file != "-";
  std::string text = is_file ? read_text_file(*chosen.file, largest_text) : read_standard_input(largest_text);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail("{} is UTF-16; save it as UTF-8", is_file ? *chosen.file : "standard input");
  }
  return text;
}

void print_pieces(const Tokenizer& tokenizer, std::span<const Token> tokens) {
  const bool on_terminal = is_terminal(StandardStream::output);
  std::string lines;
  for (const Token token : tokens) {
    const std::string_view bytes = tokenizer.bytes(token);
    lines += fmt::format("{:6} -> '{}'\n", token, on_terminal ? without_controls(to_valid_utf8(bytes)) : bytes);
  }
  write_output(lines);
}

}  // namespace

void tokenize(OptionTable& options) {
  TokenizeOptions chosen;
  add_options(options, chosen);
  if (!options.parse()) return;
  if (!chosen.prompt && !chosen.file && !chosen.from_input && is_terminal(StandardStream::input)) {
    fail_usage("no text was given; use -p TEXT, -f FILE or --stdin");
  }
  const Tokenizer tokenizer = load_tokenizer(chosen.model.resolve());
  std::string text = read_text(chosen);
  if (chosen.escapes.value_or(chosen.prompt.has_value())) text = expand_escapes(text);

  const std::vector<Token> tokens =
      tokenizer.encode(text, {.add_special = !chosen.no_bos, .parse_special = chosen.parse_special});
  if (chosen.only_ids) {
    write_output(fmt::format("[{}]\n", fmt::join(tokens, ", ")));
  } else {
    print_pieces(tokenizer, tokens);
  }
  if (chosen.show_count) write_output(fmt::format("Total number of tokens: {}\n", tokens.size()));
}

}  // namespace puna::cli
