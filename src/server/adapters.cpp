#include "server/adapters.h"

#include <algorithm>
#include <cmath>

#include "server/routes.h"

namespace puna::server {

AdapterScales Adapters::read(const Field& list) const {
  AdapterScales scales(loaded_.size());
  for (const Field& item : list.items()) {
    const double scale = item["scale"].number(0);
    if (loaded_.empty() && scale == 0) continue;
    if (loaded_.empty()) item.refuse("no adapter is loaded; start the server with --lora");
    if (std::abs(scale) > most_adapter_scale)
      item["scale"].fail_expecting(fmt::format("a number from -{0} to {0}", most_adapter_scale));
    scales[static_cast<size_t>(item["id"].integer(0, std::ssize(loaded_) - 1))] = static_cast<float>(scale);
  }
  // Only states of the program's own scales are saved.
  return std::ranges::equal(scales, loaded_, {}, {}, &AdapterChoice::scale) ? AdapterScales() : scales;
}

AdapterScales Adapters::scales_for(const Field& list) const {
  // Some clients always send the field.
  if (!list.items().empty()) return read(list);
  const std::lock_guard lock(mutex_);
  return current_;
}

void Adapters::set(const Field& list) {
  const std::lock_guard lock(mutex_);
  current_ = read(list);
}

Json Adapters::describe() const {
  const AdapterScales scales = scales_for({});
  Json all = Json::array();
  for (size_t id = 0; id < loaded_.size(); ++id) {
    const float scale = scales.empty() ? loaded_[id].scale : scales[id];
    all.push(Json::object({{"id", id}, {"path", loaded_[id].path.string()}, {"scale", scale}}));
  }
  return all;
}

void list_adapters(const Visit& visit, const Field& body) {
  visit.exchange->send_json(named_model(visit, body)->adapters().describe());
}

void set_adapters(const Visit& visit, const Field& body) {
  named_model(visit, body)->adapters().set(body);
  visit.exchange->send_json(Json::object({{"success", true}}));
}

}  // namespace puna::server
