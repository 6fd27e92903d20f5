// Gets an environment a service on the device that its benchmark needs.

#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "proto/spaces.h"
#include "supervisor/env/spec.h"

namespace spotter::internal {

// The device that `uri` itself chooses, or kAuto. Pure.
Device DeviceOf(const EnvironmentSpec& spec, std::string_view uri);

// Pure.
Benchmark DefaultBenchmark(const EnvironmentSpec& spec, const Placement& placement);

// Returns `current` if that is alive and can run `uri`, and otherwise a new service. `current` may
// be null, and `uri` empty.
absl::StatusOr<std::shared_ptr<Service>> Provision(const EnvironmentSpec& spec,
                                                   ServiceOptions options, std::string_view uri,
                                                   std::shared_ptr<Service> current);

}  // namespace spotter::internal
