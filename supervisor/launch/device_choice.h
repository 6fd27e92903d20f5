// Finds the device that an environment's benchmark needs.

#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "proto/spaces.h"
#include "supervisor/model/spec.h"

namespace spotter::internal {

// The device that `uri` itself chooses, or kAuto. Pure.
Device DeviceOf(const EnvironmentSpec& spec, std::string_view uri);

// Pure.
Benchmark DefaultBenchmark(const EnvironmentSpec& spec, const Placement& placement);

// Returns the device on which a service can run `uri`, which may be empty. Fails if `uri` needs
// CUDA, and the machine or the options rule CUDA out.
absl::StatusOr<Device> DeviceToStartOn(const EnvironmentSpec& spec, const ServiceOptions& options,
                                       std::string_view uri);

// USAGE if `uri` runs on the CPU, and the options demand CUDA. Pure.
absl::Status CheckCpuIsAllowed(const EnvironmentSpec& spec, const ServiceOptions& options,
                               std::string_view uri);

}  // namespace spotter::internal
