#pragma once

#include <condition_variable>
#include <future>
#include <list>
#include <map>
#include <thread>

#include "runtime/memory_share.h"
#include "runtime/residency.h"
#include "server/portrait.h"

namespace puna::server {

struct PoolOptions {
  size_t most_models = SIZE_MAX;
  size_t most_waiting = 1024;  // requests whose models are not ready
  std::optional<SharedMemory> memory;
  std::shared_ptr<ThreadPool> threads;
};

enum class ModelStatus : uint8_t { unloaded, loading, loaded, sleeping };
std::string_view status_name(ModelStatus status);

/// A model at one moment.
struct ModelState {
  std::shared_ptr<ServedModel> model;
  ModelStatus status = ModelStatus::unloaded;
  std::string failure;                       // of its last load
  std::shared_ptr<const Portrait> portrait;  // null until it has been loaded once
  size_t waiting = 0;                        // for it to be loaded, or to have its turn
  // While it is loaded.
  EngineStatus engine;
  size_t bytes = 0;
  std::optional<Seconds> time_left;  // until it sleeps
};

/// Carries out what Residency decides, each load and unload on a thread of its own. Any thread may call it.
class ModelPool {
 public:
  using Model = std::shared_ptr<ServedModel>;
  using Request = Residency::Request;
  /// Keeps the model loaded while it lives. The pool outlives it.
  using Lease = std::shared_ptr<Service>;
  /// Gets one or the other, on any thread, and must not wait or throw.
  using Waiter = std::function<void(Lease, const std::exception_ptr&)>;
  /// Is told of each change of status, in order, and must not call the pool.
  using Observer = std::function<void(const ModelState&)>;

  ModelPool(PoolOptions options, Observer observer);
  ~ModelPool() { stop(); }
  ModelPool(const ModelPool&) = delete;
  ModelPool& operator=(const ModelPool&) = delete;

  const PoolOptions& options() const { return options_; }

  Request new_request() { return ++requests_; }
  /// A lease if the model is ready now. Otherwise the waiter is called, unless the request is cancelled. Fails with
  /// 429 when too many wait.
  Lease acquire(Request request, const Model& model, Waiter waiter);
  void cancel(Request request);
  /// In its turn, and with nobody to use it.
  void load(const Model& model);
  /// Once its requests are done.
  void unload(const Model& model);
  /// Overrides its time to sleep, until it is next unloaded.
  void keep_for(const Model& model, std::optional<Seconds> time);

  ModelState state(const Model& model);
  /// Ends all work but downloads, and saves the caches. No waiter is called afterwards.
  void stop();
  /// The destructor would wait for that.
  bool is_downloading();

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;
  using Number = Residency::Model;

  struct Entry {
    Model model;
    ModelPlan plan;
    std::unique_ptr<Service> service;
    std::shared_ptr<const Portrait> portrait;
    std::string failure;
    std::optional<Seconds> sleep_after;
    Clock::time_point last_use;
    bool is_loading = false;
    bool is_asleep = false;
    ModelStatus announced = ModelStatus::unloaded;
  };

  Number number_of(const Model& model);
  ModelState state_of(Number number) const;
  Lease lease(Number number);
  /// Gives up the lock. The lease of the request `own` is returned instead of passed to its waiter.
  Lease carry_out(const Residency::Actions& actions, Lock& lock, const std::exception_ptr& failure = nullptr,
                  Request own = 0);
  void start(void (ModelPool::*work)(Number, Entry&), Number number);
  void measure(Number number, Entry& entry);
  void bring_in(Number number, Entry& entry);
  void take_out(Number number, Entry& entry);
  void put_idle_models_to_sleep();

  PoolOptions options_;
  Observer observer_;
  std::atomic<Request> requests_ = 0;
  std::mutex mutex_;
  Residency residency_;
  std::map<Model, Number> numbers_;
  std::map<Number, Entry> entries_;
  std::map<Request, Waiter> waiters_;
  std::list<std::future<void>> work_;
  bool is_stopping_ = false;
  std::condition_variable changed_;
  std::thread timer_;
  std::list<std::future<void>> downloads_;  // last, so that they end before all that they use
};

}  // namespace puna::server
