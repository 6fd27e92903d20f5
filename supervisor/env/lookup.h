// The parts of the registry that only Spotter's own jobs and front ends need. Thread-safe.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "supervisor/model/spec.h"

namespace spotter::internal {

// Keeps a spec for the lookups below. USAGE if its id is built in or already registered. The spec
// hides a manifest that has its id, so that installing a package cannot break a program.
absl::Status AddToRegistry(EnvironmentSpec spec);

struct LookupOptions {
  // The user's choice of compiler, which selects among a manifest's "for_compiler".
  std::optional<std::string> compiler;
  // The changes to the service's variables, which can make that choice too.
  VariableChanges variables;
  // The ids that the caller itself knows, to list in the error for an unknown id.
  std::vector<std::string> other_ids;
};

// USAGE if there is no such id, or its manifest is malformed. It reads the disk only for an id that
// is neither built in nor registered.
absl::StatusOr<EnvironmentSpec> LookUpEnvironment(std::string_view id,
                                                  const LookupOptions& options = {});

struct EnvironmentListing {
  struct Fault {
    // Empty if the manifest could not be read that far.
    std::string id;
    absl::Status error;
  };

  // The built-in environments, then those on the disk, then the registered ones.
  std::vector<EnvironmentSpec> specs;
  // Each manifest that cannot be used.
  std::vector<Fault> faults;
};

EnvironmentListing ListRegistry();

}  // namespace spotter::internal
