// Chooses between CUDA and the CPU.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "proto/host.pb.h"
#include "supervisor/host/cuda.h"
#include "supervisor/placement/device.h"

namespace spotter::internal {

struct PlaceRequest {
  Device device = Device::kAuto;
  GpuUse gpu_use = GpuUse::kUnknown;
  Variables variables;
  // Ends the hint of CUDA_UNAVAILABLE.
  std::string cpu_alternative =
      "To run on the CPU instead, set the device to auto or cpu (--device cpu).";
};

struct Placed {
  Placement placement;
  // The child's whole environment.
  Variables variables;
  // Its state is UNKNOWN if there was no probe.
  CudaVerdict cuda;
};

// Pure. `cuda` matters only where NeedsProbe().
bool NeedsProbe(const PlaceRequest& request);
absl::StatusOr<Placed> Decide(const PlaceRequest& request, const CudaVerdict& cuda, int cpus);

// Probes if it must, decides, and warns of each kind of fallback once. Thread-safe.
absl::StatusOr<Placed> Place(const PlaceRequest& request, absl::Duration probe_limit,
                             const Cancellation* cancellation);

}  // namespace spotter::internal
