#include "server/ollama.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/strings.h"
#include "options/values.h"

namespace puna::server {
namespace {

/// As Go writes them: "90s", "1h30m", "-1m". A bare number is seconds.
double parse_duration(std::string_view text) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>(
      {{"", 1}, {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}});
  constexpr std::string_view digits = "0123456789.";
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  double seconds = 0;
  do {
    const size_t unit_start = std::min(text.find_first_not_of(digits), text.size());
    const size_t end = std::min(text.find_first_of(digits, unit_start), text.size());
    const auto* unit = std::ranges::find(units, text.substr(unit_start, end - unit_start),
                                         &std::pair<std::string_view, double>::first);
    if (unit == units.end()) fail_usage("unknown unit");
    seconds += parse_number(text.substr(0, unit_start)) * unit->second;
    text.remove_prefix(end);
  } while (!text.empty());
  return sign * seconds;
}

/// Nothing for ever.
std::optional<Seconds> read_keep_alive(const Field& field) {
  constexpr double century = 100.0 * 365 * 86400;
  try {
    const double seconds = field.is(Field::Kind::text) ? parse_duration(trim(field.text())) : field.number();
    return seconds < 0 || seconds > century ? std::nullopt : std::optional(Seconds(seconds));
  } catch (const Error&) {
    field.fail_expecting(R"(seconds, or a duration such as "5m" or "1h30m")");
  }
}

}  // namespace

ModelPool::Model ollama_model(const Visit& visit, const Field& body) {
  ModelPool::Model model = named_model(visit, body);
  if (const Field time = body["keep_alive"]) visit.host.pool.keep_for(model, read_keep_alive(time));
  return model;
}

bool is_kept_no_time(const Field& body) {
  return body["keep_alive"] && read_keep_alive(body["keep_alive"]) == Seconds::zero();
}

std::string format_time(std::chrono::system_clock::time_point time) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(whole)),
                     std::chrono::duration_cast<std::chrono::microseconds>(time - whole).count());
}

int64_t nanoseconds(Seconds time) { return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count(); }

}  // namespace puna::server
