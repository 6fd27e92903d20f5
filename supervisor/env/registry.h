// The environments that Make() knows by id: the built-in ones, those that manifests and Python
// entry points install (see docs/manifests.md), and those given to Register(). Each call sees the
// files as they are then. Thread-safe; a forked child keeps the registry.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/env/environment.h"
#include "supervisor/model/spec.h"

namespace spotter {

// USAGE if the id is empty, built in or already registered, or the spec contradicts itself. The
// spec hides an installed environment that has its id.
absl::Status Register(EnvironmentSpec spec);

// The built-in environments, then the installed ones, then the others in the order of their
// registration. A malformed manifest is left out, and Doctor() reports it.
std::vector<EnvironmentSpec> ListEnvironments();

// USAGE, with the valid ids, if there is none. USAGE, with the file and the field, if its manifest
// is malformed.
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
