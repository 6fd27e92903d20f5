// Stands in for libcuda.so.1. It is compiled against the real cuda.h, so its symbols and their
// signatures are the driver's. It enforces the order of calls and the bounds of memory and grids,
// and it interprets kernels.
//
// $FAKE_CUDA is a mode:
//   ready            see fake_gpus.h     NUMBER           cuInit returns that
//   empty            no GPU listed       hang, segfault   cuInit does that
//   taken            no context          launch_fails     kernels end in error 700
//   skips_a_thread   wrong results       lone_block_fails the same, if they have one block
// $FAKE_CUDA_LOG gets a line for each load, launch and release.

#include <cuda.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "tests/fakes/fake_gpus.h"
#include "tests/fakes/ptx_interpreter.h"

struct CUctx_st {};
struct CUmod_st : spotter::test::PtxProgram {
  using PtxProgram::PtxProgram;
};

namespace {

using spotter::test::CountFakeGpus;
using spotter::test::FakeSetting;
using spotter::test::FakeUuid;

std::string Mode() { return getenv("FAKE_CUDA") ? getenv("FAKE_CUDA") : "ready"; }

void Log(const std::string& line) {
  if (const char* path = getenv("FAKE_CUDA_LOG"))
    std::ofstream(path, std::ios::app) << line << "\n";
}

[[gnu::constructor]] void NoteLoad() {
  Log(std::string("loaded by ") + program_invocation_short_name);
}

struct Driver {
  bool initialised = false;
  // By ordinal.
  std::vector<int> gpus;
  CUctx_st context;
  int context_users = 0;
  int modules = 0;
  CUresult sticky_error = CUDA_SUCCESS;
  // Device addresses are made up, so that a program which reads one directly crashes.
  std::map<CUdeviceptr, std::vector<float>> memory;
  CUdeviceptr next_address = CUdeviceptr{1} << 60;
};

Driver& State() {
  static auto* const driver = new Driver;
  return *driver;
}

thread_local CUcontext current_context = nullptr;

// Null unless all of the bytes are allocated.
float* Locate(CUdeviceptr address, size_t bytes) {
  auto block = State().memory.upper_bound(address);
  if (block == State().memory.begin()) return nullptr;
  auto& [start, floats] = *--block;
  const size_t offset = address - start;
  const bool inside =
      offset % sizeof(float) == 0 && offset + bytes <= floats.size() * sizeof(float);
  return inside ? &floats[offset / sizeof(float)] : nullptr;
}

// The GPU that one entry of CUDA_VISIBLE_DEVICES names, or -1. Each is its own one MIG instance.
int Resolve(const std::string& entry, const std::vector<int>& order) {
  char* end = nullptr;
  const auto index = std::strtol(entry.c_str(), &end, 10);
  if (end != entry.c_str()) return index >= 0 && index < std::ssize(order) ? order[index] : -1;
  std::vector<int> matches;
  for (const int gpu : order) {
    const std::string uuid = FakeUuid(gpu);
    if ((entry.size() > 4 && ("GPU-" + uuid).starts_with(entry)) || entry == "MIG-" + uuid ||
        entry == "MIG-GPU-" + uuid + "/1/0") {
      matches.push_back(gpu);
    }
  }
  return matches.size() == 1 ? matches[0] : -1;
}

std::vector<int> VisibleGpus() {
  std::vector<int> order(CountFakeGpus());
  std::iota(order.begin(), order.end(), 0);
  // The fastest is the last on the bus.
  if (const char* by = getenv("CUDA_DEVICE_ORDER"); by && std::string(by) == "PCI_BUS_ID")
    std::ranges::reverse(order);
  if (!getenv("CUDA_VISIBLE_DEVICES")) return order;
  std::vector<int> visible;
  std::istringstream list(getenv("CUDA_VISIBLE_DEVICES"));
  for (std::string entry; std::getline(list, entry, ',') && Resolve(entry, order) >= 0;)
    visible.push_back(Resolve(entry, order));
  return visible;
}

int ComputeMode(CUdevice device) { return FakeSetting("FAKE_GPU_MODES", State().gpus[device]); }

template <typename Body>
CUresult OnDevice(CUdevice device, Body body) {
  if (!State().initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (device < 0 || device >= std::ssize(State().gpus)) return CUDA_ERROR_INVALID_DEVICE;
  body();
  return CUDA_SUCCESS;
}

// `body` returns whether its arguments were valid.
template <typename Body>
CUresult InContext(Body body) {
  if (!current_context || State().context_users == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (State().sticky_error != CUDA_SUCCESS) return State().sticky_error;
  return body() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void RunGrid(const CUmod_st& module, unsigned blocks, unsigned width, void** parameters) {
  const auto memory = [](uint64_t address) -> float& {
    if (float* value = Locate(address, sizeof(float))) return *value;
    throw std::runtime_error("illegal address");
  };
  try {
    for (unsigned thread = Mode() == "skips_a_thread" ? 1 : 0; thread < blocks * width; ++thread) {
      module.RunThread(parameters, thread / width, width, thread % width, memory);
    }
  } catch (const std::exception& error) {
    Log(std::string("kernel failed: ") + error.what());
    State().sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  if (Mode() == "launch_fails" || (Mode() == "lone_block_fails" && blocks == 1))
    State().sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these names are the driver's.

CUresult cuInit(unsigned flags) {
  if (Mode() == "segfault") raise(SIGSEGV);
  while (Mode() == "hang") pause();
  if (std::isdigit(Mode()[0])) return static_cast<CUresult>(std::stoi(Mode()));
  const std::vector<int>& gpus = State().gpus = VisibleGpus();
  if (gpus.empty()) return CUDA_ERROR_NO_DEVICE;
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) return CUDA_ERROR_INVALID_DEVICE;
  State().initialised = flags == 0;
  return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = 12040;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return OnDevice(0,
                  [&] { *count = Mode() == "empty" ? 0 : static_cast<int>(State().gpus.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return OnDevice(ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return OnDevice(device, [&] { std::snprintf(name, size, "Fake GPU 9000"); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return OnDevice(device, [&] {
    for (int i = 0; i < 16; ++i) uuid->bytes[i] = static_cast<char>(0xf0 + i);
    uuid->bytes[0] = static_cast<char>(0xf0 + State().gpus[device]);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return OnDevice(device, [&] { *bytes = spotter::test::kFakeGpuBytes; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute != CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) return CUDA_ERROR_INVALID_VALUE;
  return OnDevice(device, [&] { *value = ComputeMode(device); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (Mode() == "taken" || ComputeMode(device) == CU_COMPUTEMODE_PROHIBITED)
    return CUDA_ERROR_DEVICE_UNAVAILABLE;
  return OnDevice(device, [&] {
    ++State().context_users;
    *context = &State().context;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return OnDevice(device, [] {
    --State().context_users;
    Log("released with " + std::to_string(State().memory.size()) + " allocations and " +
        std::to_string(State().modules) + " modules");
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (context != &State().context) return CUDA_ERROR_INVALID_CONTEXT;
  current_context = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return InContext([] { return true; });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return InContext([&] {
    *address = State().next_address += CUdeviceptr{1} << 40;
    State().memory[*address].resize(bytes / sizeof(float));
    return bytes > 0;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return InContext([&] { return State().memory.erase(address) == 1; });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return InContext([&] {
    float* target = Locate(to, bytes);
    return target && std::memcpy(target, from, bytes);
  });
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return InContext([&] {
    const float* source = Locate(from, bytes);
    return source && std::memcpy(to, source, bytes);
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return InContext([&] {
    *module = new CUmod_st(static_cast<const char*>(image));
    return ++State().modules;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return InContext([] { return State().modules-- > 0; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = reinterpret_cast<CUfunction>(module);
  return InContext([&] { return module->entry() == name; });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return InContext([&] {
    if (grid_x < 1 || grid_x > INT32_MAX || block_x < 1 || block_x > 1024 || grid_y != 1 ||
        grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes != 0 || stream || !parameters ||
        extra) {
      return false;
    }
    Log("launch " + std::to_string(grid_x) + " x " + std::to_string(block_x));
    RunGrid(*reinterpret_cast<CUmodule>(function), grid_x, block_x, parameters);
    return true;
  });
}

// NOLINTEND(readability-identifier-naming)
