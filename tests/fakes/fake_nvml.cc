// Stands in for libnvidia-ml.so.1, on the machine of fake_gpus.h. It is compiled against the real
// nvml.h, and does what that header's comments say. As the real one does, it ignores
// CUDA_VISIBLE_DEVICES. $FAKE_NVML_FAILS makes it find no driver.

#include <nvml.h>

#include <array>

#include "tests/fakes/fake_gpus.h"

// NOLINTBEGIN(readability-identifier-naming): these names are NVML's.

struct nvmlDevice_st {
  int gpu = 0;
  bool is_instance = false;
};

namespace {

namespace fake = spotter::test;

bool initialised = false;

// A user without privileges may ask about a MIG instance, but not about its parent.
nvmlReturn_t CheckAccess(nvmlDevice_t device, const void* result) {
  if (!initialised) return NVML_ERROR_UNINITIALIZED;
  if (!device || !result) return NVML_ERROR_INVALID_ARGUMENT;
  return fake::HasFakeMig() && !device->is_instance ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t ListProcesses(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* list,
                           bool has_one) {
  if (const nvmlReturn_t access = CheckAccess(device, count); access != NVML_SUCCESS) return access;
  const bool fits = *count > 0 || !has_one;
  *count = has_one ? 1 : 0;
  if (has_one && fits) *list = {.pid = 4242, .usedGpuMemory = fake::FakeBytesOfOthers(device->gpu)};
  return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

bool HasOtherProgram(nvmlDevice_t device) {
  return device && fake::FakeBytesOfOthers(device->gpu) > 0;
}

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  initialised = !getenv("FAKE_NVML_FAILS");
  return initialised ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  if (!initialised) return NVML_ERROR_UNINITIALIZED;
  static std::array<std::array<nvmlDevice_st, 2>, 10> handles;
  for (int gpu = 0; gpu < fake::CountFakeGpus(); ++gpu) {
    const bool is_instance = fake::HasFakeMig() && uuid == "MIG-" + fake::FakeInstanceUuid(gpu);
    if (!is_instance && uuid != "GPU-" + fake::FakeUuid(gpu)) continue;
    *device = &(handles[gpu][is_instance] = {gpu, is_instance});
    return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  if (const nvmlReturn_t access = CheckAccess(device, memory); access != NVML_SUCCESS)
    return access;
  memory->total = fake::FakeUsableBytes() + fake::kFakeReservedBytes;
  memory->used = fake::FakeBytesOfOthers(device->gpu) + fake::kFakeReservedBytes;
  memory->free = memory->total - memory->used;
  return NVML_SUCCESS;
}

// Under MPS the server holds the GPU's context, even while it has no client.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* list) {
  return ListProcesses(device, count, list, fake::HasFakeMps() || HasOtherProgram(device));
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* list) {
  return ListProcesses(device, count, list, fake::HasFakeMps() && HasOtherProgram(device));
}

// NOLINTEND(readability-identifier-naming)
