// The command's own handling of Ctrl-C.

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "supervisor/guest/cancellation.h"

namespace spotter::cli {

// Makes SIGINT cancel the returned object. Call it once.
absl::StatusOr<std::shared_ptr<Cancellation>> CancelOnInterrupt();

// Whether SIGINT has ever come.
bool WasInterrupted();

}  // namespace spotter::cli
