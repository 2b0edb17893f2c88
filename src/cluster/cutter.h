#pragma once

#include <map>

#include "cluster/meeting_points.h"
#include "cluster/weight_parts.h"

namespace puna::cluster {

/// Makes one member's share of a tensor split. From the meeting points and the outputs, it works backwards to the
/// columns of each value that the member needs, and then forwards to the ops that compute just those.
///
/// Both ways it calls `cut`, which knows the ops. That asks what is `wanted` of an op's outputs, says what the op would
/// `take` and `give` for that, and adds it.
class Cutter {
 public:
  Cutter(const Program& whole, MeetingPoints points, size_t member);

  Program make_share() &&;

  Columns wanted(const Value& output) const;
  /// Each changes the value into the one that has just those columns. One that is left out stays so.
  void take(Value& input, const Columns& columns);
  void give(Value& output, const Columns& columns);
  /// Takes columns as further parts of an op, which then needs no selection before it.
  void select(Value input, const Columns& columns, SelectColumns& op);
  /// The key heads of a paged stream that the member keeps, which now include these. The stream is narrowed to them.
  Columns keep_heads(Stream& stream, const Columns& key_heads);
  /// Narrows a fixed stream.
  void keep_floats(Stream& stream, size_t floats);
  void add(Op op);
  /// An op that cannot be cut, if anything is wanted of it.
  void add_whole(const Op& op);

  /// Null unless the members add this output up.
  const Columns* own_terms(const Value& output) const;
  /// Changes what is added to such an output into what this member adds: the leader all of it, or each its own part.
  void take_addend(Value& residual);
  /// Changes such an output into the value for this member's terms. The sum follows the next op that is added.
  void give_terms(Value& output);

  bool is_leader() const { return member_ == 0; }
  Value new_value(const Value& like) { return share_.new_value(like.rows, like.width, like.stage); }
  WeightParts& weights() { return weights_; }

 private:
  const Columns& held(const Value& value);
  void gather(Value own, const Value& whole);
  void narrow(Stream& stream, const StreamShape& shape);

  const Program& whole_;
  MeetingPoints points_;
  size_t member_;
  bool is_survey_ = true;
  Stage stage_ = Stage::main;
  Program share_;
  WeightParts weights_;
  // By the ids of values.
  std::map<int, Columns> needed_;
  std::map<int, Columns> held_;  // all of any that is not here
  std::map<std::pair<int, Columns>, Value> selections_;
  std::map<int, Columns> key_heads_;  // by the ids of streams
  /// The outputs of the op that is being cut, at which the members meet: this member's value, and the whole.
  std::vector<std::pair<Value, Value>> to_sum_;
  std::vector<std::pair<Value, Value>> to_gather_;
};

void cut(const Op& op, Cutter& cutter);

}  // namespace puna::cluster
