#include <openssl/evp.h>

#include <algorithm>
#include <numeric>

#include "runtime/embed.h"
#include "server/ollama.h"
#include "server/prompt_fields.h"
#include "server/routes.h"

namespace puna::server {
namespace {

constexpr size_t most_inputs = 16384;
constexpr size_t most_numbers = size_t{1} << 25;       // in an answer
constexpr size_t most_query_bytes = size_t{16} << 20;  // over all the documents

struct Input {
  TokenPair tokens;
  std::string name;  // of its field
};

using Vectors = std::vector<std::vector<float>>;
/// Gets the vectors of each input, and the number of their tokens.
using Describe = std::function<Json(const std::vector<Vectors>&, size_t)>;

/// A request's results, until the last has come.
struct Gathering {
  Service& service;
  std::shared_ptr<Exchange> exchange;
  Dialect dialect;
  Describe describe;
  Service::Ticket ticket;
  std::shared_ptr<JobControl> control = std::make_shared<JobControl>();
  std::vector<Vectors> results;
  size_t tokens = 0;
  size_t finished = 0;
  std::exception_ptr failure;

  void take(const std::shared_ptr<Gathering>& self, size_t index, Embedding result) {
    results[index] = std::move(result.vectors);
    if (!failure) failure = result.end.failure;
    if (++finished < results.size()) return;
    ticket.reset();
    if (control->is_cancelled) return;
    if (failure) return exchange->send(ApiError::from(failure, 500).response(dialect));
    service.metrics().record({.prompt_tokens = tokens});
    answer_later(exchange, dialect, [self] { return self->describe(self->results, self->tokens); });
  }
};

void gather(const Call& call, std::vector<Input> inputs, const EmbeddingOptions& options, Describe describe) {
  if (inputs.empty()) return call.exchange->send_json(describe({}, 0));
  const LoadedModel& model = call.service.model();
  const auto all = std::make_shared<Gathering>(
      Gathering{call.service, call.exchange, call.dialect, std::move(describe), call.service.take_ticket()});
  all->results.resize(inputs.size());
  const AdapterScales scales = call.service.adapters().scales_for(call.body["lora"]);
  std::vector<Job> jobs;
  for (Input& input : inputs) {
    all->tokens += input.tokens.tokens.size();
    const auto done = [all, index = jobs.size()](Embedding result) {
      all->exchange->post(
          [all, index, result = std::move(result)]() mutable { all->take(all, index, std::move(result)); });
    };
    try {
      jobs.push_back(embedding_job(model, std::move(input.tokens), options, done));
      jobs.back().options.adapter_scales = scales;
    } catch (const ContextError& error) {
      throw ApiError::past_context(error.tokens, model.context(), input.name);
    } catch (const Error& error) {
      throw ApiError(400, fmt::format("{}: {}", input.name, error.what()), input.name);
    }
  }
  const size_t width =
      options.pooling == Pooling::rank ? 1 : options.dimensions.value_or(model.decoder().width(Output::embeddings));
  if ((options.pooling == Pooling::none ? all->tokens : jobs.size()) * width > most_numbers) {
    throw ApiError(
        400, fmt::format("input: the answer would hold more than {} numbers; send fewer texts at a time", most_numbers),
        "input");
  }
  call.service.submit(std::move(jobs), all->control, *call.exchange);
}

std::vector<Input> read_inputs(const Call& call, const Field& source) {
  const LoadedModel& model = call.service.model();
  // Such vectors are poor, and a client that asks for them has more likely been given the wrong address. Ollama's
  // apps expect them, though.
  if (model.can_generate() && !call.service.options().embeds && call.dialect != Dialect::ollama)
    throw ApiError(501, "a model that generates embeds only if the server is started with --embeddings");
  if (call.service.pooling() == Pooling::rank) throw ApiError(501, "the model is a reranker; use /v1/rerank");
  std::vector<Input> inputs;
  for (const Field& field : split_inputs(source, most_inputs)) {
    inputs.push_back({field.is(Field::Kind::text) ? embedding_input(model, field.text())
                                                  : TokenPair{.tokens = read_mixed_tokens(field, model, {})},
                      field.name()});
  }
  return inputs;
}

std::vector<Input> read_inputs(const Call& call) { return read_inputs(call, call.body.any_of({"input", "content"})); }

EmbeddingOptions read_options(const Call& call) {
  const Field norm = call.body["embd_normalize"];
  return {.pooling = call.service.pooling(),
          .norm = norm ? static_cast<int>(norm.integer(-1, 100)) : call.service.options().embedding_norm,
          .dimensions = call.body["dimensions"].count(1, call.service.model().decoder().width(Output::embeddings))};
}

std::string to_base64(std::span<const float> values) {
  std::string text((values.size_bytes() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(values.data()),
                  static_cast<int>(values.size_bytes()));
  return text;
}

Json describe_list(std::string_view model, std::string_view key, const Json& items, size_t tokens) {
  return Json::object({{"object", "list"},
                       {"model", model},
                       {key, items},
                       {"usage", Json::object({{"prompt_tokens", tokens}, {"total_tokens", tokens}})}});
}

/// In this dialect a long text is cut unless the request says otherwise. It keeps the model's end tokens.
void gather_for_ollama(const Call& call, const Field& source, EmbeddingOptions options, Describe describe) {
  const LoadedModel& model = call.service.model();
  if (options.pooling == Pooling::none) fail("this route gives one vector for each input, but the pooling is none");
  const bool is_empty = source.is(Field::Kind::array) ? source.items().empty() : !source || source.dump() == R"("")";
  std::vector<Input> inputs = is_empty ? std::vector<Input>() : read_inputs(call, source);
  const auto kept = static_cast<std::ptrdiff_t>(std::min(model.tokenizer().special().suffix.size(), model.context()));
  for (Input& input : inputs) {
    std::vector<Token>& tokens = input.tokens.tokens;
    if (tokens.size() > model.context() && call.body["truncate"].boolean(true))
      tokens.erase(tokens.begin() + static_cast<std::ptrdiff_t>(model.context()) - kept, tokens.end() - kept);
  }
  gather(call, std::move(inputs), options, std::move(describe));
}

void embed_many(const Call& call) {
  const auto start = call.arrival;
  gather_for_ollama(call, call.body["input"], read_options(call),
                    [start, load_time = Seconds(std::chrono::steady_clock::now() - start),
                     name = std::string(call.body["model"].text(call.service.name()))](
                        const std::vector<Vectors>& results, size_t tokens) {
                      Json vectors = Json::array();
                      for (const Vectors& result : results) vectors.push(Json::array_of(result.front()));
                      return Json::object({{"model", name},
                                           {"embeddings", vectors},
                                           {"total_duration", nanoseconds(std::chrono::steady_clock::now() - start)},
                                           {"load_duration", nanoseconds(load_time)},
                                           {"prompt_eval_count", tokens}});
                    });
}

/// Ollama's older route, whose vector is not normalised.
void embed_one(const Call& call) {
  const Field source = call.body["prompt"];
  if (source && !source.is(Field::Kind::text)) source.fail_expecting("a string");
  gather_for_ollama(
      call, source, {.pooling = call.service.pooling(), .norm = -1},
      [](const std::vector<Vectors>& results, size_t /*tokens*/) {
        return Json::object({{"embedding", results.empty() ? Json::array() : Json::array_of(results[0][0])}});
      });
}

}  // namespace

void ollama_embed(const Visit& visit, const Field& body) {
  with_model(visit, body, ollama_model(visit, body), embed_many);
}

void ollama_embeddings(const Visit& visit, const Field& body) {
  with_model(visit, body, ollama_model(visit, body), embed_one);
}

void embeddings(const Call& call) {
  std::vector<Input> inputs = read_inputs(call);
  if (call.service.pooling() == Pooling::none)
    fail("this route gives one vector for each input, but the pooling is none; use /embeddings");
  const Field format = call.body["encoding_format"];
  const bool is_packed = format && format.choice({"float", "base64"}) == 1;
  gather(call, std::move(inputs), read_options(call),
         [is_packed, model = call.service.name()](const std::vector<Vectors>& results, size_t tokens) {
           Json data = Json::array();
           for (size_t index = 0; index < results.size(); ++index) {
             const std::vector<float>& vector = results[index].front();
             data.push(Json::object({{"object", "embedding"},
                                     {"index", index},
                                     {"embedding", is_packed ? Json(to_base64(vector)) : Json::array_of(vector)}}));
           }
           return describe_list(model, "data", data, tokens);
         });
}

void native_embeddings(const Call& call) {
  gather(call, read_inputs(call), read_options(call), [](const std::vector<Vectors>& results, size_t /*tokens*/) {
    Json list = Json::array();
    for (size_t index = 0; index < results.size(); ++index) {
      Json vectors = Json::array();
      for (const std::vector<float>& vector : results[index]) vectors.push(Json::array_of(vector));
      list.push(Json::object({{"index", index}, {"embedding", vectors}}));
    }
    return list;
  });
}

void rerank(const Call& call) {
  const LoadedModel& model = call.service.model();
  if (model.decoder().width(Output::scores) == 0)
    throw ApiError(501, "the model has no scoring head, so it cannot rank; serve a reranker");
  const std::string_view query = call.body["query"].text();
  const Field documents = call.body.any_of({"documents", "texts"});
  if (!documents) documents.fail_expecting("an array");
  if (query.size() * documents.items(most_inputs).size() > most_query_bytes) {
    call.body["query"].refuse(
        fmt::format("repeated for each document, it is larger than {}", format_bytes(most_query_bytes)));
  }
  const bool is_bare = documents.name() == "texts";
  const bool shows_texts = call.body.any_of({"return_documents", "return_text"}).boolean(false);
  std::vector<Input> inputs;
  std::vector<std::string> texts;
  for (const Field& document : documents.items(most_inputs)) {
    const std::string_view text = document.is(Field::Kind::object) ? document["text"].text() : document.text();
    // The query is repeated for each document, so a long one must be found out at the first.
    const size_t count =
        inputs.emplace_back(Input{ranking_input(model, query, text), document.name()}).tokens.tokens.size();
    if (count > model.context()) throw ApiError::past_context(count, model.context(), document.name());
    if (shows_texts) texts.emplace_back(text);
  }
  const size_t most = call.body["top_n"].count().value_or(SIZE_MAX);
  gather(call, std::move(inputs), {.pooling = Pooling::rank},
         [=, name = call.service.name()](const std::vector<Vectors>& scores, size_t tokens) {
           std::vector<size_t> ranking(scores.size());
           std::iota(ranking.begin(), ranking.end(), 0);
           std::stable_sort(ranking.begin(), ranking.end(),
                            [&](size_t left, size_t right) { return scores[left][0][0] > scores[right][0][0]; });
           ranking.resize(std::min(most, ranking.size()));
           Json results = Json::array();
           for (const size_t index : ranking) {
             Json result =
                 Json::object({{"index", index}, {is_bare ? "score" : "relevance_score", scores[index][0][0]}});
             if (shows_texts)
               result.add(is_bare ? "text" : "document",
                          is_bare ? Json(texts[index]) : Json::object({{"text", texts[index]}}));
             results.push(result);
           }
           return is_bare ? results : describe_list(name, "results", results, tokens);
         });
}

}  // namespace puna::server
