#include "server/service.h"

#include "runtime/embed.h"
#include "runtime/prompts.h"

namespace puna::server {

Service::Service(std::unique_ptr<LoadedModel> model, std::shared_ptr<ServedModel> served)
    : model_(std::move(model)),
      served_(std::move(served)),
      pooling_(choose_pooling(*model_, options().pooling)),
      engine_(model_->scheduler()),
      transcriptions_(model_->speech() ? transcriptions_at_once(model_->concurrency()) : 0) {
  // A fault in these would otherwise show only in each request.
  check_format(*model_, options().reply.format);
  if (!model_->speech()) return;
  if (!options().vad_model.empty()) detector_.emplace(options().vad_model);
  transcriber().check(options().speech);
}

Service::Ticket Service::take_ticket() {
  const size_t before = (*requests_)++;
  Ticket ticket(this, [requests = requests_](void* /*self*/) { --*requests; });
  if (before >= model_->concurrency() + options().most_waiting) {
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
