#include "tasks/doctor/test_gpu.h"

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "supervisor/env/registry.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/host.h"
#include "supervisor/placement/ledger.h"

namespace spotter::tasks {
namespace {

constexpr char kGpuEnvironment[] = "loop_tool-v0";
// An addition moves 12 bytes. So these are speeds of 1.2 GB/s, which every GPU exceeds, and of
// 120 TB/s, which none approaches.
constexpr double kLeastGigaflops = 0.1;
constexpr double kMostGigaflops = 10'000;

// Each check returns what it saw, or else an error.
using GpuFinding = absl::StatusOr<std::string>;

template <typename... Parts>
absl::Status Unexpected(const Parts&... parts) {
  return internal::ToStatus(internal::NewError(
      ServiceError::CALL, ServiceError::CUDA_FAILED, absl::StrCat(parts...),
      "Please report this, with the output of `spotter doctor` and of `nvidia-smi`."));
}

absl::StatusOr<CudaReport> ProbeWithLoads(const ServiceOptions& options) {
  ASSIGN_OR_RETURN(const HostReport host, InspectHost({options.variables, options.start_timeout,
                                                       options.cancellation.get()}));
  return host.cuda();
}

absl::StatusOr<Environment> ResetOnGpu(ServiceOptions options) {
  options.device = Device::kCuda;
  ASSIGN_OR_RETURN(Environment environment, Make(kGpuEnvironment, options, {.reward_space = ""}));
  RETURN_IF_ERROR(environment.Reset().status());
  return environment;
}

// The service compares its output with the CPU's before it gives a speed.
absl::StatusOr<double> Gigaflops(Environment& environment) {
  ASSIGN_OR_RETURN(const Event flops, environment.Observe("flops"));
  return flops.double_value();
}

GpuFinding ProbeAgreesWithNvml(const ServiceOptions& options) {
  ASSIGN_OR_RETURN(const CudaReport cuda, ProbeWithLoads(options));
  if (cuda.state() != CudaReport::READY) {
    return internal::ToStatus(internal::NewError(
        ServiceError::PLACE, ServiceError::CUDA_UNAVAILABLE, cuda.reason(), cuda.hint()));
  }
  std::vector<std::string> seen;
  for (const CudaReport::Gpu& gpu : cuda.devices()) {
    if (!gpu.has_free_memory_mib()) {
      return Unexpected("NVML (libnvidia-ml.so.1) is missing, or does not give the memory of ",
                        gpu.uuid());
    }
    // NVML's total includes the driver's reserve. Each figure was rounded down to a MiB.
    const int total = gpu.used_memory_mib() + gpu.free_memory_mib();
    if (gpu.memory_mib() > total + 1 || gpu.memory_mib() < 0.85 * total) {
      return Unexpected(gpu.uuid(), " has ", gpu.memory_mib(), " MiB by the driver, and ", total,
                        " MiB by NVML");
    }
    seen.push_back(absl::StrCat(gpu.name(), " has ", gpu.memory_mib(), " MiB by the driver, and ",
                                total, " with its reserve by NVML"));
  }
  return absl::StrJoin(seen, "\n");
}

GpuFinding KernelIsRightAndPlausible(const ServiceOptions& options) {
  ASSIGN_OR_RETURN(Environment environment, ResetOnGpu(options));
  ASSIGN_OR_RETURN(const double one_each, Gigaflops(environment));
  if (!(one_each >= kLeastGigaflops && one_each <= kMostGigaflops))
    return Unexpected("the kernel's speed of ", one_each,
                      " billion additions a second is implausible");
  // These actions give each thread a loop of three elements, and leave a tail.
  RETURN_IF_ERROR(environment.Multistep({"toggle_mode", "up", "toggle_mode", "up", "up"}).status());
  ASSIGN_OR_RETURN(const double three_each, Gigaflops(environment));
  return absl::StrFormat("two schedules added correctly, at %.3g and %.3g billion a second",
                         one_each, three_each);
}

GpuFinding LeaseIsTakenAndReleased(ServiceOptions options) {
  // A scope of its own keeps other programs' leases out of the count. A process id would not make
  // the scope unique, because containers that share the host's network also share its leases.
  const std::string scope = absl::StrCat("test-gpu ", std::random_device()());
  options.variables["SPOTTER_LEASE_SCOPE"] = scope;
  const auto count_leases = [&]() -> absl::StatusOr<int64_t> {
    internal::Ledger ledger({{"SPOTTER_LEASE_SCOPE", scope}});
    ASSIGN_OR_RETURN(const std::vector<internal::Lease> leases, ledger.Open());
    return std::ranges::count(leases, internal::Lease::kGpu, &internal::Lease::kind);
  };
  ASSIGN_OR_RETURN(Environment environment, ResetOnGpu(options));
  const std::string gpu = environment.placement().gpus(0);
  ASSIGN_OR_RETURN(const int64_t during, count_leases());
  RETURN_IF_ERROR(environment.Close());
  ASSIGN_OR_RETURN(const int64_t after, count_leases());
  if (during != 1 || after != 0)
    return Unexpected("there were ", during, " leases while a service ran, and ", after, " after");
  return gpu + " was leased, and then released";
}

GpuFinding IllegalAccessIsReportedAndSurvived(ServiceOptions options) {
  options.crash_reports = false;
  // Under MPS, one client's illegal access ends the work of every other client of the GPU.
  ASSIGN_OR_RETURN(const CudaReport cuda, ProbeWithLoads(options));
  if (std::ranges::any_of(cuda.devices(), [](const auto& gpu) {
        return gpu.mps() && (!gpu.has_processes() || gpu.processes() > 0);
      })) {
    return internal::ToStatus(internal::NewError(
        ServiceError::PLACE, ServiceError::NO_CAPACITY,
        "no illegal access was made, because it could also stop other MPS clients",
        "Run the test again when NVML shows that no other program is using the GPU."));
  }
  ASSIGN_OR_RETURN(Environment environment, ResetOnGpu(options));
  absl::Status fault = environment.SendParameter("loop_tool.illegal_access", "").status();
  if (fault.ok()) return Unexpected("a kernel read from a null pointer, and got no error");
  const ServiceError error = GetServiceError(fault);
  if (error.cause() != ServiceError::CUDA_FAILED ||
      !absl::StrContains(error.status_message(), "CUDA_ERROR_ILLEGAL_ADDRESS"))
    return fault;
  RETURN_IF_ERROR(environment.Step("toggle_mode").status());
  RETURN_IF_ERROR(Gigaflops(environment).status());
  return absl::StrCat("CUDA_FAILED (", error.status_message(), "), and the next step was clean");
}

GpuFinding HiddenGpuFallsBack(ServiceOptions options) {
  options.variables["CUDA_VISIBLE_DEVICES"] = "";
  ASSIGN_OR_RETURN(Environment environment, Make(kGpuEnvironment, options));
  RETURN_IF_ERROR(environment.Reset().status());
  const Placement placement = environment.placement();
  if (placement.device() != Placement::CPU ||
      !absl::StrContains(placement.fallback_reason(), "CUDA_VISIBLE_DEVICES"))
    return Unexpected("with the GPU hidden, no fallback was recorded");
  return "the CPU was used, because " + placement.fallback_reason();
}

}  // namespace

absl::StatusOr<CheckResult> TestGpu(const ServiceOptions& options) {
  const std::pair<const char*, std::function<GpuFinding(const ServiceOptions&)>> checks[] = {
      {"probe", ProbeAgreesWithNvml},
      {"kernel", KernelIsRightAndPlausible},
      {"lease", LeaseIsTakenAndReleased},
      {"fault", IllegalAccessIsReportedAndSurvived},
      {"fallback", HiddenGpuFallsBack}};
  CheckResult result;
  for (const auto& [name, check] : checks) {
    if (internal::CauseOf(result.error) == ServiceError::CUDA_UNAVAILABLE) {
      result.checks.push_back({name, {Verdict::kSkip, "there is no usable GPU"}});
      continue;
    }
    const GpuFinding finding = check(options);
    const ServiceError error = GetServiceError(finding.status());
    if (error.cause() == ServiceError::CANCELLED) return finding.status();
    result.error.Update(finding.status());
    result.checks.push_back({name, finding.ok() ? Verdict{Verdict::kPass, *finding}
                                                : Verdict{Verdict::kFail, error.summary()}});
  }
  return result;
}

}  // namespace spotter::tasks
