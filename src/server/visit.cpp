#include "server/visit.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/strings.h"
#include "options/option_table.h"
#include "server/form.h"

namespace puna::server {
namespace {

/// Whatever may still answer a request holds its exchange, and so its model.
class LeasedExchange final : public Exchange, public std::enable_shared_from_this<LeasedExchange> {
 public:
  LeasedExchange(std::shared_ptr<Exchange> exchange, ModelPool::Lease lease)
      : exchange_(std::move(exchange)), lease_(std::move(lease)) {}

  void send(Response response) override { exchange_->send(std::move(response)); }
  void open_stream(Stream kind) override { exchange_->open_stream(kind); }
  void write(std::string text) override { exchange_->write(std::move(text)); }
  void close_stream() override { exchange_->close_stream(); }
  void post(std::function<void()> action) override { exchange_->post(std::move(action)); }
  void offload(std::function<void()> action) override { exchange_->offload(std::move(action)); }

  /// A client may still be reading its answer when the model has gone.
  void watch(std::function<void(Flow)> changed) override {
    exchange_->watch([weak = weak_from_this(), changed = std::move(changed)](Flow flow) {
      if (const auto self = weak.lock()) changed(flow);
    });
  }

 private:
  std::shared_ptr<Exchange> exchange_;
  ModelPool::Lease lease_;
};

void announce(StatusEvents& events, const ModelState& state, bool is_logged) {
  Json data = Json::object({{"status", status_name(state.status)}});
  if (!state.failure.empty()) data.add({{"failed", true}, {"exit_code", 1}, {"error", state.failure}});
  if (!state.failure.empty() && is_logged)
    log::warning("{} failed to load: {}", quote(state.model->name()), state.failure);
  events.publish(Json::object({{"model", state.model->name()}, {"event", "model_status"}, {"data", data}}));
}

/// Clients of whisper-server name no model, and many of OpenAI's can name only its own.
ModelPool::Model speech_model(const Visit& visit, std::string_view name) {
  for (const FormPart& part : read_form(*visit.request)) name = part.name == "model" ? trim(part.content) : name;
  if (!name.empty() && (name != "whisper-1" || visit.host.models.find(name))) return named_model(visit, name);
  visit.host.models.refresh();
  for (const ModelPool::Model& model : visit.host.models.all()) {
    if (const auto card = model->card(); card && card->work == ModelCard::Work::speech) return model;
  }
  throw ApiError(404, "no model here transcribes; `puna pull openai/whisper-base` fetches one", "model");
}

void require_loadable(const Visit& visit, const ModelPool::Model& model) {
  if (!visit.host.is_router()) return;
  const std::optional<std::string> wish = visit.request->parameter("autoload");
  if (wish && !find_boolean(*wish))
    throw ApiError(400, "autoload: expected true or false, found " + quote(*wish), "autoload");
  if (wish ? parse_boolean(*wish) : visit.host.loads_on_demand) return;
  if (visit.host.pool.state(model).status == ModelStatus::unloaded)
    throw ApiError(400, fmt::format("model is not loaded; POST /models/load loads {}", quote(model->name())), "model");
}

void call(const Visit& visit, const Field& body, ModelPool::Lease lease,
          const std::function<void(const Call&)>& route) {
  Service& service = *lease;
  if (service.model().speech() && (visit.need == Need::text || visit.need == Need::list))
    throw ApiError(501, "this model only transcribes speech, at /v1/audio/transcriptions");
  if (!service.model().speech() && visit.need == Need::speech)
    throw ApiError(501, "this model does not transcribe; serve one such as openai/whisper-base");
  route({service, *visit.request, body, visit.rest, std::make_shared<LeasedExchange>(visit.exchange, std::move(lease)),
         visit.dialect, visit.arrival});
}

ApiError load_failure(const ServedModel& model, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return {500, fmt::format("model {} failed to load: {}", quote(model.name()), error.what())};
  }
}

}  // namespace

Host::Host(ModelFinder finder, PoolOptions pool_options, AccessOptions access_options)
    : access(std::move(access_options)),
      // The one model's first failure ends the program, with its own message.
      pool(std::move(pool_options),
           [this](const ModelState& state) { announce(events, state, is_router() || state.portrait); }),
      models(std::move(finder), pool, events) {}

void Visit::answer(const std::function<void(const Field&)>& route) const {
  try {
    const bool has_json = request->method == "POST" && need != Need::speech;
    const JsonDocument document(has_json ? std::string_view(request->body) : "", "the body",
                                has_json && need == Need::list);
    route(document.root());
  } catch (const std::exception&) {
    exchange->send(ApiError::from(std::current_exception(), 400).response(dialect));
  }
}

void Visit::answer_on_worker(void (*route)(const Visit&)) const {
  exchange->offload([visit = *this, route] { visit.answer([&](const Field& /*body*/) { route(visit); }); });
}

ModelPool::Model named_model(const Visit& visit, std::string_view name) {
  ModelList& models = visit.host.models;
  if (!visit.host.is_router()) return models.all().front();
  if (name.empty()) throw ApiError(400, "model name is missing from the request; GET /models lists them", "model");
  // A GET may be on the transport's thread, which must not wait for the disk.
  if (visit.request->method == "POST") {
    if (const ModelPool::Model known = models.find(name); !known || known->is_stale()) models.refresh();
  }
  if (ModelPool::Model model = models.find(name)) return model;
  const std::vector<ModelPool::Model> all = models.all();
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const ModelPool::Model& model : all) names.push_back(model->name());
  const std::string suggestion = suggest(name, names);
  throw ApiError(404,
                 fmt::format("model {} not found{}", quote(name),
                             suggestion.empty() ? "; GET /models lists them, and `puna pull` adds one" : suggestion),
                 "model");
}

ModelPool::Model named_model(const Visit& visit, const Field& body) {
  if (!visit.host.is_router()) return named_model(visit, "");
  const std::string in_query = visit.request->parameter("model").value_or("");
  if (visit.need == Need::speech) return speech_model(visit, in_query);
  if (visit.need == Need::list) return named_model(visit, in_query);
  const bool is_old_form = visit.dialect == Dialect::ollama && body["model"].text("").empty();
  return named_model(visit, body[is_old_form ? "name" : "model"].text(in_query));
}

void with_model(const Visit& visit, const Field& body, const ModelPool::Model& model,
                const std::function<void(const Call&)>& route) {
  require_loadable(visit, model);
  ModelPool& pool = visit.host.pool;
  const ModelPool::Request request = pool.new_request();
  visit.exchange->watch([&pool, request](Flow flow) {
    if (flow == Flow::gone) pool.cancel(request);
  });
  // The body is parsed again after the wait, since its parsed form is many times its size.
  const auto go_on = [visit, model, route](ModelPool::Lease lease, const std::exception_ptr& failure) {
    if (failure) return visit.exchange->send(load_failure(*model, failure).response(visit.dialect));
    visit.exchange->post([visit, route, lease = std::move(lease)] {
      visit.exchange->offload(
          [visit, route, lease] { visit.answer([&](const Field& parsed) { call(visit, parsed, lease, route); }); });
    });
  };
  if (ModelPool::Lease lease = pool.acquire(request, model, go_on)) call(visit, body, std::move(lease), route);
}

}  // namespace puna::server
