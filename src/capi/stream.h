#pragma once

#include <thread>

#include "capi/arguments.h"
#include "capi/channel.h"
#include "capi/errors.h"
#include "capi/model.h"

/// The reader's end of some work. Destroying it cancels the work.
struct puna_stream {
  explicit puna_stream(std::shared_ptr<puna::capi::Model> shared) : model(std::move(shared)) {}
  ~puna_stream() { puna_stream_cancel(this); }

  void submit(std::vector<puna::Job> jobs) const;

  std::shared_ptr<puna::capi::Model> model;
  std::shared_ptr<puna::capi::Channel> channel = std::make_shared<puna::capi::Channel>();
  std::optional<puna::capi::Event> last_read;
  std::jthread worker;  // of a transcription; it is joined before the rest goes
};

namespace puna::capi {

/// The body of every function that gives a stream. `start` checks its input and starts the work.
puna_error* open_stream(const puna_model* model, puna_stream** stream, const auto& start) {
  return guard([&] {
    puna_stream*& made = result(stream, "stream");
    auto own = std::make_unique<puna_stream>(model_of(model));
    start(*own);
    made = own.release();
  });
}

}  // namespace puna::capi
