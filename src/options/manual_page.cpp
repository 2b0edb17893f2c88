#include "options/manual_page.h"

#include <fmt/format.h>

#include "base/version.h"

namespace puna {
namespace {

/// Otherwise roff sets dashes and quotes as in a book, and a flag cannot be copied from the page.
std::string escape(std::string_view text) {
  std::string escaped = text.starts_with('.') ? R"(\&)" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        escaped += R"(\e)";
        break;
      case '-':
        escaped += R"(\-)";
        break;
      case '\'':
        escaped += R"(\(aq)";
        break;
      case '"':
        escaped += R"(\(dq)";
        break;
      case ';':
        escaped += R"(;\:)";
        break;  // a list without spaces may break here
      case '`':
        escaped += R"(\(ga)";
        break;
      default:
        escaped += letter;
    }
  }
  return escaped;
}

std::string bold(std::string_view text) { return fmt::format(R"(\fB{}\fR)", escape(text)); }

std::string heading(std::string_view name, std::string_view summary, std::string_view usage) {
  return fmt::format(".TH {0} 1 \"\" \"puna {1}\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n{3}\n",
                     escape(name), version(), escape(summary), escape(usage));
}

std::string entry(const Option& option) {
  std::vector<std::string> flags;
  for (const std::string_view flag : option.spellings()) flags.push_back(bold(flag));
  std::string text = fmt::format(".TP\n{}", fmt::join(flags, ", "));
  if (!option.is_switch()) text += fmt::format(R"({}\fI{}\fR)", flags.empty() ? "" : " ", escape(option.value_name));
  return fmt::format("{}\n\\&{}\n", text, escape(option.notes()));
}

constexpr std::string_view description = R"(.SH DESCRIPTION
puna opens the files, takes the flags and speaks the APIs of llama.cpp and whisper.cpp.
A model is a GGUF file, a Hugging Face folder, or org/repo[:TYPE] to download.
Results go to standard output, and all else to standard error.
)";

constexpr std::string_view ending = R"(.SH ENVIRONMENT
The page of each verb names the variables that stand for its options. A flag wins over its variable.
.TP
.BR LLAMA_CACHE ", " HF_HUB_CACHE ", " HF_HOME
Where downloads go; otherwise \(ti/.cache/huggingface.
.TP
.BR MODEL_ENDPOINT ", " HF_ENDPOINT
The address of the hub.
.TP
.B SSL_CERT_FILE
The authorities that downloads trust, in place of the system's.
.SH EXIT STATUS
0 when done, 1 on a failure and 2 on wrong usage.
.SH EXAMPLES
.nf
puna run HuggingFaceTB/SmolLM2\-135M\-Instruct
puna serve model.gguf \-\-port 8080
puna transcribe talk.mp3 \-osrt
.fi
)";

}  // namespace

std::string program_page(std::span<const OptionTable> verbs, std::span<const VerbLink> links) {
  std::string text = heading("puna", "run language, embedding, vision and speech models", "puna VERB [options]");
  text += fmt::format("{}.SH VERBS\n", description);
  for (const OptionTable& verb : verbs)
    text += fmt::format(".TP\n.BR puna\\-{} (1)\n{}\n", verb.verb(), escape(verb.summary()));
  text += ".SH OTHER NAMES\nCalled through one of the links in lib/puna/bin, puna acts as one verb.\n";
  for (const VerbLink& link : links) text += fmt::format(".TP\n{}\npuna {}\n", bold(link.name), link.verb);
  return text + std::string(ending);
}

std::string verb_page(const OptionTable& verb) {
  std::string text = heading(fmt::format("puna-{}", verb.verb()), verb.summary(), verb.usage()) + ".SH OPTIONS\n";
  std::string last_title;
  for (const auto treatment : {Option::Treatment::honoured, Option::Treatment::accepted, Option::Treatment::refused}) {
    for (const Option& option : verb.options()) {
      if (option.treatment != treatment) continue;
      if (option.title() != last_title && option.title() != "Options")
        text += fmt::format(".SS \"{}\"\n", escape(option.title()));
      last_title = option.title();
      text += entry(option);
    }
  }
  return text + ".SH SEE ALSO\n.BR puna (1)\n";
}

}  // namespace puna
