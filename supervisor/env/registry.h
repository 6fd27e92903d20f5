// The environments that Make() knows by id. Thread-safe; a forked child keeps the registry.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/environment.h"
#include "supervisor/model/spec.h"

namespace spotter {

// USAGE if the id is empty or taken, or the spec contradicts itself.
absl::Status Register(EnvironmentSpec spec);

// The built-in environments, then the others in the order of their registration.
std::vector<EnvironmentSpec> ListEnvironments();

// USAGE, with the valid ids, if there is none.
absl::StatusOr<EnvironmentSpec> FindEnvironment(std::string_view id);

// Returns the spec with its speed goal's parameters, recipe and default reward. USAGE if it has
// none.
absl::StatusOr<EnvironmentSpec> OptimizeForSpeed(EnvironmentSpec spec);

// FindEnvironment(), then the Make() that takes a spec.
absl::StatusOr<Environment> Make(std::string_view id, const ServiceOptions& options = {},
                                 const EpisodeOptions& episodes = {});
Request<Environment> MakeAsync(std::string id, ServiceOptions options = {},
                               EpisodeOptions episodes = {},
                               Callback<Environment> callback = nullptr);

}  // namespace spotter
