// Writes observations to the user's files. Errors are USAGE.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "proto/spaces.h"
#include "tools/spotter/flags.h"

namespace spotter::cli {

// For before the work, so that a mistyped path costs none. It must not be the benchmark's.
absl::Status CheckWritable(const std::string& path, const Flags& flags);

// Text and bytes as they are, and anything else as JSON.
absl::Status Save(const Event& event, const std::string& path);

}  // namespace spotter::cli
