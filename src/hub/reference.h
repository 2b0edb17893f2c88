#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace puna::hub {

/// A model in a repository. At most one of `type` and `file` is set.
struct Reference {
  std::string repository;  // org/repo
  std::string type;
  std::string file;

  std::string describe() const;
};

/// Whether the text has the form `org/repo[:TYPE]`, with a name that the hub allows.
bool is_reference(std::string_view text);
/// `file` overrides the TYPE. A GGUF file or config.json may also stand for the TYPE. Fails with a UsageError.
Reference parse_reference(std::string_view text, std::string_view file = "");
/// What the hub's address of a repository, or of a file on its main branch, names. Nothing for any other address.
std::optional<Reference> reference_in_url(std::string_view url);

}  // namespace puna::hub
