#include "cluster/ranks.h"

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "cluster/open_mpi.h"

namespace puna::cluster {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// After the topics.
constexpr int pulse_tag = 2;
constexpr int farewell_tag = 3;

constexpr auto pulse_period = 250ms;
/// To start the library takes a busy host far longer than to send a pulse.
constexpr auto least_joining = 10s;
/// A network goes on with a long message only while the library is called.
constexpr auto transfer_nap = 200us;
constexpr auto idle_nap = 10ms;

int to_count(size_t bytes) {
  if (bytes > INT_MAX) fail("a step has {} bytes for another rank, more than MPI takes at once; lower -ub", bytes);
  return static_cast<int>(bytes);
}

/// mpirun ends the other ranks.
[[noreturn]] void end_job(const std::string& reason) {
  log::set_level(log::Level::error);
  log::write(log::Level::error, reason);
  std::_Exit(1);
}

/// The library's own waits keep a core busy for ever. Any failure of one of its calls ends the job.
class RankLink final : public Link {
 public:
  RankLink(const OpenMpi& mpi, int rank, int size, std::chrono::seconds patience)
      : Link(static_cast<size_t>(rank), static_cast<size_t>(size)),
        mpi_(mpi),
        patience_(patience),
        silences_(members()),
        keeper_([this] { keep(); }) {}

  ~RankLink() override {
    const bool is_in_step = is_leader() || std::uncaught_exceptions() == 0;
    if (is_in_step) take_leave();
    {
      const std::scoped_lock lock(mutex_);
      is_ending_ = true;
    }
    changed_.notify_one();
    keeper_.join();
    // Otherwise mpirun sees this rank fail, and ends the others.
    if (is_in_step) mpi_.finalize();
  }

  std::string name(size_t member) const override { return fmt::format("rank {}", member); }

  void post(size_t to, Topic topic, std::span<const std::byte> message) override {
    post_tagged(to, static_cast<int>(topic), message);
  }

  void receive(size_t from, Topic topic, Bytes& message) override {
    receive_tagged(from, static_cast<int>(topic), message);
  }

  void swap(std::span<const std::span<const std::byte>> outgoing,
            std::span<const std::span<std::byte>> incoming) override {
    constexpr int tag = static_cast<int>(Topic::values);
    requests_.clear();
    for (size_t turn = 1; turn < members(); ++turn) {
      // Each starts with another, so that no one's link is asked for by all at once.
      const size_t to = (member() + turn) % members();
      const size_t from = (member() + members() - turn) % members();
      const std::scoped_lock lock(mutex_);
      if (const auto bytes = incoming[from]; !bytes.empty())
        mpi_.irecv(bytes.data(), to_count(bytes.size()), mpi_.byte, static_cast<int>(from), tag, mpi_.world,
                   &requests_.emplace_back());
      if (const auto bytes = outgoing[to]; !bytes.empty())
        mpi_.isend(bytes.data(), to_count(bytes.size()), mpi_.byte, static_cast<int>(to), tag, mpi_.world,
                   &requests_.emplace_back());
    }
    wait(transfer_nap, [&] { return are_done(requests_); });
  }

  std::string abandon(const std::string& reason) override { end_job(reason); }

 private:
  struct Letter {
    Bytes bytes;
    OpenMpi::Handle request = nullptr;
  };

  /// It sleeps for a small part of the time that it has waited, so that it is never late by much.
  template <typename Condition>
  void wait(Clock::duration longest_nap, const Condition& is_met) {
    for (const Clock::time_point start = Clock::now();;) {
      if (const std::scoped_lock lock(mutex_); is_met()) return;
      const Clock::duration waited = Clock::now() - start;
      waited < 3ms ? std::this_thread::yield() : std::this_thread::sleep_for(std::min(waited / 128, longest_nap));
    }
  }

  void post_tagged(size_t to, int tag, std::span<const std::byte> message) {
    const std::scoped_lock lock(mutex_);
    start_sending(to, tag, message);
    if (!has_sent_all()) changed_.notify_one();
  }

  void receive_tagged(size_t from, int tag, Bytes& message) {
    OpenMpi::Handle request = nullptr;
    wait(idle_nap, [&] { return start_receiving(from, tag, message, request); });
    wait(transfer_nap, [&] { return are_done({&request, 1}); });
  }

  /// The library's last call waits for all ranks with no limit, so they first meet while a silent one is still noticed.
  void take_leave() {
    Bytes nothing;
    if (is_leader()) {
      for (size_t other = 1; other < members(); ++other) post_tagged(other, static_cast<int>(Topic::orders), {});
      for (size_t other = 1; other < members(); ++other) receive_tagged(other, farewell_tag, nothing);
      for (size_t other = 1; other < members(); ++other) post_tagged(other, farewell_tag, {});
    } else {
      post_tagged(0, farewell_tag, {});
      receive_tagged(0, farewell_tag, nothing);
    }
    wait(idle_nap, [&] { return has_sent_all(); });
  }

  // The next four need the mutex.

  bool are_done(std::span<OpenMpi::Handle> requests) const {
    int done = 0;
    mpi_.testall(static_cast<int>(requests.size()), requests.data(), &done, nullptr);
    return done != 0;
  }

  void start_sending(size_t to, int tag, std::span<const std::byte> message) {
    const int count = to_count(message.size());
    if (spare_.empty()) spare_.emplace_back();
    unsent_.splice(unsent_.end(), spare_, spare_.begin());
    Letter& letter = unsent_.back();
    letter.bytes.assign(message.begin(), message.end());
    mpi_.isend(letter.bytes.data(), count, mpi_.byte, static_cast<int>(to), tag, mpi_.world, &letter.request);
  }

  bool has_sent_all() {
    for (auto next = unsent_.begin(); next != unsent_.end();) {
      if (const auto letter = next++; are_done({&letter->request, 1})) spare_.splice(spare_.begin(), unsent_, letter);
    }
    return unsent_.empty();
  }

  bool start_receiving(size_t from, int tag, Bytes& message, OpenMpi::Handle& request) const {
    int has_message = 0;
    OpenMpi::Status status{};
    mpi_.iprobe(static_cast<int>(from), tag, mpi_.world, &has_message, &status);
    if (has_message == 0) return false;
    int count = 0;
    mpi_.get_count(&status, mpi_.byte, &count);
    message.resize(static_cast<size_t>(count));
    mpi_.irecv(message.data(), count, mpi_.byte, static_cast<int>(from), tag, mpi_.world, &request);
    return true;
  }

  /// mpirun ends the job when a rank exits, but not when one stops or its host is cut off. So the leader and each other
  /// rank show each other that they live. Counting pulses, not time, forgives a job that was suspended as a whole.
  void pulse() {
    for (size_t other = 0; other < members(); ++other) {
      if (is_leader() == (other == 0)) continue;
      start_sending(other, pulse_tag, {});
      ++silences_[other];
      Bytes nothing;
      for (OpenMpi::Handle request = nullptr; start_receiving(other, pulse_tag, nothing, request);
           silences_[other] = 0) {
        while (!are_done({&request, 1})) {
        }
      }
      if (patience_ > 0s && silences_[other] * pulse_period > patience_)
        abandon(fmt::format("{} has been silent for {} s, so the job ends; see --rank-timeout", name(other),
                            patience_.count()));
    }
  }

  void keep() {
    std::unique_lock lock(mutex_);
    for (Clock::time_point next_pulse; !is_ending_;) {
      if (Clock::now() >= next_pulse) {
        pulse();
        next_pulse = Clock::now() + pulse_period;
      }
      changed_.wait_until(lock, has_sent_all() ? next_pulse : Clock::now() + transfer_nap);
    }
  }

  OpenMpi mpi_;
  std::chrono::seconds patience_;
  std::vector<OpenMpi::Handle> requests_;
  std::mutex mutex_;  // for the library, and for all below
  std::condition_variable changed_;
  std::list<Letter> unsent_;
  std::list<Letter> spare_;
  std::vector<int64_t> silences_;  // by rank, in pulses
  bool is_ending_ = false;
  std::thread keeper_;
};

/// The library waits with no limit until every rank has called it, and no pulse can pass before then.
void watch_joining(const std::stop_token& has_joined, std::chrono::seconds patience) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  for (auto waited = 0ms; waited <= patience; waited += pulse_period) {
    if (never.wait_for(lock, has_joined, pulse_period, [&] { return has_joined.stop_requested(); })) return;
  }
  end_job(fmt::format(
      "not all ranks have joined within {} s, so the job ends; see --rank-timeout, and give none of them -sm none",
      patience.count()));
}

int join_job(const OpenMpi& mpi, std::chrono::seconds patience) {
  const std::jthread watch =
      patience > 0s ? std::jthread(watch_joining, std::max(patience, least_joining)) : std::jthread();
  int thread_support = 0;
  mpi.init_thread(nullptr, nullptr, OpenMpi::thread_serialized, &thread_support);
  return thread_support;
}

size_t read_number(const char* variable, size_t fallback) {
  const char* text = std::getenv(variable);
  return text == nullptr ? fallback : std::strtoul(text, nullptr, 10);
}

}  // namespace

Launch read_launch() {
  return {.ranks = read_number("OMPI_COMM_WORLD_SIZE", 1),
          .host_ranks = std::max<size_t>(read_number("OMPI_COMM_WORLD_LOCAL_SIZE", 1), 1),
          .host_rank = read_number("OMPI_COMM_WORLD_LOCAL_RANK", 0)};
}

std::unique_ptr<Link> link_ranks(std::chrono::seconds patience) {
  const OpenMpi mpi;
  if (join_job(mpi, patience) < OpenMpi::thread_serialized)
    fail("this build of Open MPI cannot be used from several threads");
  int rank = 0;
  int size = 0;
  mpi.comm_rank(mpi.world, &rank);
  mpi.comm_size(mpi.world, &size);
  return std::make_unique<RankLink>(mpi, rank, size, patience);
}

}  // namespace puna::cluster
