#pragma once

#include <cuda.h>

#include <string_view>

// NVIDIA's driver, which is opened at run time so that the program starts without one.
namespace puna::cuda {

// cuda.h turns some of these names into those of their current versions.
// clang-format off
#define PUNA_DRIVER_FUNCTIONS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceGetUuid_v2) \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute) X(cuLaunchKernelEx) \
  X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemAllocHost) X(cuMemFreeHost) \
  X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemHostGetDevicePointer) \
  X(cuMemsetD8Async) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
  X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventElapsedTime) X(cuStreamWaitEvent) \
  X(cuDeviceCanAccessPeer) X(cuCtxEnablePeerAccess) X(cuMemcpyPeerAsync)
// clang-format on

struct Driver {
#define PUNA_DECLARE(function) decltype(&::function) function;
  PUNA_DRIVER_FUNCTIONS(PUNA_DECLARE)
#undef PUNA_DECLARE
};

/// Fails with the reason when the machine has no driver, or no GPU for it.
const Driver& driver();

/// Fails with "cannot `action`" and the driver's reason.
void check(CUresult result, std::string_view action);

}  // namespace puna::cuda
