#include "tools/bench_report.h"

#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/machine.h"
#include "base/units.h"
#include "base/version.h"

namespace puna {
namespace {

using Json = nlohmann::ordered_json;

struct Spread {
  double mean;
  double deviation;
};

template <typename Number>
Spread spread_of(const std::vector<Number>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const Number sample : samples) squares += std::pow(static_cast<double>(sample) - mean, 2);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : 0};
}

std::vector<double> rates_of(const BenchResult& result) {
  std::vector<double> rates;
  rates.reserve(result.samples.size());
  for (const std::chrono::duration<double> sample : result.samples)
    rates.push_back(static_cast<double>(result.tokens()) / sample.count());
  return rates;
}

/// In llama-bench's order. Those that stay as they are here cannot vary.
constexpr std::string_view default_fields = R"({
  "cpu_mask": "0x0", "cpu_strict": false, "poll": 50, "n_gpu_layers": 0,
  "n_cpu_moe": 0, "split_mode": "layer", "main_gpu": 0, "no_kv_offload": false, "flash_attn": true, "devices": "auto",
  "tensor_split": "0.00", "tensor_buft_overrides": "none", "use_mmap": true, "use_direct_io": false,
  "embeddings": false, "no_op_offload": 0, "no_host": false, "fit_target": 0, "fit_min_ctx": 0})";

std::string backend_of(const BenchResult& result) {
  return result.gpu_name.empty() ? "CPU" : result.gpu_name.substr(0, result.gpu_name.find_first_of("0123456789"));
}

/// -1 stands for what fits.
int64_t gpu_layers(const BenchResult& result) {
  const std::optional<size_t> layers = result.setup.hardware.offload.layers;
  return layers ? static_cast<int64_t>(*layers) : -1;
}

void set_gpu_fields(const BenchResult& result, Json& fields) {
  const HardwareOptions& hardware = result.setup.hardware;
  fields["n_gpu_layers"] = gpu_layers(result);
  fields["n_cpu_moe"] = hardware.offload.host_expert_layers;
  fields["main_gpu"] = hardware.main_gpu;
  fields["no_kv_offload"] = !hardware.offload.offloads_state;
  fields["devices"] = result.gpu_name;
  if (!result.setup.overrides.empty()) fields["tensor_buft_overrides"] = result.setup.overrides;
  fields["no_op_offload"] = hardware.offload.streams ? 0 : 1;
  fields["fit_target"] = hardware.gpu_margin.value_or(0) >> 20;
}

Json fields_of(const BenchResult& result, bool with_samples) {
  std::vector<int64_t> nanoseconds;
  nanoseconds.reserve(result.samples.size());
  for (const std::chrono::nanoseconds sample : result.samples) nanoseconds.push_back(sample.count());
  const std::vector<double> rates = rates_of(result);
  Json fields;
  fields["build_commit"] = fmt::format("puna {}", version());
  fields["build_number"] = 0;
  fields["cpu_info"] = processor_name();
  fields["gpu_info"] = result.gpu_model;
  fields["backends"] = backend_of(result);
  fields["model_filename"] = result.setup.model_name;
  fields["model_type"] = result.model_type;
  fields["model_size"] = result.model_bytes;
  fields["model_n_params"] = result.model_parameters;
  fields["n_batch"] = result.setup.batch;
  fields["n_ubatch"] = result.setup.micro_batch;
  fields["n_threads"] = result.setup.hardware.cpu.threads;
  fields["type_k"] = cache_type_names.at(static_cast<size_t>(result.setup.cache_types.keys));
  fields["type_v"] = cache_type_names.at(static_cast<size_t>(result.setup.cache_types.values));
  fields.update(Json::parse(default_fields));
  if (!result.gpu_name.empty()) set_gpu_fields(result, fields);
  const SplitOptions& split = result.setup.hardware.split;
  fields["split_mode"] =
      cluster::split_mode_names.at(static_cast<size_t>(split.mode.value_or(cluster::SplitMode::layer)));
  if (!split.proportions.empty()) fields["tensor_split"] = fmt::format("{:.2f}", fmt::join(split.proportions, "/"));
  fields["n_prompt"] = result.test.prompt;
  fields["n_gen"] = result.test.generated;
  fields["n_depth"] = result.test.depth;
  fields["test_time"] = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  fields["avg_ns"] = std::llround(spread_of(nanoseconds).mean);
  fields["stddev_ns"] = std::llround(spread_of(nanoseconds).deviation);
  fields["avg_ts"] = spread_of(rates).mean;
  fields["stddev_ts"] = spread_of(rates).deviation;
  fields["n_parallel"] = result.test.sequences;
  fields["n_draft"] = result.test.drafts;
  fields["n_ranks"] = result.ranks;
  fields["instruction_set"] = result.instruction_set;
  fields["bandwidth"] = std::llround(result.bandwidth);
  fields["bandwidth_share"] = result.bandwidth > 0 ? result.read_rate / result.bandwidth : 0.0;
  if (with_samples) {
    fields["samples_ns"] = nanoseconds;
    fields["samples_ts"] = rates;
  }
  return fields;
}

/// A file's name need not be valid UTF-8.
std::string dump(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// CSV and SQL both write a quotation mark twice, and booleans as numbers.
std::string in_marks(const Json& value, char mark) {
  const std::string text = value.is_string()    ? value.get<std::string>()
                           : value.is_boolean() ? (value.get<bool>() ? "1" : "0")
                                                : dump(value);
  std::string marked(1, mark);
  for (const char letter : text) marked.append(letter == mark ? 2 : 1, letter);
  return marked + mark;
}

template <typename Describe>
std::string join(const Json& fields, std::string_view separator, const Describe& describe) {
  std::vector<std::string> parts;
  for (const auto& field : fields.items()) parts.push_back(describe(field.key(), field.value()));
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string names(const Json& fields, std::string_view separator) {
  return join(fields, separator, [](const std::string& name, const Json& /*value*/) { return name; });
}

std::string values(const Json& fields, std::string_view separator, char mark) {
  return join(fields, separator, [=](const std::string& /*name*/, const Json& value) { return in_marks(value, mark); });
}

std::string sql(const Json& fields, bool is_first) {
  const std::string columns = join(fields, ",\n", [](const std::string& name, const Json& value) {
    return fmt::format("  {} {}", name, value.is_string() ? "TEXT" : value.is_number_float() ? "REAL" : "INTEGER");
  });
  return (is_first ? fmt::format("CREATE TABLE IF NOT EXISTS llama_bench (\n{}\n);\n\n", columns) : "") +
         fmt::format("INSERT INTO llama_bench ({}) VALUES ({});\n", names(fields, ", "), values(fields, ", ", '\''));
}

std::string test_name(const BenchCase& test) {
  std::string name = test.prompt > 0 ? fmt::format("pp{}", test.prompt) : "";
  if (test.generated > 0) name += fmt::format("{}tg{}", name.empty() ? "" : "+", test.generated);
  if (test.drafts > 0) name += fmt::format(" +{} drafts", test.drafts);
  if (test.depth > 0) name += fmt::format(" @ d{}", test.depth);
  if (test.sequences > 1) name += fmt::format(" x{}", test.sequences);
  return name;
}

std::string markdown(const BenchResult& result, bool is_first, bool shows_batches) {
  std::string titles;
  std::string rule;
  std::string cells;
  const auto column = [&](std::string_view title, size_t width, const auto& cell) {
    const bool is_left = title == "model" || title == "backend";
    const auto align = [&](const auto& text) {
      return is_left ? fmt::format("| {:<{}} ", text, width) : fmt::format("| {:>{}} ", text, width);
    };
    titles += align(title);
    rule += align(std::string(width - 1, '-') + (is_left ? '-' : ':'));
    cells += align(cell);
  };
  const Spread rate = spread_of(rates_of(result));
  column("model", 20, result.model_type);
  column("size", 10, format_bytes(result.model_bytes));
  column("params", 8, format_count(result.model_parameters));
  column("backend", 7, backend_of(result));
  if (!result.gpu_name.empty()) {
    column("ngl", 3, gpu_layers(result));
    column("n_cpu_moe", 9, result.setup.hardware.offload.host_expert_layers);
  }
  for (const auto& [title, value] : result.setup.columns)
    column(title, title == "ot" ? 20 : title == "sm" ? 6 : 4, value);
  if (result.ranks > 1) column("ranks", 5, result.ranks);
  column("threads", 7, result.setup.hardware.cpu.threads);
  if (shows_batches) {
    column("n_batch", 7, result.setup.batch);
    column("n_ubatch", 8, result.setup.micro_batch);
  }
  column("test", 14, test_name(result.test));
  column("t/s", 16, fmt::format("{:.2f} ± {:.2f}", rate.mean, rate.deviation));
  column("bandwidth", 16,
         result.bandwidth > 0
             ? fmt::format("{:.0f}% of {:.0f} GB/s", 100 * result.read_rate / result.bandwidth, result.bandwidth / 1e9)
             : "");
  return (is_first ? titles + "|\n" + rule + "|\n" : "") + cells + "|\n";
}

}  // namespace

std::string BenchReport::add(const BenchResult& result) {
  const bool is_first = std::exchange(is_first_, false);
  const Json fields = fields_of(result, format_ == Format::json || format_ == Format::json_lines);
  switch (format_) {
    case Format::none:
      break;
    case Format::markdown:
      return markdown(result, is_first, shows_batches_);
    case Format::csv:
      return (is_first ? names(fields, ",") + "\n" : "") + values(fields, ",", '"') + "\n";
    case Format::json:
      return (is_first ? "[\n" : ",\n") + dump(fields, 2);
    case Format::json_lines:
      return dump(fields) + "\n";
    case Format::sql:
      return sql(fields, is_first);
  }
  return "";
}

std::string BenchReport::finish() const { return format_ == Format::json ? "\n]\n" : ""; }

}  // namespace puna
