#pragma once

#include "absl/status/statusor.h"
#include "tasks/replay/replayer.h"

namespace spotter::cli {

// Replays, and gives the terminal to gdb once the service has stopped at its fault. Returns gdb's
// exit status. If no fault comes, the error is the replay's, or says that there was none.
absl::StatusOr<int> ReplayIntoDebugger(tasks::Replayer replayer);

}  // namespace spotter::cli
