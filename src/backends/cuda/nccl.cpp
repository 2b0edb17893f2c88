#include "backends/cuda/nccl.h"

#include "base/error.h"
#include "base/shared_library.h"

namespace puna::cuda {
namespace {

// The values of ncclSuccess, ncclFloat32 and ncclSum. Their enums are passed as int.
constexpr int success = 0;
constexpr int float_type = 7;
constexpr int sum_operation = 0;

}  // namespace

struct Nccl::Functions {
  using Start = int(ncclComm** communicators, int count, const int* devices);
  using Reduce = int(const void* input, void* output, size_t count, int type, int operation, ncclComm*, CUstream);
  using End = int(ncclComm*);

  SharedLibrary library{"libnccl.so.2"};
  const char* (*describe)(int result) = library.find<const char*(int)>("ncclGetErrorString");
  Start* start = library.find<Start>("ncclCommInitAll");
  End* destroy = library.find<End>("ncclCommDestroy");
  End* abort = library.find<End>("ncclCommAbort");
  int (*begin_group)() = library.find<int()>("ncclGroupStart");
  int (*end_group)() = library.find<int()>("ncclGroupEnd");
  Reduce* all_reduce = library.find<Reduce>("ncclAllReduce");
};

Nccl::Nccl(std::span<Gpu* const> gpus)
    : functions_(std::make_unique<Functions>()), gpus_(gpus.begin(), gpus.end()), communicators_(gpus.size()) {
  std::vector<int> devices;
  devices.reserve(gpus.size());
  for (const Gpu* gpu : gpus) devices.push_back(static_cast<int>(gpu->index()));
  check(functions_->start(communicators_.data(), static_cast<int>(devices.size()), devices.data()));
}

Nccl::~Nccl() {
  for (ncclComm* communicator : communicators_) functions_->destroy(communicator);
}

void Nccl::check(int result) const {
  if (result != success) fail("NCCL has failed: {} (NCCL_DEBUG=WARN says more)", functions_->describe(result));
}

void Nccl::sum(std::span<const Part> parts) {
  check(functions_->begin_group());
  int result = success;
  for (size_t member = 0; member < parts.size() && result == success; ++member) {
    const auto& [input, output, floats] = parts[member];
    result = functions_->all_reduce(input, output, floats, float_type, sum_operation, communicators_[member],
                                    gpus_[member]->queue());
  }
  // The group must end even so.
  const int ended = functions_->end_group();
  check(result);
  check(ended);
}

void Nccl::abort() {
  for (ncclComm* communicator : communicators_) functions_->abort(communicator);
  communicators_.clear();
}

}  // namespace puna::cuda
