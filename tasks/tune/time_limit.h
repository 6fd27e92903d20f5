#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "supervisor/guest/cancellation.h"

namespace spotter::tasks {

enum class Ending { kInTime, kOutOfTime, kInterrupted };

// Runs `work`, whose calls `cancellation` must be able to stop, and cancels it after `limit`. Sets
// `ending` to say who cancelled it, if anyone did, and then resets the cancellation.
absl::Status RunWithin(absl::Duration limit, Cancellation& cancellation, Ending& ending,
                       absl::FunctionRef<absl::Status()> work);

}  // namespace spotter::tasks
