#include "supervisor/placement/hide_driver.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/cuda.h"

namespace spotter::internal {

namespace {

// Ignores the program's name and any directories, which may contain "cuda" whatever the failure.
bool MentionsCuda(const ServiceError& error) {
  std::string message = absl::StrCat(WithoutName(error), "\n", error.status_message());
  RE2::GlobalReplace(&message, R"(\S*/)", "");
  return RE2::PartialMatch(message, R"((?i:cuda|gpu|nvidia|device|driver)|\bcu[A-Z])");
}

}  // namespace

Driver FirstAttempt(const Placed& placed, GpuUse gpu_use) {
  return placed.cuda.dangerous && gpu_use == GpuUse::kUnknown ? Driver::kHidden : Driver::kVisible;
}

bool ShouldRetryStart(const ServiceError& error, const Placed& placed, GpuUse gpu_use) {
  if (placed.placement.device() != Placement::CPU || gpu_use != GpuUse::kUnknown ||
      !DriverMayBeToBlame(error)) {
    return false;
  }
  // Also look for the file: Device::kCpu skips the probe, and the probe ignores plain libcuda.so.
  const CudaReport::State state = placed.cuda.report.state();
  return state == CudaReport::NO_DEVICE || state == CudaReport::BROKEN ||
         DriverFileIsVisible(placed.variables);
}

bool DriverMayBeToBlame(const ServiceError& error) {
  switch (error.cause()) {
    case ServiceError::CRASHED:
    case ServiceError::EXITED:
      return true;
    case ServiceError::MISSING_LIBRARY:
      return error.placement().driver_hidden() &&
             absl::StrContains(error.stderr_tail(), "libcuda.so");
    case ServiceError::UNCAUGHT_EXCEPTION:
    case ServiceError::CHECK_FAILED:
    case ServiceError::REJECTED:
    case ServiceError::CUDA_FAILED:
      // These failures have a message. Unless it mentions CUDA, the cause lies elsewhere.
      return MentionsCuda(error);
    default:
      return false;
  }
}

void HideDriver(Launch& launch) {
  launch.scratch_entries.insert(launch.scratch_entries.end(),
                                {".hidden/", ".hidden/libcuda.so.1", ".hidden/libcuda.so"});
  PrependToList(launch.variables, "LD_LIBRARY_PATH", launch.scratch + "/.hidden");
}

}  // namespace spotter::internal
