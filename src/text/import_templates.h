#pragma once

#include <filesystem>

namespace puna {

class Metadata;

/// Sets tokenizer.chat_template, and tokenizer.chat_template.NAME for each other template, from the folder's template
/// files or else from `config`, its tokenizer_config.json.
void import_chat_templates(const std::filesystem::path& folder, const Metadata& config, Metadata& into);

}  // namespace puna
