#include "runtime/embed.h"

#include <algorithm>
#include <cmath>

namespace puna {
namespace {

void normalize(std::vector<float>& vector, int norm) {
  double largest = 0;
  for (const float value : vector) largest = std::max<double>(largest, std::abs(value));
  if (norm < 0 || largest == 0) return;
  double sum = 0;
  for (const float value : vector) sum += std::pow(std::abs(value) / largest, norm);
  const double divisor = norm == 0 ? largest / 32760 : largest * std::pow(sum, 1.0 / norm);
  for (float& value : vector) value = static_cast<float>(value / divisor);
}

/// One label's logit is the score, and of several, the probability of the one that means "relevant". An encoder's
/// labels rise with relevance, while a decoder's are "yes" and "no".
float score_of(std::span<const float> logits, bool is_decoder) {
  if (logits.size() == 1) return logits[0];
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - (is_decoder ? logits.front() : logits.back()));
  return static_cast<float>(1 / sum);
}

class Pooler final : public Listener {
 public:
  Pooler(const EmbeddingOptions& options, size_t tokens, bool is_decoder, std::function<void(Embedding)> done)
      : options_(options), tokens_(tokens), is_decoder_(is_decoder), done_(std::move(done)) {}

  std::optional<Token> accept(size_t index, std::span<const float> row) override {
    if (!std::ranges::all_of(row, [](float value) { return std::isfinite(value); })) {
      fail("the model computed NaN or infinity; its weights or settings are damaged");
    }
    if (options_.pooling == Pooling::rank) {
      vectors_ = {{score_of(row, is_decoder_)}};
      return std::nullopt;
    }
    row = row.first(options_.dimensions.value_or(row.size()));
    if (options_.pooling == Pooling::mean) {
      sums_.resize(row.size());
      for (size_t column = 0; column < row.size(); ++column)
        sums_[column] += row[column] / static_cast<double>(tokens_);
      if (index + 1 == tokens_) vectors_.emplace_back(sums_.begin(), sums_.end());
    } else if (options_.pooling != Pooling::first || index == 0) {
      vectors_.emplace_back(row.begin(), row.end());
    }
    return std::nullopt;
  }

  void end(const JobEnd& end) override {
    const bool is_pooled = options_.pooling != Pooling::none && options_.pooling != Pooling::rank;
    if (is_pooled && !vectors_.empty()) normalize(vectors_.front(), options_.norm);
    done_({std::move(vectors_), end});
  }

 private:
  EmbeddingOptions options_;
  size_t tokens_;
  bool is_decoder_;
  std::function<void(Embedding)> done_;
  std::vector<double> sums_;
  std::vector<std::vector<float>> vectors_;
};

Wanted rows_for(Pooling pooling, bool is_causal) {
  if (pooling == Pooling::rank) return is_causal ? Wanted::last : Wanted::first;
  return pooling == Pooling::last ? Wanted::last : pooling == Pooling::first ? Wanted::first : Wanted::all;
}

void require_ranking(const LoadedModel& model) {
  if (model.decoder().width(Output::scores) > 0) return;
  fail("the model has no scoring head (the tensor cls.output.weight), so it cannot rank; use a reranker that has one");
}

MarkedText fill_ranking_template(std::string_view rest, std::string_view query, std::string_view document) {
  MarkedText prompt;
  const auto take = [&](std::string_view name, std::string_view text) {
    if (!rest.starts_with(name)) return false;
    if (!text.empty()) prompt.literal.push_back({prompt.text.size(), prompt.text.size() + text.size()});
    prompt.text += text;
    rest.remove_prefix(name.size());
    return true;
  };
  while (!rest.empty()) {
    if (take("{query}", query) || take("{document}", document)) continue;
    prompt.text += rest.front();
    rest.remove_prefix(1);
  }
  return prompt;
}

}  // namespace

Pooling choose_pooling(const LoadedModel& model, std::optional<Pooling> given) {
  if (given == Pooling::rank) require_ranking(model);
  if (given) return *given;
  if (model.facts().pooling != Pooling::none) return model.facts().pooling;
  return model.decoder().width(Output::scores) > 0 ? Pooling::rank : Pooling::last;
}

TokenPair embedding_input(const LoadedModel& model, std::string_view text) {
  return {.tokens = model.tokenizer().encode(text, {.add_special = true})};
}

TokenPair ranking_input(const LoadedModel& model, std::string_view query, std::string_view document) {
  require_ranking(model);
  const std::string& form = model.facts().ranking_template;
  if (form.empty()) return model.tokenizer().encode_pair(query, document);
  return {.tokens = model.tokenizer().encode(fill_ranking_template(form, query, document), {.parse_special = true})};
}

Job embedding_job(const LoadedModel& model, TokenPair input, const EmbeddingOptions& options,
                  std::function<void(Embedding)> done) {
  const size_t count = input.tokens.size();
  if (model.decoder().width(Output::embeddings) == 0) fail("the model only writes replies, and gives no embeddings");
  if (count == 0) fail("the input is empty");
  model.decoder().check(input.tokens);
  if (count > model.context()) {
    throw ContextError(fmt::format("the input has {} tokens, but the context holds {}", count, model.context()), count);
  }
  if (options.pooling == Pooling::rank) require_ranking(model);
  return {.tokens = std::move(input.tokens),
          .segments = std::move(input.segments),
          .output = options.pooling == Pooling::rank ? Output::scores : Output::embeddings,
          .wanted = rows_for(options.pooling, model.decoder().is_causal()),
          .listener = std::make_shared<Pooler>(options, count, model.decoder().is_causal(), std::move(done))};
}

}  // namespace puna
