#include "cluster/exchanges.h"

#include <algorithm>
#include <functional>

namespace puna::cluster {
namespace {

/// Up to here, a second round's delay costs more than sending everything to everyone.
constexpr size_t most_floats_in_one_round = 8192;

std::span<float> sized(std::vector<float>& buffer, size_t floats) {
  if (buffer.size() < floats) buffer.resize(floats);
  return std::span(buffer).first(floats);
}

}  // namespace

Exchanges::Exchanges(Link& link, GpuLink* direct)
    : link_(link), direct_(direct), outgoing_(link.members()), incoming_(link.members()), received_(link.members()) {}

void Exchanges::exchange(const Exchange& op, const RowCounts& rows, const Places& places) {
  if (rows[op.output.rows] == 0) return;
  GpuLink* direct = places.is_host ? nullptr : direct_;
  if (op.kind == Exchange::Kind::hand_over) return hand_over(op, rows, places, direct);
  Buffer& arena = *places.arena;
  const size_t floats = rows[op.input.rows] * op.input.width;
  if (op.kind == Exchange::Kind::sum && direct != nullptr && direct->can_sum())
    return direct->sum(arena.address() + places.input, arena.address() + places.output, floats);
  const std::span own(reinterpret_cast<const float*>(arena.read(places.input, op.input.bytes(rows)).data()), floats);
  arena.write(places.output,
              std::as_bytes(op.kind == Exchange::Kind::sum ? sum(own) : gather(op, own, rows[op.input.rows])));
}

void Exchanges::hand_over(const Exchange& op, const RowCounts& rows, const Places& places, GpuLink* direct) {
  Buffer& arena = *places.arena;
  if (op.input) {
    if (direct != nullptr) return direct->send(op.peer, arena.address() + places.input, op.input.bytes(rows));
    return link_.post(op.peer, Topic::values, arena.read(places.input, op.input.bytes(rows)));
  }
  if (direct != nullptr) return direct->receive(op.peer, arena.address() + places.output, op.output.bytes(rows));
  link_.receive(op.peer, Topic::values, message_);
  arena.write(places.output, message_);
}

/// In two rounds, each member sums one part and then passes that round. It sends less than twice its terms, however
/// many members there are.
std::span<const float> Exchanges::sum(std::span<const float> own) {
  const size_t members = link_.members();
  const bool has_two_rounds = members > 2 && own.size() > most_floats_in_one_round;
  const auto part = [&](auto all, size_t member) {
    const size_t first = all.size() * member / members;
    return has_two_rounds ? all.subspan(first, all.size() * (member + 1) / members - first) : all;
  };
  const std::span<float> result = sized(result_, own.size());
  const std::span<float> own_result = part(result, link_.member());
  for (size_t other = 0; other < members; ++other) {
    if (other == link_.member()) continue;
    outgoing_[other] = std::as_bytes(part(own, other));
    incoming_[other] = std::as_writable_bytes(sized(received_[other], own_result.size()));
  }
  link_.swap(outgoing_, incoming_);
  const auto terms = [&](size_t member) {
    return member == link_.member() ? part(own, member).data() : received_[member].data();
  };
  for (size_t member = 1; member < members; ++member) {
    const float* so_far = member == 1 ? terms(0) : own_result.data();
    std::transform(so_far, so_far + own_result.size(), terms(member), own_result.data(), std::plus());
  }
  if (!has_two_rounds) return result;
  for (size_t other = 0; other < members; ++other) {
    outgoing_[other] = std::as_bytes(own_result);
    incoming_[other] = std::as_writable_bytes(part(result, other));
  }
  link_.swap(outgoing_, incoming_);
  return result;
}

std::span<const float> Exchanges::gather(const Exchange& op, std::span<const float> own, size_t rows) {
  const bool is_receiver = op.output.width > 0;
  for (size_t other = 0; other < link_.members(); ++other) {
    if (other == link_.member()) continue;
    outgoing_[other] = std::as_bytes(own.first(op.kind == Exchange::Kind::gather || other == 0 ? own.size() : 0));
    incoming_[other] = std::as_writable_bytes(sized(received_[other], is_receiver ? rows * op.widths[other] : 0));
  }
  link_.swap(outgoing_, incoming_);
  if (!is_receiver) return {};
  float* next = sized(result_, rows * op.output.width).data();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t member = 0; member < link_.members(); ++member) {
      const float* part = member == link_.member() ? own.data() : received_[member].data();
      next = std::copy_n(part + row * op.widths[member], op.widths[member], next);
    }
  }
  return {result_.data(), next};
}

}  // namespace puna::cluster
