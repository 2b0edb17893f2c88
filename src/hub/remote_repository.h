#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hub/http.h"
#include "hub/listing.h"
#include "hub/resolve.h"

namespace puna::hub {

/// A repository on the hub.
class RemoteRepository {
 public:
  RemoteRepository(std::string name, const HubOptions& options);

  /// Of the main branch.
  Listing fetch_listing() const;
  /// The caller holds a lock on the destination.
  void download(const Listing& listing, const std::string& file, const std::filesystem::path& destination) const;

 private:
  std::string fetch_text(const std::string& url, HttpResponse& response) const;
  [[noreturn]] void fail_with_advice(const HttpError& error) const;

  std::string name_;
  std::string endpoint_;
  std::vector<std::string> headers_;
};

}  // namespace puna::hub
