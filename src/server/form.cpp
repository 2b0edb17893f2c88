#include "server/form.h"

#include <algorithm>

#include "base/strings.h"
#include "server/errors.h"

namespace puna::server {
namespace {

constexpr size_t most_parts = 256;
constexpr size_t most_head_bytes = 16384;
constexpr size_t longest_boundary = 256;

/// Of a header such as `form-data; name="file"`. Empty if it has none.
std::string_view parameter(std::string_view header, std::string_view name) {
  for (size_t at = header.find(';'); at != std::string_view::npos; at = header.find(';', at)) {
    const size_t equals = header.find('=', at);
    if (equals == std::string_view::npos) break;
    const bool is_wanted = lower_case(trim(header.substr(at + 1, equals - at - 1))) == name;
    const bool is_quoted = header.substr(equals + 1).starts_with('"');
    const size_t first = equals + (is_quoted ? 2 : 1);
    at = std::min(header.find(is_quoted ? '"' : ';', first), header.size());
    if (is_wanted) return trim(header.substr(first, at - first));
  }
  return {};
}

FormPart read_part(std::string_view part) {
  const size_t end = part.substr(0, most_head_bytes).find("\r\n\r\n");
  if (end == std::string_view::npos) throw ApiError(400, "a part of the form has no end to its headers");
  for (const std::string_view line : split(part.substr(0, end), '\n')) {
    if (lower_case(line).starts_with("content-disposition:"))
      return {parameter(line, "name"), parameter(line, "filename"), part.substr(end + 4)};
  }
  throw ApiError(400, "a part of the form has no Content-Disposition");
}

}  // namespace

std::vector<FormPart> read_form(const Request& request) {
  const std::string_view type = request.header("content-type").value_or("");
  const std::string_view boundary = parameter(type, "boundary");
  if (!lower_case(type).starts_with("multipart/form-data") || boundary.empty() || boundary.size() > longest_boundary) {
    throw ApiError(400,
                   fmt::format("the body should be multipart/form-data with a boundary, as curl -F sends, but is {}",
                               quote(type)));
  }
  const std::string mark = fmt::format("\r\n--{}", boundary);
  const std::string_view body = request.body;
  // The first boundary needs no line before it.
  size_t end = body.starts_with(mark.substr(2)) ? 0 : body.find(mark);
  size_t first = end + mark.size() - (body.starts_with(mark.substr(2)) ? 2 : 0);
  std::vector<FormPart> parts;
  for (; end != std::string_view::npos; first = end + mark.size()) {
    if (body.substr(first).starts_with("--")) return parts;
    if (parts.size() == most_parts) throw ApiError(400, fmt::format("the form has more than {} parts", most_parts));
    end = body.find(mark, first);
    if (end != std::string_view::npos) parts.push_back(read_part(body.substr(first, end - first)));
  }
  throw ApiError(400, "the form ends before its last boundary");
}

}  // namespace puna::server
