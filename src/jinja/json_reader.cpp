#include <nlohmann/json.hpp>

#include "base/error.h"
#include "jinja/json.h"
#include "jinja/text.h"

namespace puna::jinja {
namespace {

class ValueBuilder final : public nlohmann::json::json_sax_t {
 public:
  ValueBuilder(Sandbox& sandbox, bool is_literal) : sandbox_(sandbox), is_literal_(is_literal), open_{sandbox.list()} {}

  Value result() const { return open_.front().items().front(); }

  bool null() override { return add(Value::none()); }
  bool boolean(bool value) override { return add(Value::boolean(value)); }
  bool number_integer(int64_t value) override { return add(Value::integer(value)); }
  bool number_unsigned(uint64_t value) override {
    return add(value <= INT64_MAX ? Value::count(value) : large_integer(std::to_string(value)));
  }
  bool number_float(double value, const std::string& text) override {
    return add(text.find_first_of(".eE") == std::string::npos ? large_integer(text) : Value::floating(value));
  }
  bool string(std::string& text) override { return add(make_string(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(std::string& text) override {
    key_ = make_string(text);
    return true;
  }
  bool start_object(size_t /*size*/) override { return open(sandbox_.dict()); }
  bool start_array(size_t /*size*/) override { return open(sandbox_.list()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(size_t position, const std::string& token, const nlohmann::json::exception& /*error*/) override {
    fail("expected JSON, found an error at byte {}, near {}", position, quote(token));
  }

 private:
  Value large_integer(std::string_view digits) { return sandbox_.string(digits).as_kind(Kind::large_integer); }
  Value make_string(const std::string& text) {
    return is_literal_ ? sandbox_.string(all_literal(text)) : sandbox_.string(text);
  }

  bool add(const Value& value) {
    if (open_.back().is(Kind::dict)) {
      sandbox_.set(open_.back(), key_, value);
    } else {
      sandbox_.push(open_.back(), value);
    }
    return true;
  }

  bool open(const Value& container) {
    if (open_.size() > max_json_depth) fail("JSON nests more than {} levels deep", max_json_depth);
    add(container);
    open_.push_back(container);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Sandbox& sandbox_;
  bool is_literal_;
  std::vector<Value> open_;  // first a list that receives the result
  Value key_;
};

}  // namespace

Value read_json(Sandbox& sandbox, std::string_view text, bool is_literal) {
  sandbox.scan(text);
  ValueBuilder builder(sandbox, is_literal);
  nlohmann::json::sax_parse(text, &builder);
  return builder.result();
}

}  // namespace puna::jinja
