#include "supervisor/launch/device_choice.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "supervisor/error/errors.h"
#include "supervisor/host/cuda.h"
#include "supervisor/model/benchmark.h"
#include "supervisor/placement/decide.h"

namespace spotter::internal {
namespace {

std::string MoveToDataset(std::string_view uri, std::string_view from, std::string_view to) {
  return absl::StrCat(to, uri.substr(from.size()));
}

// Returns OK if CUDA can be used, or else a CUDA_UNAVAILABLE that suggests the CPU's benchmark.
absl::Status RequireCuda(const EnvironmentSpec& spec, const ServiceOptions& options,
                         std::string_view uri) {
  PlaceRequest request;
  request.cpu_alternative = absl::StrCat(
      "To run on the CPU instead, use ", MoveToDataset(uri, spec.cuda_dataset, spec.cpu_dataset),
      options.device == Device::kCuda ? " with the device set to auto or cpu" : "");
  ServiceError error;
  if (options.device == Device::kCpu) {
    error = NewError(ServiceError::PLACE, ServiceError::CUDA_UNAVAILABLE,
                     absl::StrCat(uri, " needs CUDA, but the device is set to cpu"),
                     request.cpu_alternative);
  } else {
    ASSIGN_OR_RETURN(const Variables variables, ChildVariables(options.variables));
    ASSIGN_OR_RETURN(const CudaVerdict cuda,
                     ProbeCudaOnce(variables, options.start_timeout, options.cancellation.get()));
    if (cuda.report.state() == CudaReport::READY) return absl::OkStatus();
    error = GetServiceError(CudaUnavailable(request, cuda));
  }
  error.set_benchmark(uri);
  return ToStatus(error);
}

}  // namespace

Device DeviceOf(const EnvironmentSpec& spec, std::string_view uri) {
  if (spec.cpu_dataset.empty()) return Device::kAuto;
  if (uri.starts_with(spec.cuda_dataset)) return Device::kCuda;
  return uri.starts_with(spec.cpu_dataset) ? Device::kCpu : Device::kAuto;
}

Benchmark DefaultBenchmark(const EnvironmentSpec& spec, const Placement& placement) {
  Benchmark benchmark =
      BenchmarkFromUri(spec.benchmark.empty() ? kDefaultBenchmark : spec.benchmark);
  if (placement.device() != Placement::CUDA || DeviceOf(spec, benchmark.uri()) != Device::kCpu)
    return benchmark;
  return BenchmarkFromUri(MoveToDataset(benchmark.uri(), spec.cpu_dataset, spec.cuda_dataset));
}

absl::StatusOr<Device> DeviceToStartOn(const EnvironmentSpec& spec, const ServiceOptions& options,
                                       std::string_view uri) {
  if (!spec.address.empty() || DeviceOf(spec, uri) != Device::kCuda) return options.device;
  RETURN_IF_ERROR(RequireCuda(spec, options, uri));
  return Device::kCuda;
}

absl::Status CheckCpuIsAllowed(const EnvironmentSpec& spec, const ServiceOptions& options,
                               std::string_view uri) {
  if (options.device != Device::kCuda || DeviceOf(spec, uri) != Device::kCpu)
    return absl::OkStatus();
  return UsageError(absl::StrCat(uri, " runs on the CPU, but the device is set to cuda"),
                    "Use " + MoveToDataset(uri, spec.cpu_dataset, spec.cuda_dataset));
}

}  // namespace spotter::internal
