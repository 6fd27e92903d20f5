#include "supervisor/host/host.h"

#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/host/cpu.h"
#include "supervisor/host/cuda.h"
#include "supervisor/host/displays.h"
#include "supervisor/process/paths.h"

namespace spotter {

absl::StatusOr<HostReport> InspectHost(const InspectOptions& options) {
  ASSIGN_OR_RETURN(const internal::Variables variables,
                   internal::ChildVariables(options.variables));
  ASSIGN_OR_RETURN(const internal::CudaVerdict verdict,
                   internal::ProbeCuda(variables, options.timeout, options.cancellation));
  HostReport report;
  *report.mutable_cuda() = verdict.report;
  RETURN_IF_ERROR(internal::AddGpuLoads(variables, options.cancellation, *report.mutable_cuda()));
  *report.mutable_cpu() = internal::InspectCpus(variables).report;
  ASSIGN_OR_RETURN(const std::vector<DisplayReport> displays,
                   internal::InspectDisplays(variables, {}, options.cancellation));
  report.mutable_displays()->Assign(displays.begin(), displays.end());
  report.set_xvfb(internal::ValidUtf8(internal::FindProgram("Xvfb", variables)));
  return report;
}

}  // namespace spotter
