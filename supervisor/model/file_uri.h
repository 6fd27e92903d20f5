#pragma once

#include "absl/status/statusor.h"
#include "proto/spaces.h"

namespace spotter::internal {

// Reads the program that a benchmark names by a file:// URI, either a standard one or one that
// Spotter printed. Returns any other benchmark unchanged, as it does if the file is not on this
// machine. USAGE if a printed URI no longer describes what is on the disk.
absl::StatusOr<Benchmark> ReadFileUri(Benchmark benchmark);

}  // namespace spotter::internal
