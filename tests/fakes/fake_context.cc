// The part of the fake libcuda.so.1 that needs a context: memory, modules, launches and events.
//
// As on a real GPU, work is asynchronous. A kernel's fault is reported by a later call that waits,
// and by every call after that. An event's time can be read only after such a wait. Kernels are
// interpreted, and move a clock of the device's own at about the speed of a T4.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tests/fakes/fake_driver.h"
#include "tests/fakes/fake_gpus.h"
#include "tests/fakes/ptx_interpreter.h"

// A driver of version 12.4 has only the bare symbol.
#undef cuEventElapsedTime

struct CUmod_st : spotter::test::PtxProgram {
  using PtxProgram::PtxProgram;
};

struct CUevent_st {
  bool has_timing = true;
  // The device's clock when it reached the event, and the number of waits before the recording.
  std::optional<double> seconds;
  int waits_before = 0;
};

struct CUctx_st {
  int gpu = 0;
  int users = 0;
  int modules = 0;
  int events = 0;
  // Device addresses are made up, so that a program which reads one directly crashes.
  std::map<CUdeviceptr, std::vector<float>> memory;
  CUdeviceptr next_address = CUdeviceptr{1} << 60;

  CUresult unreported_fault = CUDA_SUCCESS;
  CUresult sticky_error = CUDA_SUCCESS;
  int waits = 0;
  double clock = 0;
  double time_left_in_slice = 0;

  // The last launch, if it changed no memory. To repeat it is then pointless, which saves seconds.
  std::vector<uint64_t> idle_launch;
  double seconds_of_idle_launch = 0;
};

namespace spotter::test {
namespace {

constexpr double kLaunchSeconds = 2e-6;
// A kernel is limited by the instructions of all its threads, or by those of its longest thread.
constexpr double kSecondsPerInstruction = 1.5e-12;
constexpr double kSecondsPerSerialInstruction = 20e-9;
// On a shared GPU, each program runs in turn.
constexpr double kOwnSliceSeconds = 1e-3;
constexpr double kOthersSliceSeconds = 2e-3;

CUctx_st& Primary() {
  static auto* const context = new CUctx_st;
  return *context;
}

thread_local CUcontext current_context = nullptr;

// Null unless all of the bytes are allocated.
float* Locate(CUdeviceptr address, size_t bytes) {
  auto block = Primary().memory.upper_bound(address);
  if (block == Primary().memory.begin()) return nullptr;
  auto& [start, floats] = *--block;
  const size_t offset = address - start;
  const bool inside =
      offset % sizeof(float) == 0 && offset + bytes <= floats.size() * sizeof(float);
  return inside ? &floats[offset / sizeof(float)] : nullptr;
}

CUresult ValidIf(bool valid) { return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

template <typename Body>
CUresult InContext(Body body) {
  if (const CUresult started = CheckDevice(0); started != CUDA_SUCCESS) return started;
  if (!current_context || Primary().users == 0) return CUDA_ERROR_INVALID_CONTEXT;
  return Primary().sticky_error != CUDA_SUCCESS ? Primary().sticky_error : body();
}

// Like InContext(), for a call that first waits for the GPU to finish its work.
template <typename Body>
CUresult AfterWaiting(Body body) {
  return InContext([&] {
    CUctx_st& context = Primary();
    if (DriverMode() == "time_sliced") usleep(kOthersSliceSeconds * 1e6);
    ++context.waits;
    context.time_left_in_slice = 0;
    context.sticky_error = context.unreported_fault;
    return context.sticky_error != CUDA_SUCCESS ? context.sticky_error : body();
  });
}

// Moves the device's clock past some work of ours, and past any other program's slices before it.
void SpendDeviceTime(double seconds) {
  CUctx_st& context = Primary();
  context.clock += seconds;
  if (DriverMode() != "time_sliced") return;
  for (context.time_left_in_slice -= seconds; context.time_left_in_slice <= 0;) {
    context.time_left_in_slice += kOwnSliceSeconds;
    context.clock += kOthersSliceSeconds;
  }
}

void RunGrid(const CUmod_st& module, unsigned blocks, unsigned width, void** parameters) {
  CUctx_st& context = Primary();
  const std::string mode = DriverMode();
  std::vector<uint64_t> arguments(module.parameter_count());
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = *static_cast<uint64_t*>(parameters[i]);
  std::vector<uint64_t> launch = arguments;
  launch.insert(launch.end(), {reinterpret_cast<uintptr_t>(&module), blocks, width});
  if (launch == context.idle_launch) return SpendDeviceTime(context.seconds_of_idle_launch);

  try {
    const PtxProgram::Work work = module.Run(arguments, mode == "skips_a_thread" ? 1 : 0, blocks,
                                             width, [](uint64_t address) -> float& {
                                               if (float* value = Locate(address, sizeof(float)))
                                                 return *value;
                                               throw std::runtime_error("illegal address");
                                             });
    context.seconds_of_idle_launch =
        kLaunchSeconds +
        std::max(kSecondsPerInstruction * static_cast<double>(work.instructions),
                 kSecondsPerSerialInstruction * static_cast<double>(work.longest_thread));
    context.idle_launch = work.changed_memory ? std::vector<uint64_t>() : launch;
    SpendDeviceTime(context.seconds_of_idle_launch);
  } catch (const std::exception& error) {
    LogDriverEvent(std::string("kernel failed: ") + error.what());
    context.unreported_fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  if (mode == "launch_fails" || (mode == "lone_block_fails" && blocks == 1))
    context.unreported_fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}

// Returns the result of the compilation, and the compiler's message.
std::pair<CUresult, std::string> CompilePtx(const char* text, CUmodule& module) {
  if (DriverMode() == "no_ptx_compiler") return {CUDA_ERROR_JIT_COMPILER_NOT_FOUND, ""};
  if (getenv("CUDA_DISABLE_PTX_JIT")) return {CUDA_ERROR_JIT_COMPILATION_DISABLED, ""};
  if (DriverMode() == "old_ptx_compiler")
    return {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "line 1: this .version is not supported\naborted"};
  try {
    auto loaded = std::make_unique<CUmod_st>(text);
    if (loaded->global_bytes() > FakeUsableBytes()) return {CUDA_ERROR_OUT_OF_MEMORY, ""};
    module = loaded.release();
  } catch (const std::exception& error) {
    return {CUDA_ERROR_INVALID_PTX, error.what()};
  }
  ++Primary().modules;
  Primary().idle_launch.clear();
  return {CUDA_SUCCESS, ""};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these names are the driver's.
extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (const CUresult valid = CheckDevice(device); valid != CUDA_SUCCESS) return valid;
  const int gpu = GpuOf(device);
  const int mode = FakeSetting("FAKE_GPU_MODES", gpu);
  // The exclusive mode restricts an MPS server, and not that server's clients.
  const bool held =
      mode == CU_COMPUTEMODE_EXCLUSIVE_PROCESS && !HasFakeMps() && FakeBytesOfOthers(gpu) > 0;
  if (DriverMode() == "taken" || mode == CU_COMPUTEMODE_PROHIBITED || held)
    return CUDA_ERROR_DEVICE_UNAVAILABLE;
  Primary().gpu = gpu;
  ++Primary().users;
  *context = &Primary();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  if (const CUresult valid = CheckDevice(device); valid != CUDA_SUCCESS) return valid;
  CUctx_st& context = Primary();
  if (context.users == 0) return CUDA_ERROR_INVALID_CONTEXT;
  --context.users;
  LogDriverEvent("released with " + std::to_string(context.memory.size()) + " allocations, " +
                 std::to_string(context.events) + " events and " + std::to_string(context.modules) +
                 " modules");
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (context && context != &Primary()) return CUDA_ERROR_INVALID_CONTEXT;
  current_context = context;
  return CheckDevice(0);
}

CUresult cuCtxSynchronize() {
  return AfterWaiting([] { return CUDA_SUCCESS; });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return InContext([&] {
    CUctx_st& context = Primary();
    uint64_t used = FakeBytesOfOthers(context.gpu);
    for (const auto& [start, floats] : context.memory) used += floats.size() * sizeof(float);
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (used + bytes > FakeUsableBytes()) return CUDA_ERROR_OUT_OF_MEMORY;
    *address = context.next_address += CUdeviceptr{1} << 40;
    // New memory is not cleared.
    context.memory[*address].resize(bytes / sizeof(float), 12345.5F);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  Primary().idle_launch.clear();
  return InContext([&] { return ValidIf(Primary().memory.erase(address) == 1); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return AfterWaiting([&] {
    Primary().idle_launch.clear();
    float* target = Locate(to, bytes);
    return ValidIf(target && std::memcpy(target, from, bytes));
  });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return AfterWaiting([&] {
    const float* source = Locate(from, bytes);
    return ValidIf(source && std::memcpy(to, source, bytes));
  });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return InContext([&] {
    std::map<CUjit_option, void*> given;
    for (unsigned i = 0; i < count; ++i) given[options[i]] = values[i];
    const auto [result, log] = CompilePtx(static_cast<const char*>(image), *module);
    std::snprintf(static_cast<char*>(given[CU_JIT_ERROR_LOG_BUFFER]),
                  reinterpret_cast<uintptr_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]), "%s",
                  log.c_str());
    return result;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return InContext([] { return ValidIf(Primary().modules-- > 0); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return InContext([&] { return module->entry() == name ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND; });
}

// Only one dimension and the default stream are implemented.
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return InContext([&] {
    if (grid_x < 1 || grid_x > INT32_MAX || block_x < 1 || block_x > 1024 || grid_y != 1 ||
        grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes != 0 || stream || !parameters ||
        extra) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    LogDriverEvent("launch " + std::to_string(grid_x) + " x " + std::to_string(block_x));
    RunGrid(*reinterpret_cast<CUmodule>(function), grid_x, block_x, parameters);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return InContext([&] {
    *event = new CUevent_st{.has_timing = (flags & CU_EVENT_DISABLE_TIMING) == 0};
    ++Primary().events;
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return InContext([] { return ValidIf(Primary().events-- > 0); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return InContext([&] {
    SpendDeviceTime(0);
    event->seconds = Primary().clock;
    event->waits_before = Primary().waits;
    return ValidIf(!stream);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return InContext([&] {
    if (!start->seconds || !end->seconds || !start->has_timing || !end->has_timing)
      return CUDA_ERROR_INVALID_HANDLE;
    if (std::max(start->waits_before, end->waits_before) == Primary().waits)
      return CUDA_ERROR_NOT_READY;
    // The resolution is about half a microsecond.
    *milliseconds = static_cast<float>(std::round((*end->seconds - *start->seconds) * 2e6) / 2e3);
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::test
