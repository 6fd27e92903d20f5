#include "supervisor/host/host.h"

#include "base/status_macros.h"
#include "supervisor/host/cpu.h"
#include "supervisor/host/cuda.h"

namespace spotter {

absl::StatusOr<HostReport> InspectHost(const InspectOptions& options) {
  ASSIGN_OR_RETURN(const internal::Variables variables,
                   internal::ChildVariables(options.variables));
  ASSIGN_OR_RETURN(const internal::CudaVerdict verdict,
                   internal::ProbeCuda(variables, options.timeout, options.cancellation));
  HostReport report;
  *report.mutable_cuda() = verdict.report;
  *report.mutable_cpu() = internal::InspectCpus();
  return report;
}

}  // namespace spotter
