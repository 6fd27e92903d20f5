#include "base/spinner.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

namespace spotter::internal {

int Spinner::Poll(std::span<pollfd> fds, absl::Duration timeout, size_t yields) {
  constexpr absl::Duration kShortWait = absl::Microseconds(250);
  const auto elapsed = [start = std::chrono::steady_clock::now()] {
    return absl::FromChrono(std::chrono::steady_clock::now() - start);
  };
  int ready = 0;
  while (last_wait_was_short_ && ready == 0 && elapsed() < std::min(kShortWait, timeout)) {
    for (size_t i = 0; i < yields; ++i) sched_yield();
    ready = poll(fds.data(), fds.size(), 0);
  }
  const timespec limit = absl::ToTimespec(timeout);
  if (ready == 0)
    ready = ppoll(fds.data(), fds.size(), timeout == absl::InfiniteDuration() ? nullptr : &limit,
                  nullptr);
  last_wait_was_short_ = enabled_ && elapsed() < kShortWait;
  return ready;
}

}  // namespace spotter::internal
