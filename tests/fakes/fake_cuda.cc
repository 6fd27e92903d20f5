// Stands in for libcuda.so.1, on the machine of fake_gpus.h. It is compiled against the real
// cuda.h, and follows that header's comments and NVIDIA's guides to CUDA, MIG and MPS. This file
// has the start and the devices. fake_context.cc has everything that needs a context.
//
// $FAKE_CUDA is a mode:
//   ready             everything works       NUMBER            cuInit returns that
//   empty             no GPU is listed       hang, segfault    cuInit does that
//   taken             no context opens       cold              cuInit takes 16 seconds
//   no_ptx_compiler   loads give error 221   old_ptx_compiler  loads give error 222, and a log
//   launch_fails      kernels give error 700 lone_block_fails  so do kernels of one block
//   skips_a_thread    results are wrong      time_sliced       another program shares the GPU
//   old               the driver does not know CU_DEVICE_ATTRIBUTE_MPS_ENABLED
// $FAKE_CUDA_LOG gets a line for each load, launch and release.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <set>
#include <vector>

#include "tests/fakes/fake_driver.h"
#include "tests/fakes/fake_gpus.h"

namespace spotter::test {
namespace {

// The process that called cuInit. A forked child cannot use the driver.
pid_t initialised_by = 0;

// The visible GPUs, by ordinal. The driver reads its variables once.
std::vector<int>& Gpus() {
  static auto* const gpus = new std::vector<int>;
  return *gpus;
}

[[gnu::constructor]] void NoteLoad() {
  LogDriverEvent(std::string("loaded by ") + program_invocation_short_name);
}

// The GPU that one entry of CUDA_VISIBLE_DEVICES names, or -1. In MIG mode, an entry that names a
// GPU stands for that GPU's instance.
int Resolve(const std::string& entry, const std::vector<int>& order) {
  char* end = nullptr;
  const auto index = std::strtol(entry.c_str(), &end, 10);
  if (end != entry.c_str()) return index >= 0 && index < std::ssize(order) ? order[index] : -1;
  std::vector<int> matches;
  for (const int gpu : order) {
    const bool names_instance =
        entry == "MIG-" + FakeInstanceUuid(gpu) || entry == "MIG-GPU-" + FakeUuid(gpu) + "/1/0";
    if ((entry.size() > 4 && ("GPU-" + FakeUuid(gpu)).starts_with(entry)) ||
        (HasFakeMig() && names_instance))
      matches.push_back(gpu);
  }
  return matches.size() == 1 ? matches[0] : -1;
}

// The list ends at its first invalid entry.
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

template <typename Body>
CUresult OnDevice(CUdevice device, Body body) {
  const CUresult result = CheckDevice(device);
  if (result == CUDA_SUCCESS) body();
  return result;
}

}  // namespace

std::string DriverMode() { return getenv("FAKE_CUDA") ? getenv("FAKE_CUDA") : "ready"; }

void LogDriverEvent(const std::string& line) {
  if (const char* path = getenv("FAKE_CUDA_LOG"))
    std::ofstream(path, std::ios::app) << line << "\n";
}

CUresult CheckDevice(CUdevice device) {
  if (initialised_by != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  return device >= 0 && device < std::ssize(Gpus()) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int GpuOf(CUdevice device) { return Gpus()[device]; }

// NOLINTBEGIN(readability-identifier-naming): these names are the driver's.
extern "C" {

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (initialised_by != 0) return CheckDevice(0);
  const std::string mode = DriverMode();
  if (mode == "segfault") raise(SIGSEGV);
  while (mode == "hang") pause();  // NOLINT(bugprone-infinite-loop)
  // Without persistence mode, the first client waits while the driver sets up every GPU.
  if (mode == "cold") sleep(16);
  if (std::isdigit(mode[0])) return static_cast<CUresult>(std::stoi(mode));
  const std::vector<int>& gpus = Gpus() = VisibleGpus();
  if (gpus.empty()) return CUDA_ERROR_NO_DEVICE;
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) return CUDA_ERROR_INVALID_DEVICE;
  initialised_by = getpid();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = DriverMode() == "old" ? 11080 : 12040;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return OnDevice(0,
                  [&] { *count = DriverMode() == "empty" ? 0 : static_cast<int>(Gpus().size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return OnDevice(ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return OnDevice(device, [&] {
    std::snprintf(name, size, "Fake GPU 9000%s", HasFakeMig() ? " MIG 1g.4gb" : "");
  });
}

// In MIG mode this gives the UUID of the instance, and not that of its GPU.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return OnDevice(device, [&] {
    for (int i = 0; i < 16; ++i) uuid->bytes[i] = static_cast<char>(0xf0 + i);
    uuid->bytes[0] = static_cast<char>((HasFakeMig() ? 0xa0 : 0xf0) + GpuOf(device));
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return OnDevice(device, [&] { *bytes = FakeUsableBytes(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)
    return OnDevice(device, [&] { *value = FakeSetting("FAKE_GPU_MODES", GpuOf(device)); });
  if (attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED && DriverMode() != "old")
    return OnDevice(device, [&] { *value = HasFakeMps(); });
  return CUDA_ERROR_INVALID_VALUE;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace spotter::test
