#include "base/log_receiver.h"
#include "base/version.h"
#include "capi/arguments.h"
#include "capi/errors.h"

using namespace puna;

const char* puna_version() { return version(); }

puna_error* puna_set_log(int32_t level, puna_log_callback callback, void* data) {
  return capi::guard([&] {
    if (level < PUNA_LOG_SILENT || level > PUNA_LOG_DEBUG) fail_usage("level should be 0 to 4, but is {}", level);
    const auto forward = [callback, data](log::Level own, const std::string& message) {
      callback(static_cast<int32_t>(own), to_valid_utf8(message).c_str(), data);
    };
    log::set_receiver(callback == nullptr ? log::Receiver() : forward);
    log::set_level(static_cast<log::Level>(level));
  });
}
