#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace puna {

SharedLibrary::SharedLibrary(std::string name) : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr) fail("{}", dlerror());
}

void* SharedLibrary::find_symbol(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail("{} is too old to have {}", name_, symbol);
  return address;
}

}  // namespace puna
