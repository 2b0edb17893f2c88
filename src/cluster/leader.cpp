#include <algorithm>
#include <exception>
#include <list>

#include "base/error.h"
#include "base/log.h"
#include "cluster/member.h"
#include "cluster/orders.h"

namespace puna::cluster {
namespace {

/// Sends each run to the followers at once, but puts its own part off until a result is wanted or every member has a
/// run to work on. Since its part comes last in a layer split, the others meanwhile go on with later runs.
class Leader final : public Runner {
 public:
  Leader(std::unique_ptr<Member> member, SplitMode mode)
      : member_(std::move(member)),
        link_(member_->link()),
        depth_(mode == SplitMode::layer ? link_.members() : 1),
        outlines_(member_->gather_outlines()),
        orders_(link_.members()) {}

  ~Leader() override {
    try {
      Leader::await(0);
      for (Bytes& orders : orders_) append(orders, {.kind = Order::Kind::end});
      send();
    } catch (const std::exception& error) {
      log::debug("the other members have already stopped: {}", error.what());
    }
  }

  const Plan& plan() const override { return member_->executor().plan(); }
  size_t depth() const override { return depth_; }

  void write(const Value& input, std::span<const std::byte> bytes, size_t first_row) override {
    for (size_t member = 0; member < orders_.size(); ++member) {
      if (outlines_[member].inputs.contains(input.id))
        append(orders_[member], {.kind = Order::Kind::write, .input = input, .first_row = first_row}, bytes);
    }
  }

  void run(const RowCounts& rows, Stage stage) override {
    for (Bytes& orders : orders_) append(orders, {.kind = Order::Kind::run, .stage = stage, .rows = rows});
    send();
    catch_up(depth_ - 1);
    later_runs_ = 0;
  }

  void await(size_t later) override { catch_up(later_runs_ = later); }

  std::span<const float> read(const Value& output, size_t first_row, size_t most_rows) override {
    catch_up(later_runs_);
    return member_->executor().read(output, first_row, most_rows);
  }

  void copy_block(size_t group, int32_t from, int32_t to) override {
    for (Bytes& orders : orders_)
      append(orders, {.kind = Order::Kind::copy_block, .group = group, .block = from, .copy = to});
  }

  size_t block_bytes(size_t group) const override {
    size_t total = 0;
    for (const Member::Outline& outline : outlines_) total += outline.block_bytes[group];
    return total;
  }

  void read_block(size_t group, int32_t block, std::span<std::byte> into) override {
    for (Bytes& orders : orders_) append(orders, {.kind = Order::Kind::read_block, .group = group, .block = block});
    send();
    await(0);
    for (size_t member = 0; member < orders_.size(); ++member) {
      if (outlines_[member].block_bytes[group] == 0) continue;
      if (member > 0) link_.receive(member, Topic::orders, block_);
      std::ranges::copy(block_, into.begin());
      into = into.subspan(block_.size());
    }
  }

  void write_block(size_t group, int32_t block, std::span<const std::byte> from) override {
    for (size_t member = 0; member < orders_.size(); ++member) {
      const size_t bytes = outlines_[member].block_bytes[group];
      append(orders_[member], {.kind = Order::Kind::write_block, .group = group, .block = block}, from.first(bytes));
      from = from.subspan(bytes);
    }
    send();
    await(0);
  }

 private:
  /// After a failure, its own outputs may be those of any run, so nothing more may succeed.
  template <typename Action>
  void unless_failed(const Action& action) {
    try {
      if (!failure_) return member_->or_abandon(action);
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
    for (Bytes& orders : orders_) orders.clear();
    std::rethrow_exception(failure_);
  }

  void send() {
    unless_failed([&] {
      for (size_t member = 1; member < orders_.size(); ++member) link_.post(member, Topic::orders, orders_[member]);
    });
    if (spare_.empty()) spare_.emplace_back();
    put_off_.splice(put_off_.end(), spare_, spare_.begin());
    put_off_.back().swap(orders_.front());
    for (Bytes& orders : orders_) orders.clear();
  }

  void catch_up(size_t later) {
    unless_failed([&] {
      while (put_off_.size() > later) {
        spare_.splice(spare_.begin(), put_off_, put_off_.begin());
        obey(spare_.front(), member_->executor(), block_);
      }
    });
  }

  std::unique_ptr<Member> member_;
  Link& link_;
  size_t depth_;
  std::vector<Member::Outline> outlines_;
  std::vector<Bytes> orders_;  // by member: those since the last run
  std::list<Bytes> put_off_;   // its own, for each run
  std::list<Bytes> spare_;
  size_t later_runs_ = 0;  // than the one that is read
  Bytes block_;
  std::exception_ptr failure_;
};

}  // namespace

std::unique_ptr<Runner> lead(std::unique_ptr<Member> member, SplitMode mode) {
  return std::make_unique<Leader>(std::move(member), mode);
}

}  // namespace puna::cluster
