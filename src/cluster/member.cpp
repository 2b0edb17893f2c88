#include "cluster/member.h"

#include "cluster/meeting.h"
#include "cluster/orders.h"

namespace puna::cluster {

std::vector<Member::Outline> Member::gather_outlines() {
  const Program& program = executor_.program();
  std::set<int> read;
  for (const Op& op : program.ops) {
    for (const Value& value : operands(op).reads) read.insert(value.id);
  }
  const Meeting meeting(&link_);
  std::vector<Outline> outlines(link_.members());
  for (const auto& [name, input] : program.inputs) {
    // An output of the leader's may be an input itself.
    const std::vector<char> readers = meeting.gather<char>(link_.is_leader() || read.contains(input.id) ? 1 : 0);
    for (size_t member = 0; member < outlines.size(); ++member) {
      if (readers[member] != 0) outlines[member].inputs.insert(input.id);
    }
  }
  for (size_t group = 0; group < program.groups.size(); ++group) {
    for (size_t member = 0; const size_t bytes : meeting.gather(executor_.block_bytes(group)))
      outlines[member++].block_bytes.push_back(bytes);
  }
  return outlines;
}

void Member::abandon(const std::exception& error) {
  const std::string reason = fmt::format("{} has failed: {}", link_.name(link_.member()), error.what());
  const std::string first = link_.abandon(reason);
  if (direct_ != nullptr) direct_->abandon();
  throw Error(first);
}

void follow(Member& member) {
  member.or_abandon([&] {
    member.gather_outlines();
    Bytes orders;
    Bytes block;
    for (bool goes_on = true; goes_on;) {
      member.link().receive(0, Topic::orders, orders);
      goes_on = obey(orders, member.executor(), block);
      if (!block.empty()) member.link().post(0, Topic::orders, block);
    }
  });
}

}  // namespace puna::cluster
