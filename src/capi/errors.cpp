#include "capi/errors.h"

#include "runtime/loaded_model.h"
#include "text/unicode.h"

struct puna_error {
  int32_t code;
  std::string message;
};

namespace puna::capi {
namespace {

/// Reporting it must not need memory.
puna_error out_of_memory{PUNA_ERROR_MEMORY, "out of memory"};

puna_error* make_error(int32_t code, const char* message) noexcept {
  try {
    return new puna_error{code, to_valid_utf8(message)};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

}  // namespace

puna_error* current_error(int32_t code) noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const ContextError& error) {
    return make_error(PUNA_ERROR_CONTEXT, error.what());
  } catch (const UsageError& error) {
    return make_error(PUNA_ERROR_ARGUMENT, error.what());
  } catch (const Error& error) {
    return make_error(code, error.what());
  } catch (const std::exception& error) {
    return make_error(PUNA_ERROR_FAILED, error.what());
  } catch (...) {
    return make_error(PUNA_ERROR_FAILED, "an exception of an unknown type");
  }
}

}  // namespace puna::capi

int32_t puna_error_code(const puna_error* error) { return error == nullptr ? 0 : error->code; }

const char* puna_error_message(const puna_error* error) { return error == nullptr ? "" : error->message.c_str(); }

void puna_error_free(puna_error* error) {
  if (error != &puna::capi::out_of_memory) delete error;
}
