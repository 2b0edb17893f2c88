#pragma once

#include <memory>
#include <set>
#include <vector>

#include "cluster/exchanges.h"
#include "cluster/split.h"
#include "program/executor.h"

namespace puna::cluster {

/// A share of a split model with its weights loaded, and its way to the others.
class Member {
 public:
  Member(Plan plan, std::span<const size_t> group_blocks, Link& link, GpuLink* direct = nullptr)
      : link_(link), direct_(direct), exchanges_(link, direct), executor_(std::move(plan), group_blocks, &exchanges_) {}

  Link& link() const { return link_; }
  Executor& executor() { return executor_; }

  /// What the leader must know of a share.
  struct Outline {
    std::set<int> inputs;             // that its ops read
    std::vector<size_t> block_bytes;  // by stream group
  };
  /// By member. All call it at once.
  std::vector<Outline> gather_outlines();

  /// A member that fails in the middle of a step must not leave the others waiting.
  template <typename Action>
  void or_abandon(const Action& action) {
    try {
      action();
    } catch (const std::exception& error) {
      abandon(error);
    }
  }

 private:
  [[noreturn]] void abandon(const std::exception& error);

  Link& link_;
  GpuLink* direct_;
  Exchanges exchanges_;
  Executor executor_;
};

/// For the first member, while each other one is in `follow`. Its end is theirs too.
std::unique_ptr<Runner> lead(std::unique_ptr<Member> member, SplitMode mode);
void follow(Member& member);

}  // namespace puna::cluster
