#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "engine/engine_thread.h"
#include "runtime/reply_choices.h"
#include "server/adapters.h"
#include "server/errors.h"
#include "server/field.h"
#include "server/metrics.h"
#include "server/work_queue.h"
#include "speech/transcribe.h"

namespace puna::server {

struct ServiceOptions {
  std::vector<std::string> names;  // at least one
  std::string model_path;
  std::string version;
  std::vector<AdapterChoice> adapters;  // as the model was loaded with
  size_t most_waiting = 1024;
  std::filesystem::path save_folder;
  std::filesystem::path media_folder;  // whose images requests may name
  bool fetches_media = false;
  bool shows_metrics = false;
  bool shows_slots = true;

  // What a request gets unless it says otherwise.
  ReplyChoices reply;
  Conversation opening;  // for its template's variables
  ReasoningFormat reasoning = ReasoningFormat::apart;
  bool continues_assistant = true;
  bool is_suffix_first = false;

  bool embeds = false;
  std::optional<Pooling> pooling;
  int embedding_norm = 2;

  speech::Settings speech{.beams = 1, .samples = 2};
  std::filesystem::path vad_model;
};

/// A model at work, and what the routes share. It outlives the transport, which may still hold its tickets.
class Service {
 public:
  /// Counts as a request in progress while it lives.
  using Ticket = std::shared_ptr<void>;

  Service(std::unique_ptr<LoadedModel> model, ServiceOptions options);

  const LoadedModel& model() const { return *model_; }
  const ServiceOptions& options() const { return options_; }
  const std::string& name() const { return options_.names.front(); }
  Pooling pooling() const { return pooling_; }
  int64_t start_time() const { return start_time_; }
  EngineThread& engine() { return engine_; }
  Adapters& adapters() { return adapters_; }
  Metrics& metrics() { return metrics_; }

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
  ServiceOptions options_;
  Adapters adapters_;
  Pooling pooling_;
  int64_t start_time_;
  Metrics metrics_;
  std::atomic<size_t> requests_ = 0;
  std::optional<speech::Silero> detector_;
  EngineThread engine_;
  WorkQueue transcriptions_;
};

/// One request, as a route gets it. A route answers through the exchange, now or later, or throws.
struct Call {
  Service& service;
  const Request& request;
  const Field& body;
  std::string_view rest;  // of the path, after a route that ends in a slash
  std::shared_ptr<Exchange> exchange;
  Dialect dialect;
};

/// Seconds since 1970.
int64_t unix_time();

}  // namespace puna::server
