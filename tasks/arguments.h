// Finds the environment that the flags name.

#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "supervisor/spotter.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

struct Target {
  EnvironmentSpec spec;
  Environment environment;
};

// A URI may leave out its scheme, as in cbench-v1/qsort. A dataset's name ends in its version.
bool LooksLikeUri(const std::string& text);

absl::StatusOr<EnvironmentSpec> FindSpec(const Flags& flags);
// Empty if none was given.
absl::StatusOr<std::optional<Benchmark>> FindBenchmark(const Flags& flags);

// Selects no observation and no reward, so that steps compute nothing.
absl::StatusOr<EpisodeOptions> FindEpisodeOptions(const Flags& flags);

absl::StatusOr<Target> OpenTarget(const Flags& flags);

// "CPU, 8 threads".
std::string DescribePlacement(const Placement& placement);

}  // namespace spotter::cli
