// Writes observations to the user's files. Errors are USAGE.

#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "proto/spaces.h"

namespace spotter::tasks {

// Fails if `path` cannot be written, or is the benchmark's own file. Call it before the work, so
// that a mistyped path costs no time.
absl::Status CheckOutput(const std::string& path, const std::optional<Benchmark>& benchmark);

// Writes text and bytes as they are, and any other value as JSON.
absl::Status WriteOutput(const Event& event, const std::string& path);

}  // namespace spotter::tasks
