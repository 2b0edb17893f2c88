#include "capi/stream.h"

using namespace puna;
using namespace puna::capi;

/// Each decode is a job for all the tokens, of which the prefix cache has the earlier ones.
struct puna_sequence {
  std::shared_ptr<Model> model;
  std::vector<Token> tokens;
};

namespace {

class LogitWriter final : public Listener {
 public:
  LogitWriter(std::shared_ptr<Channel> channel, size_t width) : channel_(std::move(channel)), width_(width) {}

  std::optional<Token> accept(size_t index, std::span<const float> row) override {
    channel_->send(
        {.fields = {.kind = PUNA_EVENT_LOGITS, .index = index}, .values = {row.data(), row.data() + width_}});
    return std::nullopt;
  }
  void end(const JobEnd& end) override { channel_->close(end.failure); }

 private:
  std::shared_ptr<Channel> channel_;
  size_t width_;  // without the padding of the model's head
};

std::vector<Token> extended(const puna_sequence& sequence, std::span<const Token> more) {
  const LoadedModel& model = sequence.model->loaded();
  model.decoder().check(more);
  const size_t length = sequence.tokens.size() + more.size();
  if (length == 0) fail_usage("the sequence is empty");
  if (length > model.context()) {
    throw ContextError(
        fmt::format("the sequence would have {} tokens, but the context holds {}", length, model.context()), length);
  }
  std::vector<Token> tokens = sequence.tokens;
  tokens.insert(tokens.end(), more.begin(), more.end());
  return tokens;
}

}  // namespace

puna_error* puna_sequence_new(puna_model* model, puna_sequence** sequence) {
  return guard([&] {
    puna_sequence*& made = result(sequence, "sequence");
    const LoadedModel& loaded = model_of(model)->loaded();
    if (!loaded.can_generate() || loaded.decoder().has_encoder())
      fail_usage("only a model that continues text gives logits for a sequence");
    made = new puna_sequence{model_of(model)};
  });
}

puna_error* puna_sequence_decode(puna_sequence* sequence, const puna_token* tokens, size_t count, size_t rows,
                                 puna_stream** stream) {
  return guard([&] {
    puna_stream*& made = result(stream, "stream");
    std::vector<Token> all = extended(required(sequence, "sequence"), items(tokens, count, "tokens"));
    if (rows > all.size()) fail_usage("rows is {}, but the sequence would have {} tokens", rows, all.size());
    auto own = std::make_unique<puna_stream>(sequence->model);
    const size_t width = own->model->loaded().sampler_vocabulary().size;
    own->submit({{.tokens = all,
                  .wanted = Wanted::all,
                  .first_wanted = all.size() - rows,
                  .options = {.most_drafts = 0},
                  .listener = std::make_shared<LogitWriter>(own->channel, width)}});
    sequence->tokens = std::move(all);
    made = own.release();
  });
}

puna_error* puna_sequence_truncate(puna_sequence* sequence, size_t length) {
  return guard([&] {
    std::vector<Token>& tokens = required(sequence, "sequence").tokens;
    if (length > tokens.size()) fail_usage("length is {}, but the sequence has {} tokens", length, tokens.size());
    tokens.resize(length);
  });
}

size_t puna_sequence_length(const puna_sequence* sequence) { return sequence == nullptr ? 0 : sequence->tokens.size(); }

void puna_sequence_free(puna_sequence* sequence) { delete sequence; }
