#pragma once

#include <string>

namespace puna {

/// A library that the machine need not have. It stays loaded, since drivers leave threads and exit handlers behind.
class SharedLibrary {
 public:
  /// Fails with the loader's reason.
  explicit SharedLibrary(std::string name);

  /// Fails if the library has no such function.
  template <typename Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(find_symbol(name));
  }

 private:
  void* find_symbol(const char* symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace puna
