#include "cli/runtime_options.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "cli/user_text.h"
#include "runtime/prompts.h"

namespace puna::cli {
namespace {

constexpr size_t most_threads = 1024;
constexpr size_t most_context = size_t{1} << 30;
constexpr size_t most_batch_tokens = 65536;

/// llama.cpp writes "choose for me" as -1 or as 0.
Setter store_or_automatic(size_t& target, size_t most) {
  return [&target, most](std::string_view text) { target = std::max(parse_value<int>(text, -1, most), 0); };
}

/// -1 is no limit, or all.
std::optional<size_t> parse_limit(std::string_view text, int least) {
  const int limit = parse_value<int>(text, least);
  return limit < 0 ? std::nullopt : std::optional<size_t>(limit);
}

void add_override(Metadata& overrides, std::string_view text) {
  const size_t equals = text.find('=');
  const size_t colon = text.find(':', equals);
  if (equals == 0 || colon == std::string_view::npos) {
    fail_usage("expected KEY=TYPE:VALUE, such as tokenizer.ggml.add_bos_token=bool:false, found {}", quote(text));
  }
  const std::string key(trim(text.substr(0, equals)));
  const std::string_view value = text.substr(colon + 1);
  switch (parse_choice(text.substr(equals + 1, colon - equals - 1), {"int", "float", "bool", "str"})) {
    case 0: {
      // It may be written to a file, in which llama.cpp expects 32 bits.
      const int64_t number = parse_integer(value);
      return overrides.set(
          key, std::in_range<uint32_t>(number) ? MetadataValue(static_cast<uint32_t>(number)) : MetadataValue(number));
    }
    case 1:
      return overrides.set(key, parse_value<float>(value));
    case 2:
      return overrides.set(key, parse_boolean(value));
    default:
      return overrides.set(key, std::string(value));
  }
}

void add_rope_options(OptionTable& options, Metadata& changes) {
  // 0 and -1 are llama.cpp's ways to say "as the model has it".
  const auto number = [&changes](std::string_view key, bool is_inverse = false) {
    return [&changes, key, is_inverse](std::string_view text) {
      const auto value = parse_value<float>(text, -1);
      if (value > 0) changes.set(std::string(key), is_inverse ? 1 / value : value);
    };
  };
  options.add("--rope-scaling none|linear|yarn $LLAMA_ARG_ROPE_SCALING_TYPE", "how positions are stretched",
              [&changes](std::string_view text) {
                parse_choice(text, {"none", "linear", "yarn"});
                changes.set("rope.scaling.type", lower_case(text));
              });
  options.add("--rope-scale N $LLAMA_ARG_ROPE_SCALE", "by what factor; raise -c too", number("rope.scaling.factor"));
  options.add("--rope-freq-scale N $LLAMA_ARG_ROPE_FREQ_SCALE", "the same as 1/N", number("rope.scaling.factor", true));
  options.add("--rope-freq-base N $LLAMA_ARG_ROPE_FREQ_BASE", "the base of the frequencies", number("rope.freq_base"));
  options.add("--yarn-orig-ctx N $LLAMA_ARG_YARN_ORIG_CTX", "the context before stretching",
              [&changes](std::string_view text) {
                const int64_t context = parse_integer(text, 0);
                if (context > 0) changes.set("rope.scaling.original_context_length", context);
              });
  options.add("--yarn-attn-factor N $LLAMA_ARG_YARN_ATTN_FACTOR", "scales the rotated queries and keys",
              number("rope.scaling.attn_factor"));
  options.add("--yarn-beta-fast N $LLAMA_ARG_YARN_BETA_FAST", "turns above which a frequency is not stretched",
              number("rope.scaling.yarn_beta_fast"));
  options.add("--yarn-beta-slow N $LLAMA_ARG_YARN_BETA_SLOW", "turns below which it is stretched in full",
              number("rope.scaling.yarn_beta_slow"));
}

void add_format_options(OptionTable& options, std::optional<grammar::Format>& format) {
  using Kind = grammar::Format::Kind;
  const auto store_as = [&format](Kind kind, bool is_file = false) {
    return [&format, kind, is_file](std::string_view text) {
      format = {kind, is_file ? read_user_text(text) : std::string(text)};
      // Only a grammar may name tokens, so the others can be checked before the model loads.
      grammar::Automaton trial;
      try {
        if (kind != Kind::gbnf) compile_format(trial, *format, grammar::TokenIndex({}));
      } catch (const Error& error) {
        fail_usage("{}", error.what());
      }
    };
  };
  options.add("-j --json-schema SCHEMA", "answer with JSON that this JSON Schema allows", store_as(Kind::schema));
  options.add("-jf --json-schema-file FILE", "the same from a file", store_as(Kind::schema, true));
  options.add("--grammar GRAMMAR", "answer in this GBNF grammar", store_as(Kind::gbnf));
  options.add("--grammar-file FILE", "the same from a file", store_as(Kind::gbnf, true));
  options.add("--regex PATTERN", "answer with a match of this regular expression", store_as(Kind::regex));
  options.one_of({"-j", "-jf", "--grammar", "--grammar-file", "--regex"});
}

std::string template_source(std::string_view text) {
  if (text.find("{{") != std::string_view::npos || text.find("{%") != std::string_view::npos) return std::string(text);
  if (const auto source = builtin_template(lower_case(trim(text)))) return std::string(*source);
  fail_usage("expected a Jinja template or one of {}, found {}", fmt::join(builtin_template_names(), ", "),
             quote(text));
}

}  // namespace

CacheType parse_cache_type(std::string_view name) {
  using enum CacheType;
  if (lower_case(name) == "f32") {
    log::info("the cache is f16, since no type here is as precise as f32");
    return f16;
  }
  const size_t index = parse_choice(name, {"f16", "bf16", "q8_0", "q4_0", "q5_1", "q5_0", "q4_1", "iq4_nl"});
  if (index < cache_type_names.size()) return static_cast<CacheType>(index);
  log::info("the cache is q8_0, which is more precise than {}", name);
  return q8_0;
}

void add_embedding_options(OptionTable& options, std::optional<Pooling>& pooling, int& norm) {
  options.add("--pooling none|mean|cls|last|rank $LLAMA_ARG_POOLING", "how tokens become one vector (the model's own)",
              [&pooling](std::string_view text) {
                pooling = static_cast<Pooling>(parse_choice(text, {"none", "mean", "cls", "last", "rank"}));
              });
  options.add("--embd-normalize N", "-1 not at all, 0 to 16-bit range, or by the N-norm (2)", store(norm, -1, 100));
}

void add_load_options(OptionTable& options, LoadOptions& load) {
  options.section("Context and hardware");
  options.add("-c --ctx-size N $LLAMA_ARG_CTX_SIZE", "tokens in the context (0: the model's own, or what fits)",
              store_or_automatic(load.context, most_context));
  options.add("-fit --fit [on|off] $LLAMA_ARG_FIT", "fit the model's own context, and a GPU's layers, to memory (on)",
              [&load](std::string_view on) { load.fit = load.hardware.offload.fits = parse_boolean(on); });
  options.add("-fitc --fit-ctx N $LLAMA_ARG_FIT_CTX", "the least context that it leaves (4096)",
              store(load.least_context));
  options.add("-t --threads N $LLAMA_ARG_THREADS", "threads (one for each physical core)",
              store_or_automatic(load.hardware.cpu.threads, most_threads));
  options.add("-tb --threads-batch N", "threads for reading a prompt (the same)",
              store_or_automatic(load.hardware.cpu.batch_threads, most_threads));
  options.add("-ub --ubatch-size N $LLAMA_ARG_UBATCH", "prompt tokens in one step (512)",
              store(load.batch_tokens, 1, most_batch_tokens));
  options.accept("-ub alone sizes a step", {"-b --batch-size N $LLAMA_ARG_BATCH"});
  options.add(
      "--weight-ram MiB", "weights to keep in memory; the rest are read from the file at each step (what fits)",
      [&load](std::string_view text) { load.hardware.cpu.weight_bytes = size_t{parse_value<uint32_t>(text)} << 20; });
  options.add("-ctk --cache-type-k TYPE $LLAMA_ARG_CACHE_TYPE_K", "how keys are kept: f16, bf16, q8_0 or q4_0 (f16)",
              [&load](std::string_view name) { load.cache_types.keys = parse_cache_type(name); });
  options.add("-ctv --cache-type-v TYPE $LLAMA_ARG_CACHE_TYPE_V", "the same for values",
              [&load](std::string_view name) { load.cache_types.values = parse_cache_type(name); });

  options.section("Changes to the model's settings");
  options.add("--override-kv KEY=TYPE:VALUE", "TYPE is int, float, bool or str; takes a comma list and may repeat",
              [&load](std::string_view list) {
                for (const std::string_view item : split(list, ',')) add_override(load.changes.overrides, item);
              });
  add_rope_options(options, load.changes.architecture_overrides);
  add_adapter_options(options, load.changes.adapters);
}

void add_adapter_options(OptionTable& options, std::vector<AdapterChoice>& adapters) {
  options.section("Adapters (both take comma lists and may repeat)");
  options.add("--lora FILE", "a LoRA adapter: a GGUF file or a PEFT folder", [&adapters](std::string_view list) {
    for (const std::string_view path : split(list, ',')) adapters.push_back({path});
  });
  options.add("--lora-scaled FILE:SCALE", "the same, with another scale than 1", [&adapters](std::string_view list) {
    for (const std::string_view item : split(list, ',')) {
      const size_t colon = item.rfind(':');
      if (colon == std::string_view::npos) fail_usage("expected FILE:SCALE, found {}", quote(item));
      adapters.push_back(
          {item.substr(0, colon), parse_value<float>(item.substr(colon + 1), -most_adapter_scale, most_adapter_scale)});
    }
  });
}

void add_template_options(OptionTable& options, LoadOptions& load, Conversation& defaults, ReplyOptions& reply) {
  options.section("Chat template");
  options.add("--chat-template TEMPLATE $LLAMA_ARG_CHAT_TEMPLATE", "Jinja source or a name such as chatml",
              [&load](std::string_view text) { load.chat_template = template_source(text); });
  options.add("--chat-template-file FILE $LLAMA_ARG_CHAT_TEMPLATE_FILE", "the same from a file",
              [&load](std::string_view path) { load.chat_template = template_source(read_user_text(path)); });
  options.one_of({"--chat-template", "--chat-template-file"});
  options.add("--chat-template-kwargs JSON $LLAMA_CHAT_TEMPLATE_KWARGS", "an object of variables for the template",
              store(defaults.template_arguments));
  options.add("-rea --reasoning [on|off|auto] $LLAMA_ARG_REASONING", "sets the template's enable_thinking (auto)",
              [&defaults](std::string_view text) { defaults.enable_thinking = parse_boolean_or_auto(text); });
  options.add("--reasoning-effort LEVEL $LLAMA_ARG_REASONING_EFFORT",
              "such as low or high, for a template that takes it", [&defaults](std::string_view level) {
                defaults.reasoning_effort = level;
                if (level == "none") defaults.enable_thinking = false;
              });
  options.add("--reasoning-budget N $LLAMA_ARG_THINK_BUDGET", "tokens after which reasoning is ended (-1, no limit)",
              [&defaults, &reply](std::string_view text) {
                reply.reasoning_budget = parse_limit(text, -1);
                if (reply.reasoning_budget == 0U) defaults.enable_thinking = false;
              });
  options.add("--reasoning-budget-message TEXT $LLAMA_ARG_THINK_BUDGET_MESSAGE", "its last words in that case",
              store(reply.budget_message));
}

void add_reply_options(OptionTable& options, ReplyChoices& reply) {
  options.section("Reply");
  options.add("-n --predict --n-predict N $LLAMA_ARG_N_PREDICT", "the most tokens in a reply (-1, no limit)",
              [&reply](std::string_view text) { reply.options.most_tokens = parse_limit(text, -2); });
  options.add("-sp --special", "show control tokens", store(reply.options.show_special));
  options.add("--context-shift !--no-context-shift $LLAMA_ARG_CONTEXT_SHIFT",
              "when a reply fills the context, drop the older half and go on", store(reply.shift_context));
  options.add("--keep N", "first tokens that such a shift keeps; -1 for the prompt (0)",
              [&reply](std::string_view text) { reply.keep = parse_limit(text, -1); });
  add_format_options(options, reply.format);

  options.section("Sampling (a model's own recommendations replace these defaults)");
  for (const SamplerSetting& setting : sampler_table()) {
    options.add(setting.signature, setting.help,
                [&reply, &setting](std::string_view text) { reply.sampling.choose(setting, expand_escapes(text)); });
  }
}

}  // namespace puna::cli
