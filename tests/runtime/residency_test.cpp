#include "runtime/residency.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <set>

namespace puna {
namespace {

using Action = Residency::Action;
using Actions = Residency::Actions;
using Kind = Action::Kind;
using Model = Residency::Model;
using Request = Residency::Request;

/// Loads a model that has room, and leaves it with one user.
void occupy(Residency& policy, Model model, size_t bytes = 1) {
  ASSERT_EQ(policy.request(100 + model, model), (Actions{{Kind::measure, model}}));
  ASSERT_EQ(policy.measured(model, bytes), (Actions{{Kind::load, model}}));
  ASSERT_EQ(policy.loaded(model), (Actions{{Kind::admit, model, 100 + model}}));
}

TEST(Residency, TwoModelsThatNeedTheSameRoomFollowTheBusyOneInOrder) {
  Residency policy({.models = 1});
  occupy(policy, 0);
  policy.request(1, 1);
  policy.request(2, 2);
  EXPECT_EQ(policy.measured(2, 1), Actions());
  EXPECT_EQ(policy.measured(1, 1), Actions());
  EXPECT_EQ(policy.request(3, 0), Actions());
  EXPECT_EQ(policy.request(4, 1), Actions());
  EXPECT_EQ(policy.release(0), (Actions{{Kind::unload, 0}}));
  EXPECT_EQ(policy.unloaded(0), (Actions{{Kind::measure, 0}, {Kind::load, 1}}));
  EXPECT_EQ(policy.measured(0, 1), Actions());
  EXPECT_EQ(policy.loaded(1), (Actions{{Kind::admit, 1, 1}, {Kind::admit, 1, 4}}));
  EXPECT_EQ(policy.release(1), Actions());
  EXPECT_EQ(policy.release(1), (Actions{{Kind::unload, 1}}));
  EXPECT_EQ(policy.unloaded(1), (Actions{{Kind::load, 2}}));
}

TEST(Residency, TheLeastRecentlyUsedIdleModelGoes) {
  Residency policy({.models = 3});
  for (const Model model : {0, 1, 2}) occupy(policy, model);
  policy.release(2);
  policy.release(1);
  policy.request(1, 3);
  EXPECT_EQ(policy.measured(3, 1), (Actions{{Kind::unload, 2}}));
}

TEST(Residency, ASmallModelStaysWhenALargeOneMustGoAnyway) {
  Residency policy({.bytes = 10});
  occupy(policy, 0, 1);
  occupy(policy, 1, 8);
  policy.release(0);
  policy.release(1);
  policy.request(1, 2);
  EXPECT_EQ(policy.measured(2, 7), (Actions{{Kind::unload, 1}}));
}

TEST(Residency, OnlyTheModelThatMustGoIsClosedAndItOpensWhenTheWaiterLeaves) {
  Residency policy({.models = 2});
  occupy(policy, 0);
  occupy(policy, 1);
  policy.request(1, 2);
  policy.measured(2, 1);
  EXPECT_EQ(policy.request(2, 0), Actions());
  EXPECT_EQ(policy.request(3, 1), (Actions{{Kind::admit, 1, 3}}));
  EXPECT_EQ(policy.cancel(1), (Actions{{Kind::admit, 0, 2}}));
}

TEST(Residency, ADownloadHoldsUpNobody) {
  Residency policy({.models = 1});
  policy.request(1, 0, true);
  occupy(policy, 1);
}

/// Carries out the actions in any order, and checks each against what it has seen.
class World {
 public:
  World(Residency::Room room, std::vector<size_t> sizes, std::set<Model> broken)
      : room_(room), sizes_(std::move(sizes)), broken_(std::move(broken)), policy_(room), users_(sizes_.size()) {}

  Request ask(Model model) {
    waiting_[++last_] = model;
    take(policy_.request(last_, model));
    return last_;
  }

  void cancel(Request request) {
    waiting_.erase(request);
    take(policy_.cancel(request));
  }

  void dismiss(Model model) {
    dismissed_.insert(model);
    take(policy_.dismiss(model));
  }

  /// Ends one of the things that are under way, of which 0 is the oldest.
  void finish(size_t index) {
    const auto place = under_way_.begin() + static_cast<std::ptrdiff_t>(index % under_way_.size());
    const auto [kind, model, request] = *place;
    under_way_.erase(place);
    if (kind == Kind::measure) return take(policy_.measured(model, sizes_[model]));
    if (kind == Kind::admit) {
      --users_[model];
      return take(policy_.release(model));
    }
    if (kind == Kind::unload || broken_.contains(model)) {
      resident_.erase(model);
      return take(kind == Kind::unload ? policy_.unloaded(model) : policy_.failed(model));
    }
    ready_.insert(model);
    take(policy_.loaded(model));
    RC_ASSERT(policy_.waiting(model) == 0U);
  }

  bool is_at_rest() const { return under_way_.empty(); }
  bool waits(Request request) const { return waiting_.contains(request); }
  Request last() const { return last_; }

 private:
  void take(const Actions& actions) {
    for (const Action& action : actions) check(action);
    RC_ASSERT(policy_.waiting() == waiting_.size());
    const bool is_deadlocked = under_way_.empty() && !waiting_.empty();
    RC_ASSERT(!is_deadlocked);
  }

  void check(const Action& action) {
    const Model model = action.model;
    if (action.kind != Kind::refuse) under_way_.push_back(action);
    if (action.kind == Kind::load) check_load(model);
    if (action.kind == Kind::unload) check_unload(model);
    if (action.kind != Kind::admit && action.kind != Kind::refuse) return;
    RC_ASSERT(first_waiting(model) == action.request);
    waiting_.erase(action.request);
    RC_ASSERT((action.kind == Kind::admit ? ready_ : broken_).contains(model));
    users_[model] += action.kind == Kind::admit ? 1 : 0;
  }

  void check_load(Model model) {
    RC_ASSERT(first_without_model() == first_waiting(model));
    RC_ASSERT(resident_.insert(model).second);
    size_t bytes = 0;
    for (const Model each : resident_) bytes += std::min(sizes_[each], room_.bytes);
    RC_ASSERT(resident_.size() <= room_.models && bytes <= room_.bytes);
  }

  void check_unload(Model model) {
    RC_ASSERT(users_[model] == 0U);
    // Unless it was told to go, that is for a request that came before any of its own.
    if (dismissed_.erase(model) == 0) RC_ASSERT(first_without_model() < first_waiting(model));
    RC_ASSERT(ready_.erase(model) == 1U);
  }

  Request first_waiting(Model model) const {
    const auto found = std::ranges::find_if(waiting_, [&](const auto& entry) { return entry.second == model; });
    return found == waiting_.end() ? UINT64_MAX : found->first;
  }

  Request first_without_model() const {
    const auto found =
        std::ranges::find_if(waiting_, [&](const auto& entry) { return !ready_.contains(entry.second); });
    return found == waiting_.end() ? UINT64_MAX : found->first;
  }

  Residency::Room room_;
  std::vector<size_t> sizes_;
  std::set<Model> broken_;
  Residency policy_;
  std::vector<size_t> users_;
  std::set<Model> resident_;
  std::set<Model> ready_;
  std::set<Model> dismissed_;
  std::map<Request, Model> waiting_;
  std::deque<Action> under_way_;
  Request last_ = 0;
};

constexpr size_t models = 6;

World stirred_world(std::mt19937& random) {
  std::vector<size_t> sizes(models);
  for (size_t& size : sizes) size = 1 + random() % 12;
  World world({.models = 1 + random() % 4, .bytes = 6 + random() % 20}, sizes, {random() % (2 * models)});
  for (size_t steps = random() % 400; steps > 0; --steps) {
    const size_t choice = random() % 16;
    if (choice == 0) {
      world.cancel(world.last() - random() % 4);
    } else if (choice == 1) {
      world.dismiss(random() % models);
    } else if (choice < 7 || world.is_at_rest()) {
      world.ask(random() % models);
    } else {
      world.finish(random());
    }
  }
  return world;
}

RC_GTEST_PROP(Residency, EveryRequestEndsInAnyOrderOfEvents, (uint32_t seed)) {
  std::mt19937 random(seed);
  for (int round = 0; round < 10; ++round) {
    World world = stirred_world(random);
    for (int steps = 0; !world.is_at_rest(); ++steps) {
      RC_ASSERT(steps < 10000);
      world.finish(random());
    }
  }
}

RC_GTEST_PROP(Residency, EndlessTrafficToOtherModelsStarvesNobody, (uint32_t seed)) {
  std::mt19937 random(seed);
  for (int round = 0; round < 10; ++round) {
    World world = stirred_world(random);
    const Model model = random() % models;
    const size_t rivals = 1 + random() % (models - 1);
    const Request request = world.ask(model);
    // Requests arrive as fast as anything ends, so a model that is not closed is seldom idle.
    for (int steps = 0; world.waits(request); ++steps) {
      RC_ASSERT(steps < 50000);
      world.ask((model + 1 + random() % rivals) % models);
      world.finish(0);
    }
  }
}

}  // namespace
}  // namespace puna
