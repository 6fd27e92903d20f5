// What run and tune share: finding the environment that the flags name.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "supervisor/spotter.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

struct Target {
  EnvironmentSpec spec;
  // Selects no observation and no reward, so that steps compute nothing.
  Environment environment;
};

absl::StatusOr<Target> OpenTarget(const Flags& flags);

// "CPU, 8 threads".
std::string DescribePlacement(const Placement& placement);

}  // namespace spotter::cli
