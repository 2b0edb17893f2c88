#include "runtime/residency.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace puna {

using Actions = Residency::Actions;
using Kind = Residency::Action::Kind;

Actions Residency::request(Request request, Model model, bool needs_download) {
  models_[model].needs_download = needs_download;
  queue_.push_back({request, model});
  return advance();
}

Actions Residency::cancel(Request request) {
  std::erase_if(queue_, [&](const Waiter& waiter) { return waiter.request == request; });
  return advance();
}

Actions Residency::release(Model model) {
  State& state = models_.at(model);
  if (--state.users == 0) state.last_use = ++uses_;
  return advance();
}

Actions Residency::dismiss(Model model) {
  State& state = models_[model];
  state.is_dismissed = state.stage != Stage::absent && state.stage != Stage::unloading;
  return advance();
}

Actions Residency::measured(Model model, size_t bytes) {
  State& state = models_.at(model);
  state.stage = Stage::measured;
  state.bytes = std::min(bytes, room_.bytes);
  return advance();
}

template <typename Test>
void Residency::admit(size_t count, const Test& is_open, Actions& actions) {
  std::vector<Waiter> left;
  for (size_t place = 0; place < queue_.size(); ++place) {
    const Waiter& waiter = queue_[place];
    if (place >= count || !is_open(waiter.model)) {
      left.push_back(waiter);
      continue;
    }
    State& state = models_.at(waiter.model);
    ++state.users;
    state.last_use = ++uses_;
    actions.push_back({Kind::admit, waiter.model, waiter.request});
  }
  queue_ = std::move(left);
}

Actions Residency::loaded(Model model) {
  State& state = models_.at(model);
  state.stage = Stage::ready;
  state.last_use = ++uses_;
  Actions actions;
  admit(queue_.size(), [&](Model other) { return other == model; }, actions);
  return advance(std::move(actions));
}

Actions Residency::failed(Model model) {
  Actions actions;
  for (const Waiter& waiter : queue_) {
    if (waiter.model == model) actions.push_back({Kind::refuse, model, waiter.request});
  }
  std::erase_if(queue_, [&](const Waiter& waiter) { return waiter.model == model; });
  models_.at(model) = {};
  return advance(std::move(actions));
}

Actions Residency::unloaded(Model model) {
  models_.at(model) = {};
  return advance();
}

size_t Residency::waiting(Model model) const {
  return static_cast<size_t>(std::ranges::count(queue_, model, &Waiter::model));
}

bool Residency::is_idle(Model model) const {
  const auto found = models_.find(model);
  return found != models_.end() && found->second.stage == Stage::ready && found->second.users == 0 &&
         waiting(model) == 0;
}

Residency::Room Residency::taken() const {
  Room sum{0, 0};
  for (const auto& [model, state] : models_) {
    if (state.stage >= Stage::loading) sum = {sum.models + 1, sum.bytes + state.bytes};
  }
  return sum;
}

bool Residency::fits(size_t bytes, const std::vector<Model>& leaving) const {
  Room sum = taken();
  for (const Model model : leaving) sum = {sum.models - 1, sum.bytes - models_.at(model).bytes};
  return sum.models < room_.models && bytes <= room_.bytes - sum.bytes;
}

size_t Residency::first_unserved() const {
  const auto found = std::ranges::find_if(queue_, [&](const Waiter& waiter) {
    const State& state = models_.at(waiter.model);
    return state.stage == Stage::measuring ? !state.needs_download : state.stage != Stage::ready;
  });
  return static_cast<size_t>(found - queue_.begin());
}

/// Loads the model, or unloads others for it, or gives those that must close first.
std::vector<Residency::Model> Residency::make_room(Model model, Actions& actions) {
  State& wanted = models_.at(model);
  std::vector<Model> leaving;
  std::vector<Model> candidates;
  for (const auto& [other, state] : models_) {
    if (state.stage == Stage::loading) return {};
    if (state.stage == Stage::unloading) leaving.push_back(other);
    if (state.stage == Stage::ready) candidates.push_back(other);
  }
  if (fits(wanted.bytes, {})) {
    wanted.stage = Stage::loading;
    actions.push_back({Kind::load, model});
    return {};
  }
  std::ranges::sort(candidates, {}, [&](Model other) {
    const State& state = models_.at(other);
    return std::tuple(state.users > 0, !state.is_dismissed, state.users == 0 && waiting(other) > 0, state.last_use);
  });
  const auto gone = static_cast<std::ptrdiff_t>(leaving.size());
  for (const Model other : candidates) {
    if (!fits(wanted.bytes, leaving)) leaving.push_back(other);
  }
  std::vector<Model> closed(leaving.begin() + gone, leaving.end());
  if (std::ranges::any_of(closed, [&](Model other) { return models_.at(other).users > 0; })) return closed;

  // A large model that was chosen late may have made it needless to unload a small one.
  std::ranges::reverse(closed);
  for (const Model other : closed) {
    std::erase(leaving, other);
    if (fits(wanted.bytes, leaving)) continue;
    leaving.push_back(other);
    models_.at(other).stage = Stage::unloading;
    actions.push_back({Kind::unload, other});
  }
  return {};
}

Actions Residency::advance(Actions actions) {
  for (auto& [model, state] : models_) {
    if (state.stage == Stage::ready && state.is_dismissed && state.users == 0) {
      state.stage = Stage::unloading;
      actions.push_back({Kind::unload, model});
    } else if (state.stage == Stage::measured && waiting(model) == 0) {
      state = {};
    } else if (state.stage == Stage::absent && waiting(model) > 0) {
      state.stage = Stage::measuring;
      actions.push_back({Kind::measure, model});
    }
  }
  std::vector<Model> closed;
  const auto is_open = [&](Model model) {
    const State& state = models_.at(model);
    return state.stage == Stage::ready && !state.is_dismissed && std::ranges::count(closed, model) == 0;
  };
  admit(first_unserved(), is_open, actions);
  if (const size_t first = first_unserved();
      first < queue_.size() && models_.at(queue_[first].model).stage == Stage::measured)
    closed = make_room(queue_[first].model, actions);
  admit(queue_.size(), is_open, actions);
  return actions;
}

}  // namespace puna
