#pragma once

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "base/folders.h"
#include "formats/safetensors.h"
#include "models/import.h"
#include "support/support.h"

namespace puna::testing {

/// One of the tiny random models that make_fixtures.py writes.
inline std::filesystem::path fixture_folder(std::string_view name) { return test_file("models/fixtures") / name; }

inline std::vector<std::string> fixture_names() {
  std::vector<std::string> names;
  for (const auto& path : list_folder(fixture_folder(""))) {
    if (std::filesystem::is_directory(path)) names.push_back(path.filename().string());
  }
  return names;
}

/// Under GGUF's names, and without the tokenizer.
inline Checkpoint open_fixture(std::string_view name) {
  return import_model(open_safetensors_folder(fixture_folder(name)));
}

inline std::string name_of_model(const ::testing::TestParamInfo<std::string>& each) {
  std::string name = each.param;
  std::ranges::replace_if(name, [](char letter) { return letter == '-' || letter == ':'; }, '_');
  return name;
}

}  // namespace puna::testing
