#include "capi/channel.h"

#include <utility>

namespace puna::capi {
namespace {

constexpr size_t most_unread_bytes = size_t{16} << 20;

}  // namespace

const puna_event* Event::publish() {
  fields.size = sizeof(puna_event);
  fields.text = text.c_str();
  fields.text_size = text.size();
  fields.reasoning = reasoning.c_str();
  fields.reasoning_size = reasoning.size();
  fields.name = name.c_str();
  fields.count = values.size();
  fields.values = values.data();
  fields.tokens = tokens.data();
  return &fields;
}

void Channel::send(Event event) {
  const std::lock_guard lock(mutex_);
  if (end_ || control_->is_cancelled) return;
  bytes_ += events_.emplace_back(std::move(event)).bytes();
  if (bytes_ > most_unread_bytes) control_->is_held = true;
  changed_.notify_one();
}

void Channel::close(std::exception_ptr failure, Event end) noexcept {
  const std::lock_guard lock(mutex_);
  if (end_) return;
  end.fields.kind = PUNA_EVENT_END;
  if (end.fields.finish == 0) end.fields.finish = PUNA_FINISH_DONE;
  end_ = std::move(end);
  failure_ = std::move(failure);
  changed_.notify_one();
}

void Channel::cancel() {
  const std::lock_guard lock(mutex_);
  control_->is_cancelled = true;
  events_.clear();
}

std::optional<Event> Channel::receive(std::optional<std::chrono::milliseconds> patience,
                                      const std::function<void()>& resume) {
  std::unique_lock lock(mutex_);
  const auto is_ready = [this] { return end_ || !events_.empty(); };
  if (!patience) {
    changed_.wait(lock, is_ready);
  } else if (!changed_.wait_for(lock, *patience, is_ready)) {
    return std::nullopt;
  }
  if (events_.empty()) {
    if (!std::exchange(is_end_read_, true) && control_->is_cancelled) {
      failure_ = nullptr;
      end_->fields.finish = PUNA_FINISH_CANCELLED;
    }
    if (failure_) std::rethrow_exception(failure_);
    return end_;
  }
  Event event = std::move(events_.front());
  events_.pop_front();
  bytes_ -= event.bytes();
  if (bytes_ <= most_unread_bytes / 2 && control_->is_held.exchange(false)) resume();
  return event;
}

}  // namespace puna::capi
