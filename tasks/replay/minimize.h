#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace spotter::tasks {

using StillFails = absl::FunctionRef<absl::StatusOr<bool>(const std::vector<int>& items)>;

// Drops items, by delta debugging, until no single item can be dropped, nor in a short list any
// pair. An error from `still_fails` ends the search, and leaves the shortest list so far.
absl::Status Minimize(std::vector<int>& items, StillFails still_fails);

}  // namespace spotter::tasks
