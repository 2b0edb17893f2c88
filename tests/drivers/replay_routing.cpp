// Records which experts a model chooses for some texts, and replays that through the expert cache's policy.
//   replay_routing record MODEL TEXT... > TRACE
//   replay_routing TRACE
// A trace has a line for each token and layer, in the order in which they run: the layer's number, then its experts.
#include <algorithm>
#include <exception>
#include <fstream>
#include <iterator>
#include <list>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "backends/devices.h"
#include "base/error.h"
#include "engine/decoder.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "program/expert_policy.h"
#include "text/tokenizer.h"

namespace puna {
namespace {

constexpr size_t text_tokens = 1024;
constexpr ExpertPolicy::Costs fast_bus{.compute = 1, .upload = 2};
constexpr ExpertPolicy::Costs slow_bus{.compute = 1, .upload = 8, .staging = 4};

std::ifstream open_file(const char* path) {
  std::ifstream file(path);
  if (!file) fail("cannot open {}", path);
  return file;
}

/// On the CPU, a step of many tokens routes each exactly as a step of one would.
void record(const char* model, std::span<char* const> texts) {
  const Checkpoint checkpoint = open_checkpoint(model);
  const Tokenizer tokenizer(checkpoint.metadata);
  const DecoderLimits limits{.context = text_tokens, .batch_tokens = 256};
  Program program = record_model(checkpoint, limits.context);
  std::vector<Value> layers;
  for (const Op& op : program.ops) {
    if (const auto* experts = std::get_if<Experts>(&op)) layers.push_back(experts->choices);
  }
  if (layers.empty()) fail("the model has no experts");
  for (const Value& choices : layers) program.outputs[fmt::format("choices {}", choices.id)] = choices;
  const std::unique_ptr<Device> cpu = make_cpu_device();
  Decoder decoder(std::move(program), std::array{cpu.get()}, limits);
  for (const char* path : texts) {
    std::ifstream file = open_file(path);
    std::vector<Token> tokens = tokenizer.encode(std::string(std::istreambuf_iterator<char>(file), {}));
    tokens.resize(std::min(tokens.size(), text_tokens));
    Sequence sequence = decoder.new_sequence();
    for (size_t first = 0; first < tokens.size(); first += limits.batch_tokens) {
      const auto step = std::span(tokens).subspan(first, std::min(limits.batch_tokens, tokens.size() - first));
      decoder.run(std::array{Chunk{&sequence, step, Wanted::all}});
      for (size_t row = 0; row < step.size(); ++row) {
        for (size_t layer = 0; layer < layers.size(); ++layer) {
          const size_t width = layers[layer].width;
          const auto* choices = reinterpret_cast<const int32_t*>(decoder.read(layers[layer]).data());
          fmt::print("{} {}\n", layer, fmt::join(std::span(choices + row * width, width), " "));
        }
      }
    }
  }
}

struct Turn {
  size_t layer = 0;
  std::vector<int32_t> choices;
};

struct Trace {
  std::vector<Turn> turns;
  size_t layers = 0;
  size_t experts = 0;  // in a layer
  size_t uses = 0;

  size_t key(const Turn& turn, int32_t choice) const { return turn.layer * experts + static_cast<size_t>(choice); }
  size_t tokens() const { return turns.size() / layers; }
  double percent(size_t hits) const { return 100 * static_cast<double>(hits) / static_cast<double>(uses); }
};

Trace read_trace(const char* path) {
  constexpr size_t most_number = 4095;
  Trace trace;
  std::ifstream file = open_file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    Turn& turn = trace.turns.emplace_back();
    words >> turn.layer;
    const std::set<size_t> choices(std::istream_iterator<size_t>(words), {});
    if (choices.empty() || !words.eof() || std::max(turn.layer, *choices.rbegin()) > most_number)
      fail("line {} should be a layer and its experts, each at most {}", trace.turns.size(), most_number);
    for (const size_t choice : choices) turn.choices.push_back(static_cast<int32_t>(choice));
    trace.layers = std::max(trace.layers, turn.layer + 1);
    trace.experts = std::max(trace.experts, *choices.rbegin() + 1);
    trace.uses += choices.size();
  }
  if (trace.turns.size() < std::max<size_t>(trace.layers, 1)) fail("{} holds no whole token", path);
  return trace;
}

/// Every miss is uploaded. The layers are dealt to `parts` lists, which share the slots equally.
size_t least_recent_hits(const Trace& trace, size_t slots, size_t parts) {
  std::vector<std::list<size_t>> lists(parts);
  std::map<size_t, std::list<size_t>::iterator> places;
  size_t hits = 0;
  for (const Turn& turn : trace.turns) {
    const size_t part = turn.layer % parts;
    std::list<size_t>& list = lists[part];
    for (const int32_t choice : turn.choices) {
      const auto [place, is_new] = places.try_emplace(trace.key(turn, choice));
      if (!is_new) list.erase(place->second);
      hits += is_new ? 0 : 1;
      place->second = list.insert(list.end(), place->first);
    }
    for (; list.size() > (slots + part) / parts; list.pop_front()) places.erase(list.front());
  }
  return hits;
}

/// Belady's rule: of what is held or has just been used, keep that which is needed soonest.
size_t optimal_hits(const Trace& trace, size_t slots) {
  std::vector<std::vector<size_t>> later_turns(trace.layers * trace.experts, {SIZE_MAX});  // the next is last
  for (size_t index = trace.turns.size(); index-- > 0;) {
    for (const int32_t choice : trace.turns[index].choices)
      later_turns[trace.key(trace.turns[index], choice)].push_back(index);
  }
  std::set<std::pair<size_t, size_t>> held;  // the next turn, and the expert
  size_t hits = 0;
  for (const Turn& turn : trace.turns) {
    for (const int32_t choice : turn.choices) {
      const size_t key = trace.key(turn, choice);
      hits += held.erase({later_turns[key].back(), key});
      later_turns[key].pop_back();
      held.emplace(later_turns[key].back(), key);
    }
    while (held.size() > slots) held.erase(std::prev(held.end()));
  }
  return hits;
}

std::string describe_policy(const Trace& trace, size_t slots, const ExpertPolicy::Rule& rule) {
  ExpertPolicy policy(std::vector(trace.layers, trace.experts), slots);
  size_t hits = 0;
  size_t uploads = 0;
  for (const Turn& turn : trace.turns) {
    const ExpertPolicy::Decision decision = policy.decide(turn.layer, turn.choices, rule);
    hits += decision.hits;
    uploads += decision.uploads.size();
  }
  return fmt::format("{:.1f} ({:.1f})", trace.percent(hits), trace.percent(uploads));
}

struct Start {
  size_t uploads = 0;
  double time = 0;
};

/// The first tokens, in a cache that has room for every expert.
Start replay_start(const Trace& trace, size_t tokens, const ExpertPolicy::Costs& costs, bool grows) {
  ExpertPolicy policy(std::vector(trace.layers, trace.experts), trace.layers * trace.experts);
  Start start;
  for (const Turn& turn : std::span(trace.turns).first(tokens * trace.layers)) {
    const ExpertPolicy::Decision decision =
        policy.decide(turn.layer, turn.choices, costs, grows ? std::optional(costs) : std::nullopt);
    start.uploads += decision.uploads.size();
    start.time += costs.layer_time(decision.uploads.size(), decision.left_to_host);
  }
  return start;
}

void replay_growth(const Trace& trace) {
  fmt::print(
      "\nThe share of all experts that a growing cache holds. In brackets is the time that its misses have cost, "
      "against that of a cache which uploads every miss.\n\n");
  fmt::print("| Tokens | Upload 2 | Upload 8 | Upload 32 |\n|---|---|---|---|\n");
  for (size_t tokens = 4; tokens <= trace.tokens(); tokens *= 4) {
    fmt::print("| {} |", tokens);
    for (const ExpertPolicy::Costs& costs :
         {fast_bus, slow_bus, ExpertPolicy::Costs{.compute = 1, .upload = 32, .staging = 4}}) {
      const Start grown = replay_start(trace, tokens, costs, true);
      fmt::print(" {}% ({:.2f}) |", 100 * grown.uploads / (trace.layers * trace.experts),
                 grown.time / replay_start(trace, tokens, costs, false).time);
    }
    fmt::print("\n");
  }
}

void replay(const Trace& trace) {
  const size_t all = trace.layers * trace.experts;
  fmt::print("{} tokens, {} layers of {} experts. Hits in percent of uses, with uploads in brackets.\n\n",
             trace.tokens(), trace.layers, trace.experts);
  fmt::print("| Cached | LRU | LRU by layer | Share 0 | Share 0.9 | `auto`, 2 | `auto`, 8 | Optimum |\n");
  fmt::print("|---|---|---|---|---|---|---|---|\n");
  for (const size_t percent : {5, 10, 25, 50, 75}) {
    const size_t slots = all * percent / 100;
    fmt::print("| {}% | {:.1f} | {:.1f} | {} | {} | {} | {} | {:.1f} |\n", percent,
               trace.percent(least_recent_hits(trace, slots, 1)),
               trace.percent(least_recent_hits(trace, slots, trace.layers)),
               describe_policy(trace, slots, ExpertPolicy::FixedShare{0}),
               describe_policy(trace, slots, ExpertPolicy::FixedShare{0.9}), describe_policy(trace, slots, fast_bus),
               describe_policy(trace, slots, slow_bus), trace.percent(optimal_hits(trace, slots)));
  }
  fmt::print(
      "\nWith `auto`, an upload takes 2 times the CPU's time for an expert, or 8 times with half of that on the "
      "CPU.\n");
  replay_growth(trace);
}

}  // namespace
}  // namespace puna

int main(int count, char** arguments) try {
  const std::span<char* const> words(arguments + 1, arguments + count);
  if (words.size() >= 3 && std::string_view(words[0]) == "record") {
    puna::record(words[1], words.subspan(2));
  } else if (words.size() == 1) {
    puna::replay(puna::read_trace(words[0]));
  } else {
    fmt::print(stderr, "usage: ./dev bench experts record MODEL TEXT... > TRACE\n       ./dev bench experts TRACE\n");
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
