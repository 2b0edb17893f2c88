#pragma once

#include <puna.h>

#include <cstdint>

namespace puna::capi {

/// The exception that is being handled, as a value. `code` is for an Error that does not say its own cause.
puna_error* current_error(int32_t code) noexcept;

/// The body of every function that returns an error.
template <typename Action>
puna_error* guard(const Action& action, int32_t code = PUNA_ERROR_ARGUMENT) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return current_error(code);
  }
}

}  // namespace puna::capi
