// Stands in for NVIDIA's driver, with two cards: one of an H100's width, and one so narrow that no work is split.
//   PUNA_EMULATOR_MIB     the memory of each (4096)
//   PUNA_EMULATOR_FAULT   old-driver, no-code, wrong-results, crowded (it has a tenth of the memory that it reports
//                         free), no-memory, no-pinning, no-graphs (memory for them runs out) or no-cards
//   PUNA_EMULATOR_SERIES  a letter in their UUIDs, so that two processes can have cards of their own (a)
//   PUNA_EMULATOR_COUNTS  if set, it says what each card has done when that is closed
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <chrono>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cuda/emulator/card.h"
#include "cuda/emulator/threads.h"

using namespace puna::emulator;
using Clock = std::chrono::steady_clock;

struct CUctx_st : Card {
  size_t users = 0;
  size_t launches = 0;
  size_t replays = 0;
  size_t read_bytes = 0;
};

struct CUgraph_st : Work {};
struct CUgraphExec_st : Work {};

struct CUevent_st {
  Card* card;
  bool is_timed;
  size_t place = 0;  // in the card's queue, of its last record
  /// An event may be destroyed before the queue has reached it.
  std::shared_ptr<Clock::time_point> time = std::make_shared<Clock::time_point>();
};

namespace {

constexpr std::array<int, 2> multiprocessors = {132, 1};
std::array<CUctx_st, multiprocessors.size()> cards;
thread_local CUcontext current = nullptr;
std::mutex mutex;

std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

bool has_fault(std::string_view name) { return setting("PUNA_EMULATOR_FAULT") == name; }
size_t total_bytes() { return std::stoul(setting("PUNA_EMULATOR_MIB", "4096")) << 20; }
std::byte* pointer(CUdeviceptr address) { return reinterpret_cast<std::byte*>(address); }
CUresult valid_if(bool is_valid) { return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

template <typename Value>
CUresult give(Value* target, std::type_identity_t<Value> value) {
  *target = value;
  return CUDA_SUCCESS;
}

/// For the calls that need the thread to have a context.
template <typename Action>
CUresult on_card(const Action& action) {
  const std::lock_guard lock(mutex);
  if (current == nullptr || current->users == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if constexpr (std::is_void_v<decltype(action(*current))>) {
    action(*current);
    return CUDA_SUCCESS;
  } else {
    return action(*current);
  }
}

CUresult add_transfer(std::initializer_list<CUdeviceptr> addresses, size_t bytes, std::function<void()> work) {
  return on_card([&](Card& card) {
    for (const CUdeviceptr address : addresses) {
      if (!card.holds(pointer(address), bytes)) return CUDA_ERROR_INVALID_VALUE;
    }
    if (card.capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    card.add(std::move(work), bytes);
    return CUDA_SUCCESS;
  });
}

bool is_within_limits(const CUlaunchConfig& config, const Kernel& kernel) {
  return config.gridDimX - 1 < INT32_MAX && config.gridDimY - 1 < 65535 && config.gridDimZ - 1 < 65535 &&
         config.blockDimX - 1 < kernel.most_threads && config.blockDimX % lanes == 0 &&
         config.blockDimY * config.blockDimZ == 1 && config.sharedMemBytes <= most_shared_bytes;
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned /*flags*/) { return has_fault("no-cards") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, has_fault("old-driver") ? 11080 : CUDA_VERSION); }
CUresult cuGetErrorString(CUresult /*error*/, const char** text) { return give(text, "the emulator refuses it"); }
CUresult cuDeviceGetCount(int* count) { return give(count, cards.size()); }
CUresult cuDeviceGet(CUdevice* device, int index) {
  return index < std::ssize(cards) ? give(device, index) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice /*device*/) {
  return valid_if(std::snprintf(name, static_cast<size_t>(length), "Emulator") < length);
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return give(uuid, {{static_cast<char>(device), setting("PUNA_EMULATOR_SERIES", "a").front()}});
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, 9);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return give(value, 0);
  if (attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED) return give(value, 0);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return give(value, multiprocessors.at(device));
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const std::lock_guard lock(mutex);
  ++cards.at(device).users;
  return give(context, &cards.at(device));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const std::lock_guard lock(mutex);
  CUctx_st& card = cards.at(device);
  if (--card.users > 0) return CUDA_SUCCESS;
  if (card.taken_bytes() > 0) fault("a card is closed with memory still taken");
  if (!setting("PUNA_EMULATOR_COUNTS").empty())
    std::fprintf(stderr, "%zu launches, %zu replays, %zu bytes read\n", card.launches, card.replays, card.read_bytes);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }

CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) {
  return has_fault("no-code") ? CUDA_ERROR_NO_BINARY_FOR_GPU : give(module, nullptr);
}

CUresult cuModuleUnload(CUmodule /*module*/) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  *function = reinterpret_cast<CUfunction>(const_cast<Kernel*>(find_kernel(name)));
  return *function == nullptr ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction /*function*/) {
  return attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION ? give(value, 90) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** /*extra*/) {
  const Kernel& kernel = *reinterpret_cast<const Kernel*>(function);
  if (!is_within_limits(*config, kernel)) return CUDA_ERROR_INVALID_VALUE;
  if (&kernel == find_kernel("normalize") && has_fault("wrong-results")) return CUDA_SUCCESS;
  const Grid grid{{config->gridDimX, config->gridDimY, config->gridDimZ}, config->blockDimX, config->sharedMemBytes};
  const auto* first = static_cast<const std::byte*>(parameters[0]);
  return on_card([&](CUctx_st& card) {
    ++card.launches;
    card.add([&kernel, grid, arguments = std::vector(first, first + kernel.argument_bytes)] {
      run_grid(kernel, grid, arguments.data());
    });
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *total = total_bytes();
  return on_card([&](const Card& card) { *free = *total - card.taken_bytes(); });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return on_card([&](Card& card) {
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (has_fault("no-memory")) return CUDA_ERROR_OUT_OF_MEMORY;
    if (card.taken_bytes() + bytes > total_bytes() / (has_fault("crowded") ? 10 : 1)) return CUDA_ERROR_OUT_OF_MEMORY;
    return give(address, reinterpret_cast<CUdeviceptr>(card.allocate(bytes)));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return on_card([&](Card& card) { card.free(pointer(address)); });
}

CUresult cuMemAllocHost(void** address, size_t bytes) {
  if (has_fault("no-pinning")) return CUDA_ERROR_OUT_OF_MEMORY;
  return bytes == 0 ? CUDA_ERROR_INVALID_VALUE : give(address, std::malloc(bytes));
}

CUresult cuMemFreeHost(void* address) {
  return on_card([&](const Card& /*card*/) { std::free(address); });
}

CUresult cuMemHostRegister(void* /*address*/, size_t bytes, unsigned /*flags*/) {
  return has_fault("no-pinning") ? CUDA_ERROR_OUT_OF_MEMORY : valid_if(bytes > 0);
}

CUresult cuMemHostUnregister(void* /*address*/) { return CUDA_SUCCESS; }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned /*flags*/) {
  return give(address, reinterpret_cast<CUdeviceptr>(host));
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream /*stream*/) {
  return add_transfer({target}, bytes, [=] { std::memset(pointer(target), value, bytes); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void* source, size_t bytes, CUstream /*stream*/) {
  const auto* first = static_cast<const std::byte*>(source);
  return add_transfer({target}, bytes, [target, staged = std::vector(first, first + bytes)] {
    std::memcpy(pointer(target), staged.data(), staged.size());
  });
}

CUresult cuMemcpyDtoHAsync(void* target, CUdeviceptr source, size_t bytes, CUstream /*stream*/) {
  return add_transfer({source}, bytes, [=, card = current] {
    card->read_bytes += bytes;
    std::memcpy(target, pointer(source), bytes);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream /*stream*/) {
  return add_transfer({target, source}, bytes, [=] { std::memcpy(pointer(target), pointer(source), bytes); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) { return give(stream, nullptr); }
CUresult cuStreamDestroy(CUstream /*stream*/) { return on_card(std::mem_fn(&Card::finish)); }
CUresult cuStreamSynchronize(CUstream /*stream*/) { return on_card(std::mem_fn(&Card::finish)); }

CUresult cuStreamBeginCapture(CUstream /*stream*/, CUstreamCaptureMode /*mode*/) {
  return on_card([](Card& card) { card.capture.emplace(); });
}

CUresult cuStreamEndCapture(CUstream /*stream*/, CUgraph* graph) {
  return on_card([&](Card& card) {
    *graph = new CUgraph_st{std::move(card.capture).value()};
    card.capture.reset();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph, unsigned long long /*flags*/) {
  if (has_fault("no-graphs")) return CUDA_ERROR_OUT_OF_MEMORY;
  return give(ready, new CUgraphExec_st{static_cast<const Work&>(*graph)});
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream /*stream*/) {
  return on_card([&](CUctx_st& card) {
    ++card.replays;
    for (const std::function<void()>& work : *graph) card.add(work);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return on_card([&](const Card& /*card*/) { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  return on_card([&](const Card& /*card*/) { delete graph; });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return on_card([&](Card& card) { *event = new CUevent_st{&card, (flags & CU_EVENT_DISABLE_TIMING) == 0}; });
}

CUresult cuEventDestroy(CUevent event) {
  return on_card([&](const Card& /*card*/) { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream /*stream*/) {
  return on_card([&](Card& card) {
    if (event->card != &card) return CUDA_ERROR_INVALID_HANDLE;
    card.add([time = event->time] { *time = Clock::now(); });
    return give(&event->place, card.end());
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  if (!start->is_timed || !end->is_timed) return CUDA_ERROR_INVALID_HANDLE;
  return give(milliseconds, std::chrono::duration<float, std::milli>(*end->time - *start->time).count());
}

CUresult cuStreamWaitEvent(CUstream /*stream*/, CUevent event, unsigned /*flags*/) {
  return on_card([&](Card& card) {
    if (card.capture) return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    card.add([other = event->card, place = event->place] { other->run_to(place); });
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceCanAccessPeer(int* is_possible, CUdevice device, CUdevice peer) {
  return give(is_possible, device != peer ? 1 : 0);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return on_card([&](const Card& card) { return valid_if(peer != &card && flags == 0); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_card, CUdeviceptr source, CUcontext source_card,
                           size_t bytes, CUstream /*stream*/) {
  return on_card([&](Card& card) {
    if (!target_card->holds(pointer(target), bytes) || !source_card->holds(pointer(source), bytes))
      return CUDA_ERROR_INVALID_VALUE;
    if (card.capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    card.add([=] {
      source_card->open([&] { target_card->open([&] { std::memcpy(pointer(target), pointer(source), bytes); }); });
    });
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
