#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "engine/engine_thread.h"
#include "server/errors.h"
#include "server/field.h"
#include "server/served_model.h"
#include "server/work_queue.h"
#include "speech/transcribe.h"

namespace puna::server {

/// A model at work, and what the routes share.
class Service {
 public:
  /// Counts as a request in progress while it lives.
  using Ticket = std::shared_ptr<void>;

  Service(std::unique_ptr<LoadedModel> model, std::shared_ptr<ServedModel> served);

  const LoadedModel& model() const { return *model_; }
  const ServiceOptions& options() const { return served_->options(); }
  const std::string& name() const { return served_->name(); }
  Pooling pooling() const { return pooling_; }
  EngineThread& engine() { return engine_; }
  Adapters& adapters() { return served_->adapters(); }
  Metrics& metrics() { return served_->metrics(); }

  /// Fails with 429 when the queue is full.
  Ticket take_ticket();
  /// Runs a request's jobs for as long as its client keeps up with the answer.
  void submit(std::vector<Job> jobs, const std::shared_ptr<JobControl>& control, Exchange& exchange);
  /// Both are for a speech model. The work runs when its turn has come, and ends when its client has gone.
  speech::Transcriber transcriber();
  void transcribe(Exchange& exchange, std::function<void(const speech::Transcriber&)> work);
  /// Stops the engine, and gives back its scheduler.
  Scheduler& stop();

  bool is_cache_incomplete = false;  // lacks prompts of its saved file; it belongs to whoever has the scheduler

 private:
  std::unique_ptr<LoadedModel> model_;
  std::shared_ptr<ServedModel> served_;
  Pooling pooling_;
  // A ticket may be the last part of its request to go, after the model has.
  std::shared_ptr<std::atomic<size_t>> requests_ = std::make_shared<std::atomic<size_t>>();
  std::optional<speech::Silero> detector_;
  EngineThread engine_;
  WorkQueue transcriptions_;
};

/// One request, as a route that needs a loaded model gets it. A route answers through the exchange, now or later, or
/// throws. The model stays loaded for as long as the exchange is held.
struct Call {
  Service& service;
  const Request& request;
  const Field& body;
  std::string_view rest;  // of the path, after a route that ends in a slash
  std::shared_ptr<Exchange> exchange;
  Dialect dialect;
  std::chrono::steady_clock::time_point arrival;
};

}  // namespace puna::server
