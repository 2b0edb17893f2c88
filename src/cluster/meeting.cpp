#include "cluster/meeting.h"

#include <algorithm>
#include <new>

namespace puna::cluster {

std::vector<std::string> Meeting::gather_text(const std::string& own) const {
  std::vector<std::string> all(is_alone() ? 1 : link_->members(), own);
  for (size_t other = 0; other < all.size(); ++other) {
    if (other != member()) link_->post(other, Topic::values, std::as_bytes(std::span(own)));
  }
  Bytes message;
  for (size_t other = 0; other < all.size(); ++other) {
    if (other == member()) continue;
    link_->receive(other, Topic::values, message);
    all[other].assign(reinterpret_cast<const char*>(message.data()), message.size());
  }
  return all;
}

size_t Meeting::least(size_t own) const { return std::ranges::min(gather(own)); }

void Meeting::refuse(const std::string& reason) const {
  if (member() == 0) throw Error(reason);
  throw Refused(reason);
}

void Meeting::attempt(const std::function<void()>& action) const {
  if (is_alone()) return action();
  std::exception_ptr failure;
  std::string reason;
  try {
    action();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    reason = dynamic_cast<const std::bad_alloc*>(&error) == nullptr ? error.what() : "out of memory";
  }
  const std::vector<std::string> reasons = gather_text(reason);
  const auto first = std::ranges::find_if_not(reasons, &std::string::empty);
  if (first == reasons.end()) return;
  const bool is_common = std::ranges::count(reasons, *first) == std::ssize(reasons);
  if (is_common && member() == 0) std::rethrow_exception(failure);
  refuse(fmt::format("{}: {}", link_->name(static_cast<size_t>(first - reasons.begin())), *first));
}

void Meeting::require_same(const std::string& own,
                           const std::function<std::string(const std::string& other)>& complaint) const {
  const std::vector<std::string> all = gather_text(own);
  for (size_t other = 1; other < all.size(); ++other) {
    if (all[other] != all.front()) refuse(fmt::format("{} {}", link_->name(other), complaint(all[other])));
  }
}

}  // namespace puna::cluster
