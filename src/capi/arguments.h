#pragma once

#include <puna.h>

#include <span>
#include <string_view>

#include "base/error.h"
#include "text/unicode.h"

// Checks of what a C caller passes. Each fails with a UsageError that has the parameter's name.
namespace puna::capi {

template <typename T>
T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail_usage("{} is NULL", name);
  return *pointer;
}

/// Cleared, so that it is empty after a failure. It comes before any other check.
template <typename T>
T& result(T* pointer, std::string_view name) {
  return required(pointer, name) = T();
}

template <typename T>
std::span<T> items(T* first, size_t count, std::string_view name) {
  if (count > PTRDIFF_MAX / sizeof(T)) fail_usage("{} cannot have a size of {}", name, count);
  return count == 0 ? std::span<T>() : std::span(&required(first, name), count);
}

inline std::string_view any_text(const char* text, size_t size, std::string_view name) {
  if (size == PUNA_TERMINATED) return &required(text, name);
  return size == 0 ? "" : std::string_view(items(text, size, name).data(), size);
}

inline std::string_view terminated(const char* text, std::string_view name) { return &required(text, name); }

inline std::string_view utf8(const char* text, size_t size, std::string_view name) {
  const std::string_view bytes = any_text(text, size, name);
  if (!is_valid_utf8(bytes)) fail_usage("{} is not UTF-8 at byte {}", name, valid_utf8_size(bytes));
  return bytes;
}

inline std::string_view file_bytes(const void* bytes, size_t size) {
  return {items(static_cast<const char*>(bytes), size, "bytes").data(), size};
}

}  // namespace puna::capi
