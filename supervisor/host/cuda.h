// What CUDA offers to a child, learnt without loading the driver into the host.

#pragma once

#include "absl/status/statusor.h"
#include "supervisor/guest/wait.h"
#include "supervisor/host/cuda_verdict.h"
#include "supervisor/process/variables.h"

namespace spotter::internal {

// Runs the probe with `variables`, for at most `limit`. A failing driver is reported
// in the verdict. An error means that the probe could not be run, or was cancelled.
absl::StatusOr<CudaVerdict> ProbeCuda(const Variables& variables, absl::Duration limit,
                                      const Cancellation* cancellation);

// Like ProbeCuda(), but caches the verdict for each set of variables. Thread-safe.
absl::StatusOr<CudaVerdict> ProbeCudaOnce(const Variables& variables, absl::Duration limit,
                                          const Cancellation* cancellation);

// Adds each GPU's current load, if NVML is available. The errors are SYSTEM and CANCELLED.
absl::Status AddGpuLoads(const Variables& variables, const Cancellation* cancellation,
                         CudaReport& report);

// Whether a child could find a file named libcuda.so or libcuda.so.1. Loads nothing.
bool DriverFileIsVisible(const Variables& variables);

}  // namespace spotter::internal
