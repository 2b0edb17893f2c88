// Stands in for NCCL, on the emulator's cards, for one thread that makes every member's call in a group. It sums on
// the host, after all that the cards' queues hold.
//   PUNA_EMULATOR_FAULT   nccl-refuses (the cards) or nccl-fails (each sum)
#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

struct ncclComm {
  CUdevice device;
  CUcontext context;
  size_t members;
};

namespace {

// As ncclResult_t, ncclDataType_t and ncclRedOp_t number them.
constexpr int success = 0;
constexpr int unhandled_cuda_error = 1;
constexpr int system_error = 2;
constexpr int invalid_argument = 4;
constexpr int invalid_usage = 5;
constexpr int float_type = 7;
constexpr int sum_operation = 0;

struct Call {
  CUdeviceptr input;
  CUdeviceptr output;
  size_t count;
  const ncclComm* member;
  CUstream queue;
};

thread_local bool is_in_group = false;
thread_local std::vector<Call> calls;

bool has_fault(std::string_view name) {
  const char* value = std::getenv("PUNA_EMULATOR_FAULT");
  return value != nullptr && value == name;
}

int sum(const std::vector<Call>& group) {
  std::vector<float> total(group.front().count);
  std::vector<float> part(total.size());
  const size_t bytes = total.size() * sizeof(float);
  for (const Call& call : group) {
    if (call.count != total.size()) return invalid_usage;
    cuCtxSetCurrent(call.member->context);
    if (cuMemcpyDtoHAsync(part.data(), call.input, bytes, call.queue) != CUDA_SUCCESS) return unhandled_cuda_error;
    cuStreamSynchronize(call.queue);
    std::ranges::transform(total, part, total.begin(), std::plus());
  }
  for (const Call& call : group) {
    cuCtxSetCurrent(call.member->context);
    if (cuMemcpyHtoDAsync(call.output, total.data(), bytes, call.queue) != CUDA_SUCCESS) return unhandled_cuda_error;
  }
  return success;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* ncclGetErrorString(int /*result*/) { return "the stand-in refuses it"; }

int ncclCommInitAll(ncclComm** communicators, int count, const int* devices) {
  if (has_fault("nccl-refuses")) return system_error;
  if (std::ssize(std::set(devices, devices + count)) < count) return invalid_usage;
  for (int member = 0; member < count; ++member) {
    communicators[member] = new ncclComm{devices[member], nullptr, static_cast<size_t>(count)};
    cuDevicePrimaryCtxRetain(&communicators[member]->context, devices[member]);
  }
  return success;
}

int ncclCommDestroy(ncclComm* communicator) {
  cuDevicePrimaryCtxRelease(communicator->device);
  delete communicator;
  return success;
}

int ncclCommAbort(ncclComm* communicator) { return ncclCommDestroy(communicator); }

int ncclGroupStart() { return std::exchange(is_in_group, true) ? invalid_usage : success; }

int ncclAllReduce(const void* input, void* output, size_t count, int type, int operation, ncclComm* communicator,
                  CUstream queue) {
  if (!is_in_group) return invalid_usage;
  if (type != float_type || operation != sum_operation) return invalid_argument;
  calls.push_back(
      {reinterpret_cast<CUdeviceptr>(input), reinterpret_cast<CUdeviceptr>(output), count, communicator, queue});
  return success;
}

int ncclGroupEnd() {
  const std::vector<Call> group = std::exchange(calls, {});
  if (!std::exchange(is_in_group, false)) return invalid_usage;
  if (group.empty()) return success;
  std::set<const ncclComm*> members;
  for (const Call& call : group) members.insert(call.member);
  // The real one would wait for ever for a member that is missing.
  if (members.size() != group.size() || members.size() != group.front().member->members) return invalid_usage;
  return has_fault("nccl-fails") ? system_error : sum(group);
}

}  // extern "C"
#pragma GCC visibility pop
