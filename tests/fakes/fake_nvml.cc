// Stands in for libnvidia-ml.so.1. As the real one does, it ignores CUDA_VISIBLE_DEVICES.

#include <array>
#include <numeric>

#include "tests/fakes/fake_gpus.h"

using spotter::test::FakeSetting;

// NOLINTBEGIN(readability-identifier-naming): these names are NVML's.

extern "C" int nvmlInit_v2() { return getenv("FAKE_NVML_FAILS") ? 9 : 0; }

extern "C" int nvmlDeviceGetHandleByUUID(const char* uuid, const int** device) {
  static std::array<int, 10> gpus;
  std::iota(gpus.begin(), gpus.end(), 0);
  for (int gpu = 0; gpu < spotter::test::CountFakeGpus(); ++gpu) {
    *device = &gpus[gpu];
    if (uuid == "GPU-" + spotter::test::FakeUuid(gpu)) return 0;
  }
  return 6;
}

extern "C" int nvmlDeviceGetMemoryInfo(const int* device, std::array<uint64_t, 3>* memory) {
  const uint64_t used = static_cast<uint64_t>(FakeSetting("FAKE_GPU_USED", *device)) << 20;
  *memory = {spotter::test::kFakeGpuBytes, spotter::test::kFakeGpuBytes - used, used};
  return 0;
}

extern "C" int nvmlDeviceGetComputeRunningProcesses_v3(const int* device, unsigned* count, void*) {
  *count = FakeSetting("FAKE_GPU_USED", *device) > 0 ? 1 : 0;
  return *count > 0 ? 7 : 0;
}

// NOLINTEND(readability-identifier-naming)
