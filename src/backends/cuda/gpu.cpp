#include "backends/cuda/gpu.h"

#include <array>
#include <vector>

#include "base/error.h"

/// What nvcc made of the kernels (kernel_image.cpp).
extern "C" const std::byte puna_cuda_kernels[];

namespace puna::cuda {
namespace {

/// The first code that waits for the kernel before it, and the first driver whose graphs keep that overlap.
constexpr int least_overlapping_code = 90;
constexpr int least_overlapping_driver = 12030;

CUdeviceptr on_device(const std::byte* address) { return reinterpret_cast<CUdeviceptr>(address); }

}  // namespace

Gpu::Gpu(size_t index) : index_(index) {
  check(driver().cuDeviceGet(&device_, static_cast<int>(index)), "find the GPU");
  multiprocessors_ = static_cast<size_t>(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  CUcontext context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, device_), "open the GPU");
  context_ = {context, [device = device_](CUcontext) { driver().cuDevicePrimaryCtxRelease(device); }};
  CUstream stream = nullptr;
  check(enter().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a queue on the GPU");
  stream_ = own(stream, driver().cuStreamDestroy);
}

const Driver& Gpu::enter() const {
  // A failure shows in the call that follows.
  driver().cuCtxSetCurrent(context_.get());
  return driver();
}

template <typename Pointer>
Handle<Pointer> Gpu::own(Pointer pointer, CUresult (*release)(Pointer)) const {
  return {pointer, [this, release](Pointer owned) {
            enter();
            release(owned);
          }};
}

int Gpu::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device_), "describe the GPU");
  return value;
}

std::string Gpu::identity() const {
  CUuuid uuid{};
  check(driver().cuDeviceGetUuid_v2(&uuid, device_), "describe the GPU");
  return {uuid.bytes, sizeof(uuid.bytes)};
}

std::string Gpu::model() const {
  std::array<char, 256> text{};
  check(driver().cuDeviceGetName(text.data(), text.size() - 1, device_), "describe the GPU");
  return text.data();
}

Gpu::MemoryReport Gpu::report_memory() const {
  MemoryReport report;
  check(enter().cuMemGetInfo(&report.free, &report.total), "measure the GPU's memory");
  return report;
}

Memory Gpu::allocate(size_t bytes) {
  CUdeviceptr address = 0;
  const CUresult result = enter().cuMemAlloc(&address, std::max<size_t>(bytes, 1));
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "take memory on the GPU");
  taken_bytes_ += bytes;
  Memory memory(reinterpret_cast<std::byte*>(address), [this, bytes](std::byte* first) {
    enter().cuStreamSynchronize(stream_.get());
    driver().cuMemFree(on_device(first));
    taken_bytes_ -= bytes;
  });
  check(driver().cuMemsetD8Async(address, 0, bytes, stream_.get()), "clear memory on the GPU");
  return memory;
}

Memory Gpu::allocate_staging(size_t bytes) const {
  void* address = nullptr;
  // Memory that is not pinned is only slower.
  if (enter().cuMemAllocHost(&address, bytes) != CUDA_SUCCESS) {
    const auto plain = std::make_shared<std::vector<std::byte>>(bytes);
    return {plain, plain->data()};
  }
  return std::static_pointer_cast<std::byte>(own(address, driver().cuMemFreeHost));
}

Memory Gpu::map(std::span<const std::byte> memory) const {
  void* first = const_cast<std::byte*>(memory.data());
  if (enter().cuMemHostRegister(first, memory.size(), CU_MEMHOSTREGISTER_DEVICEMAP) != CUDA_SUCCESS) return nullptr;
  const Handle<void*> pinned = own(first, driver().cuMemHostUnregister);
  CUdeviceptr address = 0;
  if (driver().cuMemHostGetDevicePointer(&address, first, 0) != CUDA_SUCCESS) return nullptr;
  return {pinned, reinterpret_cast<std::byte*>(address)};
}

void Gpu::write(std::byte* target, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  // The driver takes its own copy of memory that is not pinned.
  check(enter().cuMemcpyHtoDAsync(on_device(target), bytes.data(), bytes.size(), stream_.get()), "write to the GPU");
}

void Gpu::read(const std::byte* source, std::span<std::byte> into) const {
  if (into.empty()) return;
  check(enter().cuMemcpyDtoHAsync(into.data(), on_device(source), into.size(), stream_.get()), "read from the GPU");
  finish();
}

void Gpu::copy(const std::byte* source, std::byte* target, size_t bytes) const {
  if (bytes == 0) return;
  check(enter().cuMemcpyDtoDAsync(on_device(target), on_device(source), bytes, stream_.get()), "copy on the GPU");
}

void Gpu::finish() const { check(enter().cuStreamSynchronize(stream_.get()), "finish a step on the GPU"); }

void Gpu::open_way_to(const Gpu& other) const {
  int is_possible = 0;
  if (other.device_ == device_ || driver().cuDeviceCanAccessPeer(&is_possible, device_, other.device_) != CUDA_SUCCESS)
    return;
  // It may be open already, or the card may have all the peers that it can.
  if (is_possible != 0) enter().cuCtxEnablePeerAccess(other.context_.get(), 0);
}

void Gpu::copy_from(const Gpu& other, const std::byte* source, std::byte* target, size_t bytes) const {
  if (bytes == 0) return;
  check(enter().cuMemcpyPeerAsync(on_device(target), context_.get(), on_device(source), other.context_.get(), bytes,
                                  stream_.get()),
        "copy between two GPUs");
}

Handle<CUevent> Gpu::make_event(unsigned flags) const {
  CUevent event = nullptr;
  check(enter().cuEventCreate(&event, flags), "make an event on the GPU");
  return own(event, driver().cuEventDestroy);
}

void Gpu::mark(const Handle<CUevent>& event) const {
  check(enter().cuEventRecord(event.get(), stream_.get()), "mark an event on the GPU");
}

void Gpu::wait_for(const Handle<CUevent>& event) const {
  check(enter().cuStreamWaitEvent(stream_.get(), event.get(), CU_EVENT_WAIT_DEFAULT), "have one GPU wait for another");
}

void Gpu::load_kernels() {
  CUmodule module = nullptr;
  const CUresult result = enter().cuModuleLoadData(&module, puna_cuda_kernels);
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
      result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND) {
    const int architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (architecture < 75) fail("it is an sm_{} card, and the kernels need sm_75 or later", architecture);
    fail("this build has no code for it; build with -DPUNA_CUDA_ARCHITECTURES={}", architecture);
  }
  check(result, "load the kernels");
  module_ = own(module, driver().cuModuleUnload);
}

const Gpu::Kernel& Gpu::find_kernel(const char* kernel, int variant) {
  if (const auto known = kernels_.find({kernel, variant}); known != kernels_.end()) return known->second;
  const std::string name = variant < 0 ? kernel : fmt::format("{}_{}", kernel, variant);
  CUfunction function = nullptr;
  int code = 0;
  int version = 0;
  check(enter().cuModuleGetFunction(&function, module_.get(), name.c_str()), "load the kernel " + name);
  check(driver().cuFuncGetAttribute(&code, CU_FUNC_ATTRIBUTE_PTX_VERSION, function), "load the kernel " + name);
  driver().cuDriverGetVersion(&version);
  return kernels_[{kernel, variant}] = {function,
                                        code >= least_overlapping_code && version >= least_overlapping_driver};
}

void Gpu::launch(const char* kernel, int variant, const LaunchShape& shape, void* arguments) {
  if (shape.x * shape.y * shape.z == 0) return;
  const Kernel& found = find_kernel(kernel, variant);
  CUlaunchAttribute overlap{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(shape.x),
                              .gridDimY = static_cast<unsigned>(shape.y),
                              .gridDimZ = static_cast<unsigned>(shape.z),
                              .blockDimX = static_cast<unsigned>(shape.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(shape.shared_bytes),
                              .hStream = stream_.get(),
                              .attrs = &overlap,
                              .numAttrs = found.starts_early ? 1U : 0U};
  const CUresult result = enter().cuLaunchKernelEx(&config, found.function, &arguments, nullptr);
  if (result != CUDA_SUCCESS) check(result, fmt::format("start the kernel {}", kernel));
}

Handle<CUgraphExec> Gpu::capture(const std::function<void()>& work) const {
  constexpr std::string_view action = "record a step for the GPU";
  check(enter().cuStreamBeginCapture(stream_.get(), CU_STREAM_CAPTURE_MODE_RELAXED), action);
  // The queue is of no use until its capture ends.
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph graph = nullptr;
  const CUresult ended = driver().cuStreamEndCapture(stream_.get(), &graph);
  const Handle<CUgraph> recorded = ended == CUDA_SUCCESS ? own(graph, driver().cuGraphDestroy) : nullptr;
  if (failure) std::rethrow_exception(failure);
  check(ended, action);
  CUgraphExec ready = nullptr;
  const CUresult made = driver().cuGraphInstantiateWithFlags(&ready, graph, 0);
  if (made == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(made, action);
  return own(ready, driver().cuGraphExecDestroy);
}

void Gpu::replay(const Handle<CUgraphExec>& graph) const {
  check(enter().cuGraphLaunch(graph.get(), stream_.get()), "start a step on the GPU");
}

Seconds Gpu::time(const std::function<void()>& work) const {
  const std::array marks = {make_event(CU_EVENT_DEFAULT), make_event(CU_EVENT_DEFAULT)};
  mark(marks[0]);
  work();
  mark(marks[1]);
  finish();
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, marks[0].get(), marks[1].get()), "read the GPU's clock");
  return Seconds(milliseconds / 1000);
}

}  // namespace puna::cuda
