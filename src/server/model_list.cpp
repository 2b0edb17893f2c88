#include "server/model_list.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace puna::server {

ModelList::ModelList(ModelFinder finder, ModelPool& pool, StatusEvents& events)
    : finder_(std::move(finder)), pool_(pool), events_(events) {
  refresh();
}

std::vector<ModelList::Model> ModelList::all() const {
  const std::scoped_lock lock(mutex_);
  return models_;
}

void ModelList::refresh(bool rereads_presets) {
  const std::scoped_lock refreshing(refresh_mutex_);
  const std::vector<Model> before = all();
  std::vector<Model> now;
  for (ModelSource& source : finder_(rereads_presets)) {
    const auto same = std::ranges::find_if(before, [&](const Model& model) { return model->matches(source); });
    now.push_back(same != before.end() ? *same : std::make_shared<ServedModel>(std::move(source)));
  }
  if (now == before) return;
  {
    const std::scoped_lock lock(mutex_);
    models_ = now;
  }
  for (const Model& model : before) {
    if (std::ranges::find(now, model) == now.end()) pool_.unload(model);
  }
  events_.publish(Json::object({{"model", "*"}, {"event", "models_reload"}}));
}

ModelList::Model ModelList::find(std::string_view name) const {
  const std::vector<Model> models = all();
  const auto only_one = [&](const auto& is_meant) -> Model {
    const auto has_name = [&](const Model& model) { return std::ranges::any_of(model->options().names, is_meant); };
    return std::ranges::count_if(models, has_name) == 1 ? *std::ranges::find_if(models, has_name) : nullptr;
  };
  if (Model model = only_one([&](const std::string& own) { return own == name; })) return model;
  constexpr std::string_view latest = ":latest";
  std::string loose = lower_case(name);
  if (loose.ends_with(latest)) loose.resize(loose.size() - latest.size());
  if (Model model = only_one([&](const std::string& own) { return lower_case(own) == loose; })) return model;
  return only_one([&](const std::string& own) { return lower_case(own).starts_with(loose + ':'); });
}

}  // namespace puna::server
