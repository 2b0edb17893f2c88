#include "capi/options.h"
#include "capi/stream.h"
#include "cli/runtime_options.h"
#include "runtime/embed.h"

using namespace puna;
using namespace puna::capi;

namespace {

/// Ends the stream when the last of its jobs has, on the engine's thread.
struct VectorWriter {
  std::shared_ptr<Channel> channel;
  size_t unfinished = 0;

  void take(size_t index, Embedding embedding) {
    if (embedding.end.failure) channel->close(embedding.end.failure);
    try {
      for (std::vector<float>& vector : embedding.vectors)
        channel->send({.fields = {.kind = PUNA_EVENT_VECTOR, .index = index}, .values = std::move(vector)});
    } catch (const std::bad_alloc&) {
      channel->close(std::current_exception());
    }
    if (--unfinished == 0) channel->close(nullptr);
  }
};

void start_embedding(const puna_stream& stream, std::span<const char* const> texts, const size_t* sizes,
                     const EmbeddingOptions& options, const std::function<TokenPair(std::string_view)>& input_of) {
  const auto writer = std::make_shared<VectorWriter>(VectorWriter{stream.channel, texts.size()});
  std::vector<Job> jobs;
  for (size_t index = 0; index < texts.size(); ++index) {
    const std::string name = fmt::format("texts[{}]", index);
    const std::string_view text = utf8(texts[index], sizes == nullptr ? PUNA_TERMINATED : sizes[index], name);
    try {
      jobs.push_back(embedding_job(stream.model->loaded(), input_of(text), options,
                                   std::bind_front(&VectorWriter::take, writer, index)));
    } catch (const ContextError& error) {
      throw ContextError(fmt::format("{}: {}", name, error.what()), error.tokens);
    } catch (const Error& error) {
      fail("{}: {}", name, error.what());
    }
  }
  if (jobs.empty()) stream.channel->close(nullptr);
  stream.submit(std::move(jobs));
}

}  // namespace

puna_error* puna_embed(puna_model* model, const char* const* texts, const size_t* sizes, size_t count,
                       const puna_options* options, puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    const LoadedModel& loaded = own.model->loaded();
    const size_t width = loaded.decoder().width(Output::embeddings);
    if (width == 0 || loaded.speech()) fail_usage("the model gives no embeddings");
    EmbeddingOptions embedding;
    std::optional<Pooling> pooling;
    Options table("embedding");
    cli::add_embedding_options(table, pooling, embedding.norm);
    table.add("--dimensions N", "", store(embedding.dimensions, 1, width));
    table.read(options);
    embedding.pooling = choose_pooling(loaded, pooling);
    if (embedding.pooling == Pooling::rank) fail_usage("a reranker scores texts against a query; rank them instead");
    start_embedding(own, items(texts, count, "texts"), sizes, embedding,
                    [&](std::string_view text) { return embedding_input(loaded, text); });
  });
}

puna_error* puna_rank(puna_model* model, const char* query, size_t query_size, const char* const* texts,
                      const size_t* sizes, size_t count, const puna_options* options, puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    const LoadedModel& loaded = own.model->loaded();
    const std::string_view question = utf8(query, query_size, "query");
    Options("ranking").read(options);
    start_embedding(own, items(texts, count, "texts"), sizes, {.pooling = choose_pooling(loaded, Pooling::rank)},
                    [&](std::string_view text) { return ranking_input(loaded, question, text); });
  });
}
