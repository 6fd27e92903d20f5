// Who gets which GPUs, how many threads and which screen. Pure.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/host.pb.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/cpu.h"
#include "supervisor/host/cuda_verdict.h"
#include "supervisor/placement/device.h"
#include "supervisor/placement/ledger.h"
#include "supervisor/placement/resources.h"

namespace spotter::internal {

struct PlaceRequest {
  Device device = Device::kAuto;
  GpuUse gpu_use = GpuUse::kUnknown;
  Variables variables;
  Resources resources;
  // The last sentence of the hint in a CUDA_UNAVAILABLE error.
  std::string cpu_alternative = "To run on the CPU instead, set the device to auto or cpu (" +
                                OptionName("device", "cpu") + ").";
};

// The facts about the machine that a request needs. The other fields stay empty.
struct Machine {
  // Its state is UNKNOWN if there was no probe.
  CudaVerdict cuda;
  CpuBudget cpus;
  std::vector<DisplayReport> displays;
  std::vector<Lease> leases;
};

struct Decision {
  // If the child needs a private Xvfb, `software_display` is set and `display` is empty.
  Placement placement;
  // The child's whole environment.
  Variables variables;
  std::vector<Lease> leases;
};

// USAGE if the request contradicts itself.
absl::Status ValidateRequest(const PlaceRequest& request);

bool NeedsProbe(const PlaceRequest& request);

// Fails with CUDA_UNAVAILABLE or NO_CAPACITY. NO_CAPACITY is retryable if waiting could help.
absl::StatusOr<Decision> Decide(const PlaceRequest& request, const Machine& machine);

absl::Status CudaUnavailable(const PlaceRequest& request, const CudaVerdict& cuda);

// Decide()'s parts, which add to `decision` only if they succeed.
absl::Status ChooseGpus(const Resources& wanted, const Machine& machine, Decision& decision);
absl::Status ChooseCpus(const Resources& wanted, const Machine& machine, Decision& decision);

// Whether `name`, from Resources::gpu_of_screen, means this GPU.
bool NamesGpu(const std::string& name, const CudaReport::Gpu& gpu);

// If the child `fits_later`, the error is retryable and its hint is to wait, in place of `hint`.
absl::Status NoCapacity(std::string_view summary, bool fits_later, std::string hint);

}  // namespace spotter::internal
