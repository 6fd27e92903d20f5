// Writes observations to the user's files. Errors are USAGE.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "proto/spaces.h"

namespace spotter::cli {

// For before the work, so that a mistyped path costs none.
absl::Status CheckWritable(const std::string& path);

// Text and bytes as they are, and anything else as JSON.
absl::Status Save(const Event& event, const std::string& path);

}  // namespace spotter::cli
