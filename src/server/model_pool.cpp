#include "server/model_pool.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/log.h"
#include "base/machine.h"
#include "models/open_checkpoint.h"
#include "server/saved_cache.h"

namespace puna::server {
namespace {

using Kind = Residency::Action::Kind;

void describe(const LoadedModel& model) {
  const DecoderLimits& limits = model.decoder().limits();
  const MemoryBudget& budget = model.budget();
  log::info("a request holds up to {} tokens (-c), {} run at once (-np), and the pool has {} tokens (--kv-pool)",
            limits.context, model.concurrency(), limits.pool_tokens);
  log::info("memory: {} of weights, {} for a step and up to {} for the pool, of {} free", format_bytes(budget.weights),
            format_bytes(budget.step), format_bytes(budget.pool), format_bytes(budget.free));
}

/// A cache that cannot be saved must not take the other models with it.
void retire(Service& service) {
  try {
    save_cache(service, service.stop());
  } catch (const std::exception& error) {
    log::warning("the cache of {} was not saved: {}", quote(service.name()), error.what());
  }
}

bool is_done(const std::future<void>& work) { return work.wait_for(Seconds::zero()) == std::future_status::ready; }

}  // namespace

std::string_view status_name(ModelStatus status) {
  return std::array{"unloaded", "loading", "loaded", "sleeping"}[static_cast<size_t>(status)];
}

ModelPool::ModelPool(PoolOptions options, Observer observer)
    : options_(std::move(options)),
      observer_(std::move(observer)),
      residency_({options_.most_models, options_.memory ? options_.memory->bytes() : SIZE_MAX}),
      timer_([this] { put_idle_models_to_sleep(); }) {}

ModelPool::Number ModelPool::number_of(const Model& model) {
  const auto [found, is_new] = numbers_.try_emplace(model, numbers_.size());
  if (is_new) entries_[found->second] = {.model = model, .sleep_after = model->source().sleep_after};
  return found->second;
}

ModelPool::Lease ModelPool::acquire(Request request, const Model& model, Waiter waiter) {
  Lock lock(mutex_);
  if (is_stopping_) throw ApiError(503, "the server is stopping");
  const Number number = number_of(model);
  const bool must_wait = !entries_.at(number).service || residency_.waiting(number) > 0;
  if (must_wait && residency_.waiting() >= std::max<size_t>(options_.most_waiting, 1)) {
    throw ApiError(429, fmt::format("the queue is full, with {} requests that wait for their models; try again later",
                                    residency_.waiting()));
  }
  waiters_[request] = std::move(waiter);
  entries_.at(number).failure.clear();
  return carry_out(residency_.request(request, number, model->source().may_download), lock, nullptr, request);
}

void ModelPool::cancel(Request request) {
  Lock lock(mutex_);
  if (waiters_.erase(request) > 0) carry_out(residency_.cancel(request), lock);
}

void ModelPool::load(const Model& model) {
  acquire(new_request(), model, [](const Lease& /*lease*/, const std::exception_ptr& /*failure*/) {});
}

void ModelPool::unload(const Model& model) {
  Lock lock(mutex_);
  if (!numbers_.contains(model)) return;
  const Number number = numbers_.at(model);
  entries_.at(number).is_asleep = false;
  carry_out(residency_.dismiss(number), lock);
}

void ModelPool::keep_for(const Model& model, std::optional<Seconds> time) {
  const Lock lock(mutex_);
  Entry& entry = entries_.at(number_of(model));
  entry.sleep_after = time;
  entry.last_use = Clock::now();
}

ModelState ModelPool::state(const Model& model) {
  const Lock lock(mutex_);
  return numbers_.contains(model) ? state_of(numbers_.at(model)) : ModelState{model};
}

ModelState ModelPool::state_of(Number number) const {
  const Entry& entry = entries_.at(number);
  ModelState state{.model = entry.model,
                   .failure = entry.failure,
                   .portrait = entry.portrait,
                   .waiting = residency_.waiting(number)};
  if (!entry.service) {
    state.status = entry.is_loading || state.waiting > 0 ? ModelStatus::loading
                   : entry.is_asleep                     ? ModelStatus::sleeping
                                                         : ModelStatus::unloaded;
    return state;
  }
  const MemoryBudget& budget = entry.service->model().budget();
  state.status = ModelStatus::loaded;
  state.engine = entry.service->engine().status();
  state.bytes = budget.weights + budget.step + state.engine.scheduler.pool_bytes;
  state.time_left = entry.sleep_after;
  if (state.time_left && residency_.is_idle(number)) *state.time_left -= Clock::now() - entry.last_use;
  return state;
}

ModelPool::Lease ModelPool::lease(Number number) {
  return {entries_.at(number).service.get(), [this, number](Service* /*service*/) {
            Lock lock(mutex_);
            entries_.at(number).last_use = Clock::now();
            carry_out(residency_.release(number), lock);
          }};
}

ModelPool::Lease ModelPool::carry_out(const Residency::Actions& actions, Lock& lock, const std::exception_ptr& failure,
                                      Request own) {
  if (is_stopping_) return nullptr;
  Lease own_lease;
  std::vector<std::pair<Waiter, Lease>> answers;
  for (const auto& [kind, number, request] : actions) {
    entries_.at(number).is_loading |= kind == Kind::load;
    if (kind == Kind::measure) start(&ModelPool::measure, number);
    if (kind == Kind::load) start(&ModelPool::bring_in, number);
    if (kind == Kind::unload) start(&ModelPool::take_out, number);
    if (kind != Kind::admit && kind != Kind::refuse) continue;
    Waiter waiter = std::move(waiters_.extract(request).mapped());
    if (request == own) {
      own_lease = lease(number);
    } else {
      answers.emplace_back(std::move(waiter), kind == Kind::admit ? lease(number) : nullptr);
    }
  }
  bool has_timers = false;
  for (auto& [number, entry] : entries_) {
    const ModelState state = state_of(number);
    has_timers |= state.time_left.has_value();
    if (std::exchange(entry.announced, state.status) != state.status) observer_(state);
  }
  if (has_timers) changed_.notify_one();
  lock.unlock();
  for (auto& [waiter, given] : answers) {
    const bool is_admitted = given != nullptr;
    waiter(std::move(given), is_admitted ? nullptr : failure);
  }
  return own_lease;
}

void ModelPool::start(void (ModelPool::*work)(Number, Entry&), Number number) {
  std::list<std::future<void>>& list =
      work == &ModelPool::measure && entries_.at(number).model->source().may_download ? downloads_ : work_;
  list.remove_if(is_done);
  list.push_back(std::async(std::launch::async, [this, work, number, &entry = entries_.at(number)] {
    try {
      (this->*work)(number, entry);
    } catch (const std::exception& error) {
      Lock lock(mutex_);
      entry.failure = dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
      entry.is_loading = entry.is_asleep = false;
      carry_out(residency_.failed(number), lock, std::current_exception());
    }
  }));
}

void ModelPool::measure(Number number, Entry& entry) {
  entry.plan = entry.model->resolve();
  entry.plan.load.hardware.cpu.pool = options_.threads;
  const size_t share = options_.memory ? options_.memory->allot(entry.plan.path, entry.plan.load) : 0;
  Lock lock(mutex_);
  carry_out(residency_.measured(number, share), lock);
}

void ModelPool::bring_in(Number number, Entry& entry) {
  if (options_.memory) log::info("loading {}", quote(entry.model->name()));
  auto model = std::make_unique<LoadedModel>(open_checkpoint(entry.plan.path), entry.plan.load);
  describe(*model);
  auto service = std::make_unique<Service>(std::move(model), entry.model);
  restore_cache(*service);
  auto portrait = std::make_shared<const Portrait>(*service);
  Lock lock(mutex_);
  entry.service = std::move(service);
  entry.portrait = std::move(portrait);
  entry.is_loading = entry.is_asleep = false;
  entry.last_use = Clock::now();
  carry_out(residency_.loaded(number), lock);
}

void ModelPool::take_out(Number number, Entry& entry) {
  Lock lock(mutex_);
  std::unique_ptr<Service> service = std::move(entry.service);
  log::info("unloading {}{}", quote(service->name()), entry.is_asleep ? ", which was idle" : "");
  if (residency_.waiting(number) == 0) entry.sleep_after = entry.model->source().sleep_after;
  lock.unlock();
  retire(*service);
  service.reset();
  return_free_memory();
  lock.lock();
  carry_out(residency_.unloaded(number), lock);
}

void ModelPool::put_idle_models_to_sleep() {
  for (Lock lock(mutex_); !is_stopping_;) {
    std::optional<Number> first;
    Seconds soonest = std::chrono::hours(1);
    for (const auto& [number, entry] : entries_) {
      if (!entry.sleep_after || !residency_.is_idle(number)) continue;
      const Seconds left = *entry.sleep_after - (Clock::now() - entry.last_use);
      if (left < soonest) std::tie(first, soonest) = std::pair(number, left);
    }
    if (!first || soonest > Seconds::zero()) {
      changed_.wait_for(lock, soonest);
      continue;
    }
    entries_.at(*first).is_asleep = true;
    carry_out(residency_.dismiss(*first), lock);
    lock.lock();
  }
}

bool ModelPool::is_downloading() {
  const Lock lock(mutex_);
  return !std::ranges::all_of(downloads_, is_done);
}

void ModelPool::stop() {
  Lock lock(mutex_);
  if (std::exchange(is_stopping_, true)) return;
  waiters_.clear();
  std::list<std::future<void>> work = std::move(work_);
  changed_.notify_one();
  lock.unlock();
  timer_.join();
  work.clear();
  for (auto& [number, entry] : entries_) {
    if (entry.service) retire(*entry.service);
  }
}

}  // namespace puna::server
