#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "cluster/link.h"

namespace puna::cluster {

/// What a follower gets for a failure that the leader knows of and reports.
class Refused : public Error {
 public:
  using Error::Error;
};

/// How members settle things before they run. All of them make the same calls in the same order.
class Meeting {
 public:
  /// Without a link, the member is alone.
  explicit Meeting(Link* link) : link_(link) {}

  size_t member() const { return link_ == nullptr ? 0 : link_->member(); }
  bool is_alone() const { return link_ == nullptr; }

  /// Everyone's, by member.
  std::vector<std::string> gather_text(const std::string& own) const;

  template <typename Plain>
    requires std::is_trivially_copyable_v<Plain>
  std::vector<Plain> gather(const Plain& own) const {
    std::vector<Plain> all;
    for (const std::string& bytes : gather_text({reinterpret_cast<const char*>(&own), sizeof(own)}))
      std::memcpy(&all.emplace_back(), bytes.data(), sizeof(own));
    return all;
  }

  size_t least(size_t own) const;
  /// Each does its own. If that fails for any, it fails for all, with the first one's reason.
  void attempt(const std::function<void()>& action) const;
  /// Fails unless all have the same. The complaint follows the name of one that differs from the leader.
  void require_same(const std::string& own,
                    const std::function<std::string(const std::string& other)>& complaint) const;

 private:
  [[noreturn]] void refuse(const std::string& reason) const;

  Link* link_;
};

}  // namespace puna::cluster
