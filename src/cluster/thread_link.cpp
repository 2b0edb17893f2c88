#include <algorithm>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <tuple>

#include "base/error.h"
#include "cluster/link.h"

namespace puna::cluster {
namespace {

struct Mailboxes {
  std::vector<std::string> names;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::tuple<size_t, size_t, Topic>, std::list<Bytes>> waiting;  // by sender and receiver
  std::list<Bytes> spare;                                                 // so that a step allocates nothing
  std::string failure;
};

class ThreadLink final : public Link {
 public:
  ThreadLink(std::shared_ptr<Mailboxes> boxes, size_t member)
      : Link(member, boxes->names.size()), boxes_(std::move(boxes)) {}

  std::string name(size_t member) const override { return boxes_->names[member]; }

  void post(size_t to, Topic topic, std::span<const std::byte> message) override {
    std::unique_lock lock(boxes_->mutex);
    if (!boxes_->failure.empty()) throw Error(boxes_->failure);
    std::list<Bytes> letter;
    if (boxes_->spare.empty()) boxes_->spare.emplace_back();
    letter.splice(letter.end(), boxes_->spare, boxes_->spare.begin());
    lock.unlock();
    letter.front().assign(message.begin(), message.end());
    lock.lock();
    std::list<Bytes>& box = boxes_->waiting[{member(), to, topic}];
    box.splice(box.end(), letter);
    boxes_->changed.notify_all();
  }

  void receive(size_t from, Topic topic, Bytes& message) override {
    std::unique_lock lock(boxes_->mutex);
    std::list<Bytes>& box = boxes_->waiting[{from, member(), topic}];
    boxes_->changed.wait(lock, [&] { return !box.empty() || !boxes_->failure.empty(); });
    if (box.empty()) throw Error(boxes_->failure);
    message.swap(box.front());
    boxes_->spare.splice(boxes_->spare.begin(), box, box.begin());
  }

  void swap(std::span<const std::span<const std::byte>> outgoing,
            std::span<const std::span<std::byte>> incoming) override {
    for (size_t other = 0; other < members(); ++other) {
      if (other != member() && !outgoing[other].empty()) post(other, Topic::values, outgoing[other]);
    }
    for (size_t other = 0; other < members(); ++other) {
      if (other == member() || incoming[other].empty()) continue;
      receive(other, Topic::values, received_);
      std::ranges::copy(received_, incoming[other].begin());
    }
  }

  std::string abandon(const std::string& reason) override {
    const std::scoped_lock lock(boxes_->mutex);
    if (boxes_->failure.empty()) boxes_->failure = reason;
    boxes_->changed.notify_all();
    return boxes_->failure;
  }

 private:
  std::shared_ptr<Mailboxes> boxes_;
  Bytes received_;
};

}  // namespace

std::vector<std::unique_ptr<Link>> link_threads(std::vector<std::string> names) {
  const auto boxes = std::make_shared<Mailboxes>();
  boxes->names = std::move(names);
  std::vector<std::unique_ptr<Link>> links(boxes->names.size());
  for (size_t member = 0; member < links.size(); ++member) links[member] = std::make_unique<ThreadLink>(boxes, member);
  return links;
}

}  // namespace puna::cluster
