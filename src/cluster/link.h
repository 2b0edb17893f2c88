#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace puna::cluster {

using Bytes = std::vector<std::byte>;

/// Messages of one topic, from one member to another, arrive in their order.
enum class Topic : uint8_t { orders, values };

/// One member's way to the others. One thread at a time uses it.
class Link {
 public:
  Link(size_t member, size_t members) : member_(member), members_(members) {}
  virtual ~Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  size_t member() const { return member_; }
  size_t members() const { return members_; }
  bool is_leader() const { return member_ == 0; }
  /// For messages, such as "rank 2".
  virtual std::string name(size_t member) const = 0;

  /// Returns at once. The message goes on while the sender computes.
  virtual void post(size_t to, Topic topic, std::span<const std::byte> message) = 0;
  /// Waits for the next one, and uses no processor when that takes long.
  virtual void receive(size_t from, Topic topic, Bytes& message) = 0;
  /// For all members at once: each gives each other one the bytes that it expects, which may be none. Both are by
  /// member, and its own are ignored.
  virtual void swap(std::span<const std::span<const std::byte>> outgoing,
                    std::span<const std::span<std::byte>> incoming) = 0;
  /// After a failure that leaves the members out of step. None of them waits any more: threads fail with this reason
  /// from now on, and a job of several processes ends. Returns the first reason that any member gave.
  virtual std::string abandon(const std::string& reason) = 0;

 private:
  size_t member_;
  size_t members_;
};

/// For threads of this process, one for each name.
std::vector<std::unique_ptr<Link>> link_threads(std::vector<std::string> names);

}  // namespace puna::cluster
