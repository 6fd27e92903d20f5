#include "supervisor/placement/decide.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/displays.h"

namespace spotter::internal {
namespace {

absl::Status ChooseDevice(const PlaceRequest& request, const Machine& machine, Decision& decision) {
  if (NeedsProbe(request)) {
    std::string reason = machine.cuda.report.reason();
    if (machine.cuda.report.state() == CudaReport::READY) {
      absl::Status chosen = ChooseGpus(request.resources, machine, decision);
      if (chosen.ok() || request.device == Device::kCuda ||
          request.resources.when_full != WhenFull::kFallBack)
        return chosen;
      reason = GetServiceError(chosen).summary();
    } else if (request.device == Device::kCuda) {
      return CudaUnavailable(request, machine.cuda);
    }
    decision.placement.set_fallback_reason(reason);
  }
  decision.placement.set_device(Placement::CPU);
  // Empty means no GPU; unset would mean all of them.
  if (request.gpu_use != GpuUse::kNever) decision.variables["CUDA_VISIBLE_DEVICES"] = "";
  return absl::OkStatus();
}

// Chooses the least loaded screen. Screens of the child's own GPUs come first, then screens whose
// GPU is unknown, then the rest.
void ChooseScreen(const Resources& wanted, const Machine& machine, Decision& decision) {
  std::map<std::string, int> distance;
  for (const auto& [screen, name] : wanted.gpu_of_screen) {
    const bool own =
        std::ranges::any_of(machine.cuda.report.devices(), [&](const CudaReport::Gpu& gpu) {
          return NamesGpu(name, gpu) &&
                 std::ranges::count(decision.placement.gpus(), gpu.uuid()) > 0;
        });
    distance[FullDisplayName(screen).value_or("")] = own ? -1 : 1;
  }
  const auto id = [](const DisplayReport& screen) { return absl::StrCat(Digest(screen.name())); };
  const auto best =
      std::ranges::min_element(machine.displays, {}, [&](const DisplayReport& screen) {
        const auto children = std::ranges::count_if(machine.leases, [&](const Lease& lease) {
          return lease.kind == Lease::kScreen && lease.resource == id(screen);
        });
        return std::tuple(!screen.usable(), distance[screen.name()], children);
      });
  if (best == machine.displays.end() || !best->usable()) {
    decision.placement.set_software_display(true);
    decision.variables.erase("DISPLAY");
    return;
  }
  decision.variables["DISPLAY"] = best->name();
  decision.leases.push_back({Lease::kScreen, id(*best)});
}

absl::Status CheckScreenMap(const PlaceRequest& request, const CudaReport& cuda) {
  // A job under CUDA_VISIBLE_DEVICES sees only some GPUs, while the map may name all of them.
  if (request.variables.contains("CUDA_VISIBLE_DEVICES") || cuda.devices().empty())
    return absl::OkStatus();
  for (const auto& [screen, name] : request.resources.gpu_of_screen) {
    if (std::ranges::any_of(cuda.devices(),
                            [&](const CudaReport::Gpu& gpu) { return NamesGpu(name, gpu); }))
      continue;
    std::vector<std::string> choices;
    for (const CudaReport::Gpu& gpu : cuda.devices()) choices.push_back(gpu.selector());
    return UnknownChoice("GPU", name, choices);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateRequest(const PlaceRequest& request) {
  const Resources& wanted = request.resources;
  if (wanted.gpus < 1 || wanted.siblings < 1 || wanted.cpus < 0 ||
      wanted.wait_timeout < absl::ZeroDuration()) {
    return UsageError(
        "gpus and siblings must be at least 1, and cpus and wait_timeout not negative",
        "For no GPU, set the device to cpu.");
  }
  if (!wanted.display && !wanted.gpu_of_screen.empty())
    return UsageError("screens are mapped to GPUs, but no display is asked for");
  if (request.device == Device::kCuda && request.gpu_use == GpuUse::kNever) {
    return UsageError("CUDA was asked for, but this service never uses a GPU",
                      request.cpu_alternative);
  }
  return absl::OkStatus();
}

bool NeedsProbe(const PlaceRequest& request) {
  return request.device != Device::kCpu && request.gpu_use != GpuUse::kNever;
}

absl::StatusOr<Decision> Decide(const PlaceRequest& request, const Machine& machine) {
  RETURN_IF_ERROR(CheckScreenMap(request, machine.cuda.report));
  Decision decision{.variables = request.variables};
  absl::Status device = ChooseDevice(request, machine, decision);
  absl::Status cpus = ChooseCpus(request.resources, machine, decision);
  // Waiting for a GPU is pointless if the CPUs can never fit.
  if (!cpus.ok() && !GetServiceError(cpus).retryable()) return cpus;
  RETURN_IF_ERROR(device);
  RETURN_IF_ERROR(cpus);
  if (request.resources.display) ChooseScreen(request.resources, machine, decision);
  decision.placement.set_display(ValidUtf8(ValueOf(decision.variables, "DISPLAY")));
  return decision;
}

absl::Status CudaUnavailable(const PlaceRequest& request, const CudaVerdict& cuda) {
  ServiceError error = NewError(ServiceError::PLACE, ServiceError::CUDA_UNAVAILABLE,
                                "CUDA is required, but " + cuda.report.reason(),
                                absl::StrCat(cuda.report.hint(), "\n", request.cpu_alternative));
  error.set_retryable(cuda.passing);
  return ToStatus(error);
}

bool NamesGpu(const std::string& name, const CudaReport::Gpu& gpu) {
  return name == gpu.selector() || (name.size() > 4 && gpu.uuid().starts_with(name));
}

absl::Status NoCapacity(std::string_view summary, bool fits_later, std::string hint) {
  if (fits_later)
    hint = "Run fewer at once, or let it wait (" + OptionName("when-full", "wait") + ").";
  ServiceError error = NewError(ServiceError::PLACE, ServiceError::NO_CAPACITY, summary, hint);
  error.set_retryable(fits_later);
  return ToStatus(error);
}

}  // namespace spotter::internal
