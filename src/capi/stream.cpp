#include "capi/stream.h"

using namespace puna;
using namespace puna::capi;

void puna_stream::submit(std::vector<Job> jobs) const {
  for (Job& job : jobs) job.control = channel->control();
  model->submit(std::move(jobs));
}

puna_error* puna_stream_next(puna_stream* stream, int32_t milliseconds, const puna_event** event) {
  return guard(
      [&] {
        const puna_event*& next = result(event, "event");
        puna_stream& own = required(stream, "stream");
        const auto patience = milliseconds < 0 ? std::nullopt : std::optional(std::chrono::milliseconds(milliseconds));
        own.last_read = own.channel->receive(patience, [&own] { own.model->wake(); });
        if (own.last_read) next = own.last_read->publish();
      },
      PUNA_ERROR_FAILED);
}

void puna_stream_cancel(puna_stream* stream) {
  if (stream == nullptr) return;
  puna_error_free(guard([&] {
    stream->channel->cancel();
    stream->model->wake();
  }));
}

void puna_stream_free(puna_stream* stream) { delete stream; }
