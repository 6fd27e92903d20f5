// How an Environment outlives its service. docs/recovery.md explains it. Plain data.

#pragma once

#include <cstdint>
#include <map>

#include "absl/time/time.h"
#include "supervisor/error/service_error.h"

namespace spotter {

// When to give up with CRASH_LOOP. Each cause of death has its own count. A death that was blamed
// on a call counts for nothing, and nor does a call's timeout or cancellation.
struct RestartPolicy {
  // How many restarts for one cause any `window` may hold.
  int max_restarts = 10;
  std::map<ServiceError::Cause, int> max_restarts_by_cause;
  absl::Duration window = absl::Minutes(1);

  // The first restart in a window is immediate. The next waits this long, and each further one
  // twice as long, less a random part of up to a half so that many hosts fall out of step.
  absl::Duration first_backoff = absl::Milliseconds(25);
  absl::Duration max_backoff = absl::Seconds(2);
};

// When Reset() replaces a service that is healthy, but may leak. 0 means never.
struct Recycling {
  // It has started this many episodes.
  int after_episodes = 0;
  // Its tree holds more bytes than this, counted as for Resources::memory_limit.
  uint64_t above_memory = 0;
};

struct RecoveryOptions {
  // Without it a death ends the episode: calls give that error until Reset().
  bool enabled = true;
  RestartPolicy restarts;
  Recycling recycling;
};

// What became of an episode whose service died.
enum class Recovery {
  kNone,
  // It was replayed, and is known to stand where it did.
  kVerified,
  // It was replayed, but the service had shown nothing deterministic of its latest state. A fork or
  // a refusal that needed such a replay gives this too.
  kUnverified,
};

}  // namespace spotter
