#include "supervisor/placement/place.h"

#include <mutex>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/error/text.h"
#include "supervisor/guest/fork.h"
#include "supervisor/guest/log.h"
#include "supervisor/host/cpu.h"

namespace spotter::internal {
namespace {

// As OpenMP reads it: the first number of the list, or else every CPU.
int CountThreads(const Variables& variables, int cpus) {
  const std::string list = ValueOf(variables, "OMP_NUM_THREADS");
  int threads = 0;
  return absl::SimpleAtoi(list.substr(0, list.find(',')), &threads) && threads > 0 ? threads : cpus;
}

bool IsNewWarning(const std::string& reason) {
  struct Warnings {
    std::mutex mutex;
    std::set<std::string> given;
  };
  auto& warnings = PerProcess<Warnings>();
  const std::scoped_lock lock(warnings.mutex);
  return warnings.given.insert(reason).second;
}

}  // namespace

bool NeedsProbe(const PlaceRequest& request) {
  return request.device != Device::kCpu && request.gpu_use != GpuUse::kNever;
}

absl::StatusOr<Placed> Decide(const PlaceRequest& request, const CudaVerdict& cuda, int cpus) {
  Placed placed{.variables = request.variables, .cuda = cuda};
  Placement& placement = placed.placement;
  placement.set_threads(CountThreads(request.variables, cpus));
  placement.set_display(ValidUtf8(ValueOf(request.variables, "DISPLAY")));

  if (NeedsProbe(request) && cuda.report.state() == CudaReport::READY) {
    placement.set_device(Placement::CUDA);
    for (const CudaReport::Gpu& gpu : cuda.report.devices()) placement.add_gpus(gpu.uuid());
    return placed;
  }
  if (request.device == Device::kCuda) {
    if (request.gpu_use == GpuUse::kNever) {
      return UsageError("CUDA was asked for, but this service never uses a GPU",
                        request.cpu_alternative);
    }
    ServiceError error = NewError(ServiceError::PLACE, ServiceError::CUDA_UNAVAILABLE,
                                  "CUDA is required, but " + cuda.report.reason(),
                                  absl::StrCat(cuda.report.hint(), "\n", request.cpu_alternative));
    error.set_retryable(cuda.passing);
    return ToStatus(error);
  }
  placement.set_device(Placement::CPU);
  if (NeedsProbe(request)) placement.set_fallback_reason(cuda.report.reason());
  // Empty means no GPU; unset would mean all of them.
  if (request.gpu_use != GpuUse::kNever) placed.variables["CUDA_VISIBLE_DEVICES"] = "";
  return placed;
}

absl::StatusOr<Placed> Place(const PlaceRequest& request, absl::Duration probe_limit,
                             const Cancellation* cancellation) {
  CudaVerdict cuda;
  if (NeedsProbe(request)) {
    ASSIGN_OR_RETURN(cuda, ProbeCudaOnce(request.variables, probe_limit, cancellation));
  }
  ASSIGN_OR_RETURN(Placed placed, Decide(request, cuda, InspectCpus().count()));
  if (const std::string& reason = placed.placement.fallback_reason();
      !reason.empty() && IsNewWarning(reason)) {
    Log(LogLevel::kWarning,
        absl::StrCat("using the CPU, because ", reason, ". ", cuda.report.hint()));
  }
  return placed;
}

}  // namespace spotter::internal
