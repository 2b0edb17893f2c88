#include "server/status_events.h"

namespace puna::server {

void StatusEvents::subscribe(const std::shared_ptr<Exchange>& exchange) {
  const auto is_lost = std::make_shared<std::atomic<bool>>();
  // One that has stopped reading would have its events pile up.
  exchange->watch([is_lost](Flow flow) { *is_lost = *is_lost || flow != Flow::reading; });
  const std::scoped_lock lock(mutex_);
  drop_the_lost();
  exchange->open_stream(Stream::notices);
  subscribers_.push_back({exchange, is_lost});
}

void StatusEvents::publish(const Json& data) {
  const std::scoped_lock lock(mutex_);
  drop_the_lost();
  for (const Subscriber& subscriber : subscribers_) subscriber.exchange->write(event(data));
}

void StatusEvents::clear() {
  const std::scoped_lock lock(mutex_);
  subscribers_.clear();
}

void StatusEvents::drop_the_lost() {
  std::erase_if(subscribers_, [](const Subscriber& subscriber) {
    const bool is_lost = *subscriber.is_lost;
    if (is_lost) subscriber.exchange->close_stream();
    return is_lost;
  });
}

}  // namespace puna::server
