#include "server/service.h"

#include <ctime>

#include "runtime/embed.h"

namespace puna::server {

int64_t unix_time() { return std::time(nullptr); }

Service::Service(std::unique_ptr<LoadedModel> model, ServiceOptions options)
    : model_(std::move(model)),
      options_(std::move(options)),
      adapters_(options_.adapters),
      pooling_(choose_pooling(*model_, options_.pooling)),
      start_time_(unix_time()),
      engine_(model_->scheduler()),
      transcriptions_(model_->speech() ? transcriptions_at_once(model_->concurrency()) : 0) {
  if (!options_.vad_model.empty()) detector_.emplace(options_.vad_model);
  if (model_->speech()) transcriber().check(options_.speech);
}

Service::Ticket Service::take_ticket() {
  const size_t before = requests_++;
  Ticket ticket(this, [this](void* /*self*/) { --requests_; });
  if (before >= model_->concurrency() + options_.most_waiting) {
    throw ApiError(429, fmt::format("the queue is full, with {} requests in progress; try again later", before));
  }
  return ticket;
}

void Service::submit(std::vector<Job> jobs, const std::shared_ptr<JobControl>& control, Exchange& exchange) {
  for (Job& job : jobs) job.control = control;
  exchange.watch([this, control](Flow flow) {
    control->is_held = flow == Flow::behind;
    if (flow == Flow::gone) control->is_cancelled = true;
    engine_.wake();
  });
  engine_.submit(std::move(jobs));
}

speech::Transcriber Service::transcriber() {
  const auto submit = [this](std::vector<Job> jobs) { engine_.submit(std::move(jobs)); };
  return {model_->speech().value(), {submit}, detector_ ? &*detector_ : nullptr};
}

void Service::transcribe(Exchange& exchange, std::function<void(const speech::Transcriber&)> work) {
  const speech::Transcriber own = transcriber();
  exchange.watch([this, control = own.engine.control](Flow flow) {
    if (flow == Flow::gone) control->is_cancelled = true;
    engine_.wake();
  });
  transcriptions_.post(own.engine.control, std::bind_front(std::move(work), own));
}

Scheduler& Service::stop() {
  transcriptions_.stop([this] { engine_.wake(); });
  engine_.stop();
  return model_->scheduler();
}

}  // namespace puna::server
