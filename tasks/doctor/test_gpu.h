#pragma once

#include "absl/status/statusor.h"
#include "tasks/check/check.h"

namespace spotter::tasks {

// Tests the CUDA path on the GPU that a service would get, as docs/placement.md describes. Without
// a GPU the first check fails, and the rest are skipped. The result's error is that of the first
// check to fail. The call itself fails only if it is cancelled.
absl::StatusOr<CheckResult> TestGpu(const ServiceOptions& options);

}  // namespace spotter::tasks
