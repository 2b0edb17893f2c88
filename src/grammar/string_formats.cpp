#include "grammar/string_formats.h"

#include <map>

#include <fmt/format.h>

namespace puna::grammar {
namespace {

/// RFC 3339, without the year 0 and leap seconds, which most readers refuse.
std::string date_pattern() {
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  const std::string day = R"(((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  return R"((([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-)" + day + R"(|(\d\d)" + fourth + "|" + fourth + "00)-02-29)";
}

/// RFC 4291: eight groups, or fewer with one gap.
std::string ipv6_pattern() {
  const auto groups = [](int least, int most) {
    return most == 0 ? "" : fmt::format("({0}(:{0}){{{1},{2}}})", "[0-9a-fA-F]{1,4}", least - 1, most - 1);
  };
  std::string pattern = groups(8, 8);
  for (int before = 0; before < 8; ++before)
    pattern += "|" + groups(before, before) + "::" + (before < 7 ? groups(1, 7 - before) + "?" : "");
  return pattern;
}

std::map<std::string_view, std::string> make_patterns() {
  const std::string time = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  const std::string clock_span = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  const std::string label = "[a-zA-Z0-9]+(-+[a-zA-Z0-9]+)*";
  const std::string short_label = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?";
  const std::string word = "[a-zA-Z0-9!#$%&'*+/=?^_`{|}~-]+";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  // RFC 3986, without addresses in brackets.
  const std::string plain = "[a-zA-Z0-9._~!$&'()*+,;=-]|%[0-9a-fA-F]{2}";
  const std::string path = "(" + plain + "|[:@/])*";
  const std::string authority = "//((" + plain + "|:)+@)?(" + plain + R"()*(:\d{1,5})?(/)" + path + ")?";
  const std::string ending = R"((\?()" + plain + "|[:@/?])*)?(#(" + plain + "|[:@/?])*)?";
  const std::string uri = "[a-zA-Z][a-zA-Z0-9+.-]*:(" + authority + "|/?(" + plain + "|[:@])" + path + ")" + ending;
  const std::string relative = "(" + authority + "|/|/?(" + plain + "|@)+(/" + path + ")?)?" + ending;
  return {{"date", date_pattern()},
          {"time", time},
          {"date-time", date_pattern() + "T" + time},
          {"duration", R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()" + clock_span + ")?|" + clock_span + R"(|\d+W))"},
          {"email", word + R"((\.)" + word + ")*@" + label + R"((\.)" + label + ")+"},
          {"hostname", short_label + R"((\.)" + short_label + ")*"},
          {"ipv4", octet + R"((\.)" + octet + "){3}"},
          {"ipv6", ipv6_pattern()},
          {"uuid", "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"},
          {"uri", uri},
          {"uri-reference", uri + "|" + relative}};
}

}  // namespace

std::optional<std::string> format_pattern(std::string_view name) {
  static const std::map<std::string_view, std::string> patterns = make_patterns();
  const auto found = patterns.find(name);
  return found == patterns.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace puna::grammar
