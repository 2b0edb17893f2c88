#include "server/metrics.h"

#include <fmt/format.h>

namespace puna::server {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

void Metrics::Histogram::add(Seconds time) {
  for (size_t index = 0; index < bounds.size(); ++index) counts[index] += time.count() <= bounds[index] ? 1 : 0;
  ++total;
  sum += time;
}

std::string Metrics::Histogram::render(std::string_view name, std::string_view help) const {
  std::string text = fmt::format("# HELP {0} {1}\n# TYPE {0} histogram\n", name, help);
  for (size_t index = 0; index < bounds.size(); ++index)
    text += fmt::format("{}_bucket{{le=\"{}\"}} {}\n", name, bounds[index], counts[index]);
  return text + fmt::format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name, total, sum.count());
}

void Metrics::record(const Usage& usage) {
  const std::lock_guard lock(mutex_);
  total_.cached_tokens += usage.cached_tokens;
  total_.prompt_tokens += usage.prompt_tokens;
  total_.generated_tokens += usage.generated_tokens;
  total_.prompt_time += usage.prompt_time;
  total_.generation_time += usage.generation_time;
  if (usage.generated_tokens == 0) return;
  generation_steps_ += usage.generated_tokens - 1;
  queue_.add(usage.queue_time);
  first_token_.add(usage.queue_time + usage.prompt_time);
  if (usage.generated_tokens > 1) each_token_.add(usage.generation_time / (usage.generated_tokens - 1));
  whole_.add(usage.queue_time + usage.prompt_time + usage.generation_time);
}

Usage Metrics::total() const {
  const std::lock_guard lock(mutex_);
  return total_;
}

std::string Metrics::render(const EngineStatus& engine, size_t pool_capacity_bytes) const {
  const std::lock_guard lock(mutex_);
  const SchedulerStatus& now = engine.scheduler;
  std::string text;
  const auto add = [&](std::string_view name, auto value, std::string_view help) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{0} {3}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge", value);
  };
  add("llamacpp:prompt_tokens_total", total_.prompt_tokens, "Prompt tokens that were computed.");
  add("llamacpp:prompt_seconds_total", total_.prompt_time.count(), "Time that replies spent on their prompts.");
  add("llamacpp:prompt_tokens_seconds", total_.prompt_rate(), "The ratio of those two.");
  add("llamacpp:tokens_predicted_total", total_.generated_tokens, "Tokens that were generated.");
  add("llamacpp:tokens_predicted_seconds_total", total_.generation_time.count(), "Time that replies spent generating.");
  add("llamacpp:predicted_tokens_seconds", ratio(generation_steps_, total_.generation_time.count()),
      "The mean rate of one reply.");
  add("llamacpp:requests_processing", now.running.size(), "Sequences that are running.");
  add("llamacpp:requests_deferred", now.waiting, "Sequences that are queued or paused.");
  add("llamacpp:n_tokens_max", now.longest, "The longest sequence so far.");
  add("llamacpp:n_decode_total", now.steps, "Steps of the model.");
  add("llamacpp:n_busy_slots_per_decode", ratio(now.chunks, now.steps), "The mean number of sequences in a step.");
  add("puna:prompt_tokens_cached_total", total_.cached_tokens, "Prompt tokens that came from the cache.");
  add("puna:pauses_total", now.pauses, "Times that a sequence gave up its place.");
  add("puna:pool_used_bytes", now.pool_bytes, "State of running and cached sequences.");
  add("puna:pool_capacity_bytes", pool_capacity_bytes, "The most that this can be.");
  add("puna:step_seconds_total", now.step_time.count(), "Time in the model's steps.");
  add("puna:busy_seconds_total", engine.busy_time.count(), "The same, with the sampling and scheduling between them.");
  const uint64_t hits = expert_cache_->hits;
  const uint64_t uploads = expert_cache_->uploads;
  const uint64_t left = expert_cache_->left_to_host;
  add("puna:expert_cache_hits_total", hits, "Experts of the CPU's that a small step found on the GPU.");
  add("puna:expert_cache_uploads_total", uploads, "Those that it missed and uploaded.");
  add("puna:expert_cache_cpu_total", left, "Those that it missed and left to the CPU.");
  add("puna:expert_cache_hit_ratio", ratio(hits, hits + uploads + left), "The share of hits among those three.");
  add("puna:expert_cache_uploaded_bytes_total", expert_cache_->uploaded_bytes.load(), "The size of the uploads.");
  add("puna:expert_cache_capacity_bytes", expert_cache_->capacity_bytes.load(), "The size of the expert cache.");
  return text + queue_.render("puna:queue_seconds", "From a reply's arrival to its start.") +
         first_token_.render("puna:first_token_seconds", "From its arrival to its first token.") +
         each_token_.render("puna:token_seconds", "The mean time between two of its tokens.") +
         whole_.render("puna:reply_seconds", "From its arrival to its last token.");
}

}  // namespace puna::server
