#include "cluster/cutter.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace puna::cluster {

Cutter::Cutter(const Program& whole, MeetingPoints points, size_t member)
    : whole_(whole), points_(std::move(points)), member_(member), share_(whole) {
  share_.ops.clear();
  if (!is_leader()) share_.outputs.clear();
  for (const auto& [name, value] : share_.outputs) needed_[value.id] = {0, value.width};
}

Program Cutter::make_share() && {
  // A stream's earlier users may widen it for its later ones.
  for (std::map<int, Columns> before = {{-1, {}}}; before != key_heads_;) {
    before = key_heads_;
    for (const Op& op : std::views::reverse(whole_.ops)) cut(op, *this);
  }
  is_survey_ = false;
  share_.value_count = whole_.value_count;
  for (const Op& op : whole_.ops) {
    // An input serves every stage, but a selection from it only one.
    if (std::exchange(stage_, stage_of(op)) != stage_of(op)) selections_.clear();
    cut(op, *this);
  }
  return std::move(share_);
}

Columns Cutter::wanted(const Value& output) const {
  if (const auto parts = points_.gathered.find(output.id); parts != points_.gathered.end())
    return parts->second[member_];
  const auto columns = needed_.find(output.id);
  return columns == needed_.end() ? Columns() : columns->second;
}

const Columns& Cutter::held(const Value& value) { return held_.try_emplace(value.id, 0, value.width).first->second; }

void Cutter::select(Value input, const Columns& columns, SelectColumns& op) {
  if (is_survey_) {
    needed_[input.id] = needed_[input.id] | columns;
    return;
  }
  const Columns places = columns.places_in(held(input));
  input.width = held(input).size();
  for (const Columns::Run& run : places.runs()) op.parts.push_back({input, run.first, run.size()});
}

void Cutter::take(Value& input, const Columns& columns) {
  if (!input) return;
  SelectColumns op;
  select(input, columns, op);
  if (is_survey_ || held(input) == columns) {
    input.width = columns.size();
    return;
  }
  Value& selection = selections_[{input.id, columns}];
  if (!selection) {
    selection = op.output = share_.new_value(input.rows, columns.size(), stage_);
    share_.ops.emplace_back(std::move(op));
  }
  input = selection;
}

void Cutter::give(Value& output, const Columns& columns) {
  if (!output || is_survey_) return;
  if (points_.gathered.contains(output.id)) {
    const Value whole = std::exchange(output, new_value(output));
    to_gather_.emplace_back(output, whole);
  }
  held_[output.id] = columns;
  output.width = columns.size();
}

void Cutter::narrow(Stream& stream, const StreamShape& shape) {
  stream.shape = shape;
  for (StreamGroup& group : share_.groups) {
    const auto listed = std::ranges::find(group.streams, stream.id, &Stream::id);
    if (listed != group.streams.end()) listed->shape = shape;
  }
}

Columns Cutter::keep_heads(Stream& stream, const Columns& key_heads) {
  Columns& kept = key_heads_[stream.id];
  kept = kept | key_heads;
  StreamShape shape = stream.shape;
  shape.key_heads = kept.size();
  if (!kept.empty()) narrow(stream, shape);
  return kept;
}

void Cutter::keep_floats(Stream& stream, size_t floats) { narrow(stream, {.fixed_floats = floats}); }

void Cutter::add(Op op) {
  if (is_survey_) return;
  share_.ops.push_back(std::move(op));
  for (const auto& [own, whole] : std::exchange(to_sum_, {}))
    share_.ops.emplace_back(Exchange{.input = own, .output = whole});
  for (const auto& [own, whole] : std::exchange(to_gather_, {})) gather(own, whole);
}

void Cutter::add_whole(const Op& op) {
  Operands used = operands(op);
  if (std::ranges::all_of(used.writes, [&](const Value& value) { return wanted(value).empty(); })) return;
  for (Value& value : used.reads) take(value, {0, value.width});
  for (Stream& stream : used.streams) keep_heads(stream, {0, stream.shape.key_heads});
  add(op);
}

void Cutter::gather(Value own, const Value& whole) {
  const Partition& parts = points_.gathered.at(whole.id);
  const bool is_collected = points_.collected.contains(whole.id);
  take(own, parts[member_]);
  Exchange exchange{
      .kind = is_collected ? Exchange::Kind::collect : Exchange::Kind::gather, .input = own, .output = whole};
  // The parts arrive by member, which is not the order of the columns if they take turns.
  std::map<size_t, Columns::Run> arrivals;
  for (size_t place = 0; const Columns& part : parts) {
    exchange.widths.push_back(part.size());
    for (const Columns::Run& run : part.runs()) place = (arrivals[run.first] = {place, place + run.size()}).end;
  }
  const bool is_receiver = is_leader() || !is_collected;
  const bool is_in_order = arrivals.size() == parts.size();
  if (!is_receiver) exchange.output.width = 0;
  if (is_receiver && !is_in_order) exchange.output = new_value(whole);
  share_.ops.emplace_back(exchange);
  if (!is_receiver || is_in_order) return;
  SelectColumns sort{.output = whole};
  for (const auto& [first, run] : arrivals) sort.parts.push_back({exchange.output, run.first, run.size()});
  share_.ops.emplace_back(std::move(sort));
}

const Columns* Cutter::own_terms(const Value& output) const {
  const auto parts = points_.summed.find(output.id);
  return parts == points_.summed.end() ? nullptr : &parts->second[member_];
}

void Cutter::take_addend(Value& residual) {
  if (!is_leader() && !points_.carried.contains(residual.id)) residual = {};
  take(residual, {0, residual.width});
}

void Cutter::give_terms(Value& output) {
  if (is_survey_ || points_.carried.contains(output.id)) return;
  const Value whole = std::exchange(output, new_value(output));
  to_sum_.emplace_back(output, whole);
}

Program share_by_tensor(const Program& program, const Split& split, size_t member) {
  return Cutter(program, find_meeting_points(program, split), member).make_share();
}

}  // namespace puna::cluster
