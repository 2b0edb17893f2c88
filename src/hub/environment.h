#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/resolve.h"

/// The variables of huggingface_hub and of llama.cpp.
namespace puna::hub {

/// Holds one folder for each repository.
std::filesystem::path cache_folder();
/// Holds one folder for each file that came from another server.
std::filesystem::path url_cache_folder();
/// Where earlier versions of llama.cpp put all their downloads. Nothing for a user without a home.
std::optional<std::filesystem::path> flat_cache_folder();

/// The hub's address, without a final slash.
std::string endpoint();
/// The header that carries the user's token, if there is one. It is for the hub alone.
std::vector<std::string> authorization(const HubOptions& options);
bool is_offline(const HubOptions& options);

}  // namespace puna::hub
