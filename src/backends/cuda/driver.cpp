#include "backends/cuda/driver.h"

#include "backends/devices.h"
#include "base/shared_library.h"

namespace puna::cuda {
namespace {

void check(const Driver& functions, CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = nullptr;
  functions.cuGetErrorString(result, &reason);
  fail("cannot {}: {} (CUDA error {})", action, reason == nullptr ? "unknown error" : reason, static_cast<int>(result));
}

SharedLibrary open_library() {
  try {
    return SharedLibrary("libcuda.so.1");
  } catch (const Error& error) {
    throw NoGpu(error.what());
  }
}

Driver open_driver() {
  const SharedLibrary library = open_library();
  Driver functions{};
#define PUNA_SPELL(function) #function
#define PUNA_FIND(function) functions.function = library.find<decltype(::function)>(PUNA_SPELL(function));
  // These come first, since an old driver lacks some of the others.
  PUNA_FIND(cuInit);
  PUNA_FIND(cuDriverGetVersion);
  PUNA_FIND(cuGetErrorString);
  const CUresult started = functions.cuInit(0);
  if (started == CUDA_ERROR_NO_DEVICE || started == CUDA_ERROR_STUB_LIBRARY) throw NoGpu("the driver finds no GPU");
  check(functions, started, "start NVIDIA's driver");
  int version = 0;
  check(functions, functions.cuDriverGetVersion(&version), "ask NVIDIA's driver for its version");
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail("NVIDIA's driver is for CUDA {}, but this build needs one for {}", version / 1000, CUDA_VERSION / 1000);
  }
  PUNA_DRIVER_FUNCTIONS(PUNA_FIND)
  return functions;
}

}  // namespace

const Driver& driver() {
  static const Driver functions = open_driver();
  return functions;
}

void check(CUresult result, std::string_view action) { check(driver(), result, action); }

}  // namespace puna::cuda
