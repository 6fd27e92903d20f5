#include "supervisor/placement/place.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/log.h"
#include "supervisor/host/cuda.h"
#include "supervisor/host/displays.h"

namespace spotter::internal {
namespace {

// No event tells when a program that is not ours leaves a GPU.
constexpr absl::Duration kLookAgainAfter = absl::Seconds(2);

void WarnOfFallbacks(const Placement& placement, const Machine& machine) {
  const CudaReport& cuda = machine.cuda.report;
  if (!placement.fallback_reason().empty()) {
    // The fallback reason cannot be the kind, since its figures of free memory differ each time.
    WarnOnce(
        "CPU " + cuda.reason(),
        absl::StrCat("using the CPU, because ", placement.fallback_reason(), ". ", cuda.hint()),
        /*is_fallback=*/true);
  } else if (!cuda.visibility_problem().empty()) {
    WarnOnce(cuda.visibility_problem(), cuda.visibility_problem());
  }
  const std::string skipped = DescribeUnusable(machine.displays);
  if (placement.software_display()) {
    WarnOnce("Xvfb",
             absl::StrCat(
                 "using a private Xvfb, which renders in software, because no display is usable (",
                 skipped, ")"),
             /*is_fallback=*/true);
  } else if (!machine.displays.empty() && !skipped.empty()) {
    WarnOnce(skipped,
             absl::StrCat("using the display ", placement.display(), ", and skipping ", skipped));
  }
}

// Describes the machine, except for what changes from moment to moment.
absl::StatusOr<Machine> Survey(const PlaceRequest& request, absl::Duration probe_limit,
                               const Cancellation* cancellation) {
  RETURN_IF_ERROR(ValidateRequest(request));
  Machine machine{.cpus = InspectCpus(request.variables)};
  if (NeedsProbe(request)) {
    ASSIGN_OR_RETURN(machine.cuda, ProbeCudaOnce(request.variables, probe_limit, cancellation));
    // A user who asks for CUDA may know that the program's kernels are prebuilt.
    if (machine.cuda.only_ptx_fails && request.device == Device::kCuda &&
        request.gpu_use == GpuUse::kUnknown)
      machine.cuda.report.set_state(CudaReport::READY);
  }
  if (request.resources.display) {
    std::vector<std::string> mapped;
    mapped.reserve(request.resources.gpu_of_screen.size());
    for (const auto& [screen, gpu] : request.resources.gpu_of_screen) mapped.push_back(screen);
    ASSIGN_OR_RETURN(machine.displays, InspectDisplays(request.variables, mapped, cancellation));
  }
  return machine;
}

// Reads the loads and the leases, each only if it could change the decision.
absl::Status Refresh(const PlaceRequest& request, const Cancellation* cancellation, Ledger& ledger,
                     Machine& machine) {
  const Resources& wanted = request.resources;
  CudaReport& cuda = machine.cuda.report;
  const bool has_gpus = cuda.state() == CudaReport::READY;
  if (has_gpus && (cuda.devices_size() > 1 || wanted.gpu_memory > 0 || wanted.exclusive_gpus ||
                   cuda.devices(0).mode() == CudaReport::Gpu::EXCLUSIVE)) {
    RETURN_IF_ERROR(AddGpuLoads(request.variables, cancellation, cuda));
  }
  if (has_gpus || wanted.cpus > 0 || wanted.pin || wanted.display) {
    ASSIGN_OR_RETURN(machine.leases, ledger.Open());
  }
  return absl::OkStatus();
}

absl::Status WaitCancelled() {
  return CancelledError(ServiceError::PLACE, "the wait for a free place was cancelled");
}

absl::StatusOr<Decision> DecideOrWait(const PlaceRequest& request, const Cancellation* cancellation,
                                      Ledger& ledger, Machine& machine) {
  const Deadline patience(request.resources.wait_timeout, cancellation);
  for (bool first = true;; first = false) {
    RETURN_IF_ERROR(Refresh(request, cancellation, ledger, machine));
    // Check after reading the leases: a place may be free only because its holder was cancelled.
    if (patience.cancelled()) return WaitCancelled();
    absl::StatusOr<Decision> decision = Decide(request, machine);
    ServiceError error = GetServiceError(decision.status());
    if (error.cause() != ServiceError::NO_CAPACITY || !error.retryable() ||
        request.resources.when_full != WhenFull::kWait)
      return decision;
    if (patience.remaining() == absl::ZeroDuration()) {
      absl::StrAppend(error.mutable_summary(), ", after a wait of ", patience.budget());
      error.set_hint("Run fewer at once, or allow a longer wait.");
      return ToStatus(error);
    }
    // Unlock the ledger before logging, because a log callback may be slow.
    ledger.Close();
    if (first) WarnOnce("wait", "waiting, because " + error.summary());
    const Deadline pause(std::min(patience.remaining(), kLookAgainAfter), cancellation);
    if (ledger.Await(pause) == Wake::kCancelled || pause.cancelled()) return WaitCancelled();
  }
}

}  // namespace

void Placed::ApplyTo(Launch& launch) const {
  launch.variables = variables;
  launch.cpus.assign(placement.pinned_cpus().begin(), placement.pinned_cpus().end());
  for (const HostFd& lease : leases) launch.lease_fds.push_back(lease.get());
  launch.companion = xvfb;
  launch.memory_limit = asked.memory_limit;
  launch.batch = asked.batch.value_or(false);
  launch.may_spin = may_spin;
}

absl::StatusOr<Placed> Place(const PlaceRequest& request, absl::Duration probe_limit,
                             const Cancellation* cancellation) {
  ASSIGN_OR_RETURN(Machine machine, Survey(request, probe_limit, cancellation));
  Ledger ledger(request.variables);
  ASSIGN_OR_RETURN(Decision decision, DecideOrWait(request, cancellation, ledger, machine));
  Placed placed{std::move(decision.placement), std::move(decision.variables), machine.cuda};
  placed.asked = request.resources;
  const int siblings = request.resources.siblings;
  placed.may_spin = siblings > 1 && siblings <= machine.cpus.report.count();
  ASSIGN_OR_RETURN(placed.leases, ledger.Grant(decision.leases));
  if (placed.placement.software_display()) {
    ASSIGN_OR_RETURN(placed.xvfb, ShareXvfb(request.variables, machine.displays, cancellation));
    placed.variables["DISPLAY"] = placed.xvfb->display;
    placed.variables["XAUTHORITY"] = placed.xvfb->authority;
    placed.placement.set_display(placed.xvfb->display);
  }
  WarnOfFallbacks(placed.placement, machine);
  return placed;
}

absl::StatusOr<std::vector<absl::StatusOr<Decision>>> Plan(const PlaceRequest& request, int count,
                                                           absl::Duration probe_limit,
                                                           const Cancellation* cancellation) {
  ASSIGN_OR_RETURN(Machine machine, Survey(request, probe_limit, cancellation));
  {
    Ledger ledger(request.variables);
    RETURN_IF_ERROR(Refresh(request, cancellation, ledger, machine));
  }
  std::vector<absl::StatusOr<Decision>> plan;
  while (std::ssize(plan) < count) {
    const absl::StatusOr<Decision>& decision = plan.emplace_back(Decide(request, machine));
    const ServiceError error = GetServiceError(decision.status());
    if (error.cause() == ServiceError::NO_CAPACITY && error.retryable()) continue;
    RETURN_IF_ERROR(decision.status());
    if (decision->placement.software_display())
      RETURN_IF_ERROR(CheckXvfbInstalled(request.variables, machine.displays));
    machine.leases.insert(machine.leases.end(), decision->leases.begin(), decision->leases.end());
    WarnOfFallbacks(decision->placement, machine);
  }
  return plan;
}

}  // namespace spotter::internal
