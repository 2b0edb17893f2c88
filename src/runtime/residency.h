#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace puna {

/// Decides which models are in memory, and when a request may use its model. It has no threads, clock or files: each
/// event gives the actions that follow from it, whose ends come back as further events.
///
/// Models are loaded one at a time, in the order of their first waiting requests, and each serves all that wait for it.
/// To make room, idle models go first, the least recently used before the others. When those are too few, the busy
/// model that was last asked longest ago is closed: it finishes its requests, and new ones wait for its next turn.
/// Without that, steady traffic to one model would keep another out for ever.
class Residency {
 public:
  using Model = size_t;
  using Request = uint64_t;

  struct Room {
    size_t models = SIZE_MAX;
    size_t bytes = SIZE_MAX;
  };

  struct Action {
    enum class Kind : uint8_t {
      measure,  // ends with `measured` or `failed`
      load,     // ends with `loaded` or `failed`
      unload,   // ends with `unloaded`
      admit,    // ends with `release`
      refuse
    };
    Kind kind;
    Model model;
    Request request = 0;

    bool operator==(const Action&) const = default;
  };
  using Actions = std::vector<Action>;

  explicit Residency(Room room) : room_(room) {}

  /// Later requests do not wait while a model that `needs_download` is measured, since that may take hours.
  Actions request(Request request, Model model, bool needs_download = false);
  /// Does nothing unless the request still waits.
  Actions cancel(Request request);
  Actions release(Model model);
  /// Unloads a model once the requests that it has, or is being loaded for, are done.
  Actions dismiss(Model model);

  /// A model that is larger than the room takes all of it.
  Actions measured(Model model, size_t bytes);
  Actions loaded(Model model);
  Actions failed(Model model);
  Actions unloaded(Model model);

  size_t waiting() const { return queue_.size(); }
  size_t waiting(Model model) const;
  bool is_idle(Model model) const;
  /// By the models that are loading, ready or unloading.
  Room taken() const;

 private:
  enum class Stage : uint8_t { absent, measuring, measured, loading, ready, unloading };

  struct State {
    Stage stage = Stage::absent;
    size_t bytes = 0;
    size_t users = 0;
    uint64_t last_use = 0;  // its last admission while it is busy, and then its last release
    bool needs_download = false;
    bool is_dismissed = false;
  };

  struct Waiter {
    Request request;
    Model model;
  };

  Actions advance(Actions actions = {});
  /// Admits those of the first `count` waiting requests whose models pass the test.
  template <typename Test>
  void admit(size_t count, const Test& is_open, Actions& actions);
  /// The place in the queue of the first request that waits for a load.
  size_t first_unserved() const;
  std::vector<Model> make_room(Model model, Actions& actions);
  bool fits(size_t bytes, const std::vector<Model>& leaving) const;

  Room room_;
  std::map<Model, State> models_;
  std::vector<Waiter> queue_;
  uint64_t uses_ = 0;
};

}  // namespace puna
