#include "server/reply_fields.h"

#include <cmath>

#include "options/values.h"
#include "server/format_fields.h"
#include "server/prompt_fields.h"

namespace puna::server {
namespace {

using Kind = Field::Kind;

constexpr size_t most_stops = 256;
constexpr size_t longest_stop = 4096;
constexpr size_t most_biases = size_t{1} << 18;

void add_bias(SamplerSettings& settings, const std::vector<Token>& tokens, const Field& value) {
  const bool is_ban = value.is(Kind::boolean) && !value.boolean();
  if (!is_ban && !(value.is(Kind::number) && std::abs(value.number()) <= 1e30))
    value.fail_expecting("a number, or false to ban the token");
  if (settings.logit_bias.size() + tokens.size() > most_biases)
    value.refuse(fmt::format("at most {} tokens can have a bias", most_biases));
  for (const Token token : tokens)
    settings.logit_bias.push_back({token, is_ban ? -INFINITY : static_cast<float>(value.number())});
}

/// Pairs or an object. Text stands for all its tokens.
void read_biases(const Field& field, const LoadedModel& model, SamplerSettings& settings) {
  settings.logit_bias.clear();
  if (field.is(Kind::array)) {
    for (const Field& item : field.items()) {
      const std::vector<Field> pair = item.items(2);
      if (pair.size() != 2) item.fail_expecting("a token and its bias");
      add_bias(
          settings,
          pair[0].is(Kind::text) ? model.tokenizer().encode(pair[0].text()) : std::vector{read_token(pair[0], model)},
          pair[1]);
    }
    return;
  }
  for (const auto& [key, value] : field.members()) {
    const bool is_id = !key.empty() && key != "-" &&
                       key.find_first_not_of("0123456789", key.starts_with('-') ? 1 : 0) == std::string_view::npos;
    add_bias(settings,
             is_id ? std::vector{parse_value<Token>(key, 0, model.sampler_vocabulary().size - 1)}
                   : model.tokenizer().encode(key),
             value);
  }
}

void read_sampler_field(const SamplerSetting& setting, const Field& field, const LoadedModel& model,
                        SamplerSettings& settings) {
  if (setting.field == "logit_bias") {
    read_biases(field, model, settings);
  } else if (setting.field == "ignore_eos") {
    settings.ignore_eos = field.boolean();
  } else if (setting.field == "dry_sequence_breakers") {
    settings.dry_breakers.emplace();
    for (const Field& item : field.items()) setting.set(settings, item.text());
  } else if (setting.field == "samplers" && field.is(Kind::text)) {
    set_stages_by_letter(settings, field.text());
  } else if (setting.field == "samplers") {
    std::string names;
    for (const Field& item : field.items()) {
      // Clients list these in their default order, and they do nothing unless a field that is refused turns them on.
      if (item.text() != "adaptive_p" && item.text() != "tfs_z") names.append(item.text()) += ';';
    }
    setting.set(settings, names);
  } else {
    const bool is_whole = field.number() == std::floor(field.number()) && std::abs(field.number()) < 0x1p63;
    setting.set(settings, is_whole ? std::to_string(field.integer(INT64_MIN, INT64_MAX)) : field.dump());
  }
}

void read_samplers(const Field& body, const LoadedModel& model, SamplerSettings& settings) {
  for (const SamplerSetting& setting : sampler_table()) {
    const Field field = body[setting.field];
    if (setting.field.empty() || !field) continue;
    try {
      read_sampler_field(setting, field, model, settings);
    } catch (const UsageError& error) {
      field.refuse(error.what());
    }
  }
}

std::vector<std::string> read_stops(const Field& field) {
  std::vector<std::string> stops;
  for (const Field& item : field.is(Kind::text) ? std::vector{field} : field.items(most_stops)) {
    if (stops.emplace_back(item.text()).size() > longest_stop)
      item.fail_expecting(fmt::format("at most {} bytes", longest_stop));
  }
  return stops;
}

/// The known fields that would change the answer.
void refuse_unsupported(const Field& body) {
  if (const Field tail = body["tfs_z"]; tail.number(1) < 1)
    tail.refuse("tail-free sampling is not supported; use min_p");
  if (const Field target = body["adaptive_target"]; target.number(-1) >= 0)
    target.refuse("adaptive-p is not supported; use min_p or mirostat");
}

}  // namespace

ReasoningFormat parse_reasoning_format(std::string_view name) {
  const size_t index = parse_choice(name, {"auto", "deepseek", "none", "deepseek-legacy"});
  return index < 2 ? ReasoningFormat::apart : index == 2 ? ReasoningFormat::in_text : ReasoningFormat::both;
}

void read_sampling(const Field& object, const LoadedModel& model, ReplyOptions& options) {
  refuse_unsupported(object);
  read_samplers(object, model, options.sampling);
  if (const Field stops = object.any_of({"stop", "stop_sequences"})) options.stops = read_stops(stops);
}

Order read_order(const Call& call, std::vector<Prompt> prompts, const Field& source, const Conversation* conversation) {
  const Field& body = call.body;
  const LoadedModel& model = call.service.model();
  require_generation(call);
  ReplyChoices defaults = call.service.options().reply;
  if (const Field keep = body["n_keep"]) defaults.keep = keep.count();
  Order order{.prompts = std::move(prompts), .source = source.name()};
  ReplyOptions& options = order.options = defaults.for_model(model, order.prompts.front().tokens.size());
  read_sampling(body, model, options);
  // Of these the last wins. -1 leaves the server's limit, as does -2, llama.cpp's "until the context is full".
  for (const auto* key : {"max_tokens", "max_output_tokens", "max_completion_tokens", "n_predict"}) {
    if (const Field most = body[key]; most.number(-1) != -2 && most.count()) options.most_tokens = most.count();
  }
  if (const size_t count = body["n_probs"].count(0, most_top_tokens).value_or(0); count > 0)
    options.top_log_probabilities = count;
  options.are_after_sampling = body["post_sampling_probs"].boolean(false);
  options.least_indentation = body["n_indent"].count().value_or(0);
  if (const double time = body["t_max_predict_ms"].number(0); time > 0) options.most_time = Seconds(time / 1000);
  options.job.reuses_cache = body["cache_prompt"].boolean(options.job.reuses_cache);
  options.job.adapter_scales = call.service.adapters().scales_for(body["lora"]);
  if (const std::optional<size_t> slot = body["id_slot"].count()) options.job.slot = *slot % model.concurrency();
  if (const Field most = body["speculative.n_max"] ? body["speculative.n_max"] : body["speculative"]["n_max"])
    options.job.most_drafts = most.count();
  options.rules = read_rules(call, order.prompts.front(), conversation);

  order.choices_each = body.any_of({"n", "n_cmpl"}).count(1, most_choices).value_or(1);
  order.streams = body["stream"].boolean(false);
  order.shows_progress = body["return_progress"].boolean(false);
  order.times_each_token = body["timings_per_token"].boolean(false);
  order.shows_usage = body["stream_options"]["include_usage"].boolean(false);
  return order;
}

}  // namespace puna::server
