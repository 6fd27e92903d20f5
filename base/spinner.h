#pragma once

#include <poll.h>

#include <cstddef>
#include <span>

#include "absl/time/time.h"

namespace spotter::internal {

// Waits for descriptors that are often ready soon. Sleeping and being woken cost as much as a quick
// call does. So after a short wait, the next wait spins for a moment before it sleeps. It yields
// the CPU meanwhile, because the peer may need it. On a busy machine a yield loses a whole time
// slice, so there it soon stops spinning. One thread at a time may use a Spinner.
class Spinner {
 public:
  // A spinner that is not enabled always sleeps at once.
  explicit Spinner(bool enabled) : enabled_(enabled) {}

  // Waits and returns like ppoll(). While it spins, it yields `yields` times, at least 1, before
  // each poll.
  int Poll(std::span<pollfd> fds, absl::Duration timeout, size_t yields = 1);

 private:
  const bool enabled_;
  bool last_wait_was_short_ = false;
  // A time on the steady clock, before which no wait spins.
  absl::Duration paused_until_;
};

}  // namespace spotter::internal
