// Finds the shortest stock command that fails as a crash report says.

#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "supervisor/error/service_error.h"
#include "tasks/reduce/stock_episode.h"
#include "tasks/reduce/trials.h"

namespace spotter::tasks {

// The failure to look for.
struct Target {
  ServiceError error;
  // For a hang: a compiler that runs for this long counts as hung.
  std::optional<absl::Duration> hang_limit;
};

struct Isolated {
  Reproducer reproducer;
  // The trial in which it failed. Every smaller candidate must have the same signature.
  Trial trial;
  // The time limit for such a candidate.
  absl::Duration limit;
  // Not OK if the command could not be shortened further, as when the time ran out.
  absl::Status cut_short;
};

// Returns the whole episode as one command, without running anything. The episode needs `opt`.
Reproducer AllPasses(const StockEpisode& episode);

// Returns one pass and the IR that it got, or the fewest flags and the preprocessed source. Fails
// with REPLAY_DIVERGED if no stock command fails in the same way.
absl::StatusOr<Isolated> Isolate(const StockEpisode& episode, const Target& target,
                                 const Trials& trials);

}  // namespace spotter::tasks
