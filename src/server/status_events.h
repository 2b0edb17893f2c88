#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "server/http.h"

namespace puna::server {

/// The clients of /models/sse. Any thread may call it.
class StatusEvents {
 public:
  void subscribe(const std::shared_ptr<Exchange>& exchange);
  void publish(const Json& data);
  /// Lets go of the connections, before their transport does.
  void clear();

 private:
  struct Subscriber {
    std::shared_ptr<Exchange> exchange;
    std::shared_ptr<std::atomic<bool>> is_lost;
  };

  void drop_the_lost();

  std::mutex mutex_;
  std::vector<Subscriber> subscribers_;
};

}  // namespace puna::server
