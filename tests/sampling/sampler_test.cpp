#include "sampling/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "base/strings.h"
#include "formats/metadata.h"
#include "sampling/logits.h"
#include "support/support.h"

namespace puna {
namespace {

using testing::fails_with;
using Weights = std::map<Token, double>;

constexpr std::array<Token, 1> ending = {0};
constexpr std::array<std::string_view, 8> pieces = {"a", "b", "c", "d", "e", ":\n", "<", ">"};

/// Request fields, such as "top_k=2 temperature=1", over settings in which every stage is neutral.
SamplerSettings settings_of(std::string_view fields) {
  SamplerChoices choices;
  for (const std::string_view field : split(fields, ' ')) {
    if (field.empty()) continue;
    const size_t equals = field.find('=');
    const auto setting = std::ranges::find(sampler_table(), field.substr(0, equals), &SamplerSetting::field);
    if (setting == sampler_table().end()) throw std::logic_error(std::string(field));
    choices.choose(*setting, field.substr(equals + 1));
  }
  return choices.over({.seed = 1, .temperature = 1, .top_k = 0, .top_p = 1, .min_p = 0});
}

Sampler make_sampler(std::string_view fields, size_t size, const std::vector<Token>& prompt = {}, uint64_t choice = 0) {
  return {settings_of(fields), {size, ending, [](Token token) { return pieces.at(token); }}, prompt, choice};
}

std::vector<float> logits_of(std::vector<float> probabilities) {
  for (float& value : probabilities) value = std::log(value);
  return probabilities;
}

std::vector<float> random_logits(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> logits(size);
  for (float& logit : logits) logit = std::normal_distribution<float>(0, 3)(random);
  return logits;
}

std::map<Token, float> shortlist(std::string_view fields, const std::vector<float>& logits,
                                 const std::vector<Token>& prompt = {}) {
  const Candidates candidates = make_sampler(fields, logits.size(), prompt).shortlist(logits);
  std::map<Token, float> result;
  for (size_t index = 0; index < candidates.size(); ++index)
    result[candidates.token(index)] = candidates.logits()[index];
  return result;
}

std::vector<Token> kept(std::string_view fields, const std::vector<float>& logits) {
  std::vector<Token> tokens;
  for (const auto& [token, logit] : shortlist(fields, logits)) tokens.push_back(token);
  return tokens;
}

std::vector<Token> draw_many(Sampler sampler, const std::vector<float>& logits, size_t count) {
  std::vector<Token> tokens(count);
  for (Token& token : tokens) token = sampler.sample(logits);
  return tokens;
}

/// Each count is binomial, and must be within four deviations of its mean.
void expect_frequencies(const std::vector<Token>& tokens, const Weights& weights) {
  double total = 0;
  for (const auto& [token, weight] : weights) total += weight;
  size_t counted = 0;
  for (const auto& [token, weight] : weights) {
    const double mean = static_cast<double>(tokens.size()) * weight / total;
    const auto count = std::ranges::count(tokens, token);
    EXPECT_NEAR(static_cast<double>(count), mean, 4 * std::sqrt(mean * (1 - weight / total))) << "token " << token;
    counted += count;
  }
  EXPECT_EQ(counted, tokens.size());
}

void expect_draws(std::string_view fields, const std::vector<float>& logits, const Weights& weights) {
  SCOPED_TRACE(fields);
  expect_frequencies(draw_many(make_sampler(fields, logits.size()), logits, 40'000), weights);
}

std::vector<float> five() { return logits_of({0.1F, 0.4F, 0.05F, 0.25F, 0.2F}); }

TEST(Sampler, DrawsWithTheExactProbabilities) {
  expect_draws("", five(), {{0, 0.1}, {1, 0.4}, {2, 0.05}, {3, 0.25}, {4, 0.2}});
  expect_draws("temperature=0.5", five(), {{0, 0.01}, {1, 0.16}, {2, 0.0025}, {3, 0.0625}, {4, 0.04}});
  expect_draws("top_k=3 temperature=2", five(), {{1, std::sqrt(0.4)}, {3, 0.5}, {4, std::sqrt(0.2)}});
  expect_draws("ignore_eos=true logit_bias=1-inf logit_bias=2+0.693147", five(), {{2, 0.1}, {3, 0.25}, {4, 0.2}});
  expect_draws("xtc_probability=0.25 xtc_threshold=0.3", logits_of({0.5F, 0.4F, 0.1F}),
               {{0, 0.75 * 0.5}, {1, 0.75 * 0.4 + 0.25 * 0.8}, {2, 0.75 * 0.1 + 0.25 * 0.2}});
}

TEST(Sampler, GivesALongTailItsShare) {
  std::vector<float> logits(2001, std::log(0.3F / 2000));
  logits[0] = std::log(0.7F);
  std::vector<Token> halves = draw_many(make_sampler("", logits.size()), logits, 10'000);
  for (Token& token : halves) token = (token + 999) / 1000;
  expect_frequencies(halves, {{0, 0.7}, {1, 0.15}, {2, 0.15}});
}

TEST(Sampler, NeighbouringSeedsAndChoicesAreIndependent) {
  const std::vector<float> coin = {0, 0};
  std::vector<Token> outcomes;
  for (size_t seed = 0; seed < 8000; seed += 2) {
    const auto first = [&](size_t offset, uint64_t choice) {
      return make_sampler("seed=" + std::to_string(seed + offset), 2, {}, choice).sample(coin);
    };
    outcomes.push_back(4 * first(0, 0) + 2 * first(1, 0) + first(0, 1));
  }
  expect_frequencies(outcomes, {{0, 1}, {1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1}, {6, 1}, {7, 1}});
}

TEST(Sampler, NoiseBelongsToTheTokenAndTheIndex) {
  const std::vector<Token> all = draw_many(make_sampler("", 5), five(), 500);
  const std::vector<Token> best = draw_many(make_sampler("top_k=3", 5, {1, 2, 3}), five(), 500);
  for (size_t index = 0; index < all.size(); ++index) {
    if (all[index] != 0 && all[index] != 2) {
      EXPECT_EQ(best[index], all[index]);
    }
  }
}

TEST(Sampler, ARandomSeedCanBeGivenBack) {
  const Sampler random = make_sampler("seed=-1", 5);
  EXPECT_EQ(draw_many(random, five(), 100),
            draw_many(make_sampler("seed=" + std::to_string(random.seed()), 5), five(), 100));
  EXPECT_NE(draw_many(random, five(), 100), draw_many(make_sampler("seed=4294967295", 5), five(), 100));
}

TEST(Filters, KeepWhatTheirDefinitionsSay) {
  const std::vector<std::pair<std::string_view, std::vector<Token>>> cases = {
      {"temperature=0", {1}},
      {"temperature=1e-40", {1}},
      {"top_k=2", {1, 3}},
      {"top_k=99", {0, 1, 2, 3, 4}},
      {"top_p=0", {1}},
      {"top_p=0.64", {1, 3}},
      {"top_p=0.66", {1, 3, 4}},
      {"top_p=0.1 min_keep=3", {1, 3, 4}},
      {"top_k=2 top_p=0.6", {1}},  // 0.4 of the 0.65 that is left
      {"top_k=2 top_p=0.6 samplers=top-p;top_k", {1, 3}},
      {"min_p=0.49", {1, 3, 4}},
      {"min_p=1", {1}},
      {"min_p=1 min_keep=2", {1, 3}},
      {"min_p=0.49 temperature=0.5 samplers=temp;min_p", {1}},
      {"typical_p=0.2", {3}},  // the entropy is 1.415, and the surprises 2.30, 0.92, 3.00, 1.39 and 1.61
      {"typical_p=0.3", {3, 4}},
      {"typical_p=0.5", {1, 3, 4}},
      {"top_n_sigma=0.9", {1, 3}},  // the deviation is 0.732, and the best leads by 1.39, 2.08, 0.47 and 0.69
      {"top_n_sigma=1", {1, 3, 4}},
      {"xtc_probability=1 xtc_threshold=0.15", {0, 2, 4}},
      {"xtc_probability=1 xtc_threshold=0.15 min_keep=4", {0, 1, 2, 3, 4}},
      {"xtc_probability=1 xtc_threshold=0.3", {0, 1, 2, 3, 4}},
      {"mirostat=2 mirostat_tau=1.1 top_k=1", {1, 3}},  // at most 2.2 bits
      {"mirostat=2 mirostat_tau=0", {1}},
  };
  for (const auto& [fields, tokens] : cases) EXPECT_EQ(kept(fields, five()), tokens) << fields;
}

TEST(Filters, AgreeWithAFullSort) {
  for (const size_t size : {1, 31, 32, 33, 1000, 5003}) {
    std::vector<float> logits = random_logits(size, size);
    for (float& logit : logits) logit = std::round(logit * 8) / 8;  // for ties
    std::vector<size_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return logits[index]; });
    for (const size_t count : {1, 2, 40, 999}) {
      EXPECT_EQ(find_largest(logits, count), std::vector(order.begin(), order.begin() + std::min(count, size)));
    }
    double rest = 0;
    for (const float logit : logits) rest += 0.99F * std::exp(static_cast<double>(logit));
    std::set<Token> nucleus;
    for (size_t rank = 0; rest > 0; rest -= std::exp(static_cast<double>(logits[order[rank++]]))) {
      nucleus.insert(static_cast<Token>(order[rank]));
    }
    EXPECT_EQ(kept("top_p=0.99", logits), std::vector(nucleus.begin(), nucleus.end()));
  }
}

TEST(Filters, DynamicTemperatureFollowsTheEntropy) {
  const std::vector<float> logits = logits_of({0.9F, 0.1F});
  const double evenness = -(0.9 * std::log2(0.9) + 0.1 * std::log2(0.1));
  EXPECT_NEAR(shortlist("dynatemp_range=0.5 dynatemp_exponent=2", logits)[1], logits[1] / (0.5 + evenness * evenness),
              1e-5);
}

TEST(Mirostat, HoldsTheSurpriseAtItsTarget) {
  std::vector<float> zipf(2000);
  for (size_t rank = 0; rank < zipf.size(); ++rank) zipf[rank] = -1.1F * std::log(static_cast<float>(rank + 1));
  // The paper's k, for mu = 6: (0.1 * 2^6 / (1 - 2000^-0.1))^(1 / 1.1) = 9.59.
  EXPECT_EQ(kept("mirostat=1 mirostat_tau=3", zipf).size(), 9);
  for (const std::string_view fields : {"mirostat=1 mirostat_tau=3", "mirostat=2 mirostat_tau=3"}) {
    Sampler sampler = make_sampler(fields, zipf.size());
    double bits = 0;
    for (int step = 0; step < 2000; ++step) {
      const Candidates candidates = sampler.shortlist(zipf);
      bits -= std::log2(Softmax(candidates.logits()).probability(sampler.sample(zipf)));
    }
    EXPECT_NEAR(bits / 2000, 3, 0.05) << fields;
  }
}

TEST(Penalties, CountTheLatestTokens) {
  using Logits = std::map<Token, float>;
  const std::string fields = "repeat_penalty=2 presence_penalty=0.5 frequency_penalty=0.25 repeat_last_n=";
  const std::vector<float> logits = {4, -4, 1, 8};
  const std::vector<Token> prompt = {2, 0, 1, 0};
  EXPECT_EQ(shortlist(fields + "3", logits, prompt), (Logits{{0, 1}, {1, -8.75}, {2, 1}, {3, 8}}));
  EXPECT_EQ(shortlist(fields + "-1", logits, prompt), (Logits{{0, 1}, {1, -8.75}, {2, -0.25}, {3, 8}}));
  EXPECT_EQ(shortlist(fields + "0", logits, prompt), (Logits{{0, 4}, {1, -4}, {2, 1}, {3, 8}}));
  EXPECT_EQ(shortlist(fields + "-1 top_k=2 samplers=top_k;penalties", logits, prompt), (Logits{{0, 1}, {3, 8}}));
  EXPECT_EQ(draw_many(make_sampler("presence_penalty=20 temperature=0", 4), logits, 4), (std::vector{3, 0, 2, 1}));
}

std::map<Token, float> dry_penalties(const std::string& fields, const std::vector<Token>& prompt) {
  auto result = shortlist("dry_multiplier=1 dry_base=2 " + fields, std::vector<float>(pieces.size()), prompt);
  std::erase_if(result, [](const auto& entry) { return entry.second == 0; });
  return result;
}

TEST(Dry, StopsAtBreakers) {
  using Logits = std::map<Token, float>;
  EXPECT_EQ(dry_penalties("", {0, 1, 2, 3, 0, 1, 2}), (Logits{{3, -2}}));
  EXPECT_EQ(dry_penalties("dry_penalty_last_n=6", {0, 1, 2, 3, 0, 1, 2}), (Logits{{3, -1}}));
  EXPECT_EQ(dry_penalties("", {0, 5, 1, 2, 3, 0, 5, 1, 2}), (Logits{{3, -1}}));
  EXPECT_EQ(dry_penalties("dry_sequence_breakers=none", {0, 5, 1, 2, 3, 0, 5, 1, 2}), (Logits{{3, -4}}));
  EXPECT_EQ(dry_penalties("", {0, 1, 5, 0, 1}), Logits{});
  EXPECT_EQ(dry_penalties("dry_sequence_breakers=<>", {6, 7, 1, 2, 3, 6, 7, 1, 2}), (Logits{{3, -1}}));
  EXPECT_EQ(dry_penalties("dry_sequence_breakers=<>", {7, 6, 1, 2, 3, 7, 6, 1, 2}), (Logits{{3, -4}}));
  EXPECT_EQ(make_sampler("dry_multiplier=1", 1, std::vector<Token>(5000, 0)).sample(std::vector<float>{1}), 0);
}

TEST(Dry, AgreesWithADirectSearch) {
  std::mt19937 random(7);
  for (size_t size = 0; size < 200; ++size) {
    std::vector<Token> prompt(size);
    for (Token& token : prompt) token = random() % 4 == 0 ? 1 : 0;
    std::map<Token, float> expected;
    for (size_t next = 0; next < size; ++next) {
      size_t length = 0;
      while (length < next && prompt[next - 1 - length] == prompt[size - 1 - length]) ++length;
      if (length >= 2)
        expected[prompt[next]] = std::min(expected[prompt[next]], -std::exp2(static_cast<float>(length - 2)));
    }
    EXPECT_EQ(dry_penalties("", prompt), expected) << size;
  }
}

TEST(LogProbabilities, AreTheModelsOwn) {
  const LogProbabilities result = log_probabilities(five(), 2, 2);
  EXPECT_NEAR(result.chosen, std::log(0.05), 1e-6);
  ASSERT_EQ(result.top.size(), 2);
  EXPECT_EQ(result.top[0].token, 1);
  EXPECT_EQ(result.top[1].token, 3);
  EXPECT_NEAR(result.top[1].log_probability, std::log(0.25), 1e-6);
  EXPECT_NEAR(log_probabilities(std::vector<float>{1e30F, 1e30F}, 0, 0).chosen, std::log(0.5), 1e-6);
}

TEST(Sampler, RefusesWhatItCannotDrawFrom) {
  for (const size_t token : {0, 37, 99}) {
    std::vector<float> logits = random_logits(100, 1);
    logits[token] = NAN;
    EXPECT_TRUE(fails_with([&] { kept("top_k=1", logits); }, "NaN as the logit of token " + std::to_string(token)));
    logits[token] = INFINITY;
    EXPECT_TRUE(fails_with([&] { kept("", logits); }, "infinity as the logit"));
  }
  for (const std::string fields : {"", "top_k=1", "top_p=0.5", "typical_p=0.5", "mirostat=1", "top_n_sigma=1"}) {
    EXPECT_TRUE(
        fails_with([&] { draw_many(make_sampler("ignore_eos=1 " + fields, 1), {0}, 1); }, "every one is banned"));
  }
  EXPECT_TRUE(fails_with([] { make_sampler("logit_bias=5+1", 5); }, "token 5, but the vocabulary has 5"));
}

TEST(Sampler, SurvivesExtremeSettings) {
  const std::vector<std::string> extremes = {
      "temperature=1e-9",  "temperature=1e6",     "logit_bias=3+3e38",  "logit_bias=4-3e38",
      "top_k=1",           "repeat_penalty=1e-6", "repeat_penalty=1e6", "frequency_penalty=-1e6",
      "top_p=0",           "typical_p=0",         "top_n_sigma=1e6",    "dynatemp_range=1e6",
      "xtc_probability=1", "xtc_threshold=0",     "mirostat=1",         "mirostat=2",
      "mirostat_eta=1e6",  "dry_multiplier=1e6",  "dry_base=1e6",       "min_keep=99",
      "min_p=1",           "dry_allowed_length=0"};
  std::mt19937 random(3);
  for (unsigned round = 0; round < 1000; ++round) {
    std::string fields = "logit_bias=1-inf";
    for (int count = 0; count < 5; ++count) fields += " " + extremes[random() % extremes.size()];
    SCOPED_TRACE(fields);
    EXPECT_EQ(std::ranges::count(draw_many(make_sampler(fields, 8), random_logits(8, round), 20), 1), 0);
  }
}

TEST(Settings, NameWhatIsWrong) {
  EXPECT_TRUE(fails_with([] { settings_of("top_p=1.5"); }, "from 0 to 1"));
  EXPECT_TRUE(fails_with([] { settings_of("temperature=nan"); }, "expected a number"));
  EXPECT_TRUE(fails_with([] { settings_of("logit_bias=12"); }, "such as 15043+1"));
  EXPECT_TRUE(fails_with([] { settings_of("samplers=top_k;tfs"); }, "unknown sampler"));
  EXPECT_TRUE(fails_with([] { settings_of("samplers=dry;dry"); }, "listed twice"));
}

TEST(Settings, ComeFromTheUserThenTheModel) {
  Metadata metadata;
  metadata.set("general.sampling.temp", 0.6F);
  metadata.set("general.sampling.top_k", 20);
  metadata.set("general.sampling.top_p", 7.0F);
  metadata.set("general.sampling.sequence", std::string("top_k;temperature"));
  SamplerChoices choices;
  choices.choose(*std::ranges::find(sampler_table(), "top_k", &SamplerSetting::field), "40");
  EXPECT_EQ(model_sampler_settings(metadata).top_k, 20);
  const SamplerSettings settings = choices.over(model_sampler_settings(metadata));
  EXPECT_EQ(settings.temperature, 0.6F);
  EXPECT_EQ(settings.top_k, 40);
  EXPECT_EQ(settings.top_p, 0.95F);
  EXPECT_EQ(settings.stages, (std::vector{SamplerStage::top_k, SamplerStage::temperature}));
}

TEST(Sampler, DrawsTheSameTokensFromTheLargestLogitsAlone) {
  const std::vector<float> logits = random_logits(500, 1);
  for (const char* fields : {"top_k=1", "top_k=40 top_p=0.9 min_p=0.01", "top_k=3 ignore_eos=true",
                             "top_k=5 presence_penalty=20 repeat_penalty=1.5 repeat_last_n=30"}) {
    Sampler whole = make_sampler(fields, logits.size());
    Sampler sparse = make_sampler(fields, logits.size());
    for (int step = 0; step < 60; ++step) {
      const std::vector<size_t> largest = find_largest(logits, sparse.largest_needed());
      ASSERT_LE(largest.size(), 40) << fields;
      std::vector<Token> tokens(largest.begin(), largest.end());
      std::ranges::sort(tokens);
      std::vector<float> values;
      for (const Token token : tokens) values.push_back(logits[token]);
      ASSERT_EQ(sparse.sample(values, tokens), whole.sample(logits)) << fields;
    }
  }
}

TEST(Sampler, NeedsAllLogitsWhenALowOneCouldWin) {
  for (const char* fields :
       {"top_k=0", "top_k=5 mirostat=2", "top_k=5 presence_penalty=-1", "top_k=5 repeat_penalty=0.5",
        "top_k=5 dry_multiplier=1", "top_k=5 top_n_sigma=1", "top_k=5 samplers=top_p;top_k"}) {
    EXPECT_EQ(make_sampler(fields, 8).largest_needed(), SIZE_MAX) << fields;
  }
}

}  // namespace
}  // namespace puna
