#pragma once

#include "absl/status/statusor.h"
#include "proto/spaces.h"

namespace spotter::tasks {

// Returns a copy that carries the headers which its source includes, other than the system's, so
// that it compiles on a machine that lacks them. The installed compilers list those headers.
absl::StatusOr<Benchmark> WithHeaders(Benchmark benchmark);

}  // namespace spotter::tasks
