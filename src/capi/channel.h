#pragma once

#include <puna.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>

#include "engine/job.h"

namespace puna::capi {

/// A puna_event with what its pointers are to point at.
struct Event {
  puna_event fields{};
  std::string text;
  std::string reasoning;
  std::string name;
  std::vector<float> values;
  std::vector<Token> tokens;

  size_t bytes() const {
    return sizeof(Event) + text.size() + reasoning.size() + values.size() * sizeof(float) +
           tokens.size() * sizeof(Token);
  }
  /// Valid until this is changed or moved.
  const puna_event* publish();
};

/// Carries events from the threads that do a stream's work to the one that reads it.
class Channel {
 public:
  /// Of all the stream's jobs. It is held while too much is unread.
  const std::shared_ptr<JobControl>& control() const { return control_; }

  void send(Event event);
  /// The reader gets the failure, or else the event, after all that was sent. Only the first call counts.
  void close(std::exception_ptr failure, Event end = {}) noexcept;
  void cancel();

  /// Nothing when the time runs out. `resume` is called when held jobs may go on.
  std::optional<Event> receive(std::optional<std::chrono::milliseconds> patience, const std::function<void()>& resume);

 private:
  std::shared_ptr<JobControl> control_ = std::make_shared<JobControl>();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Event> events_;
  size_t bytes_ = 0;
  std::optional<Event> end_;
  std::exception_ptr failure_;
  bool is_end_read_ = false;
};

}  // namespace puna::capi
