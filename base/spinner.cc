#include "base/spinner.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace spotter::internal {

namespace {

constexpr absl::Duration kShortWait = absl::Microseconds(250);
// A yield that takes this long has given a whole time slice to some busy program.
constexpr absl::Duration kTimeSlice = absl::Milliseconds(1);
// Spinning then stops for this many times as long, which bounds the time that is lost in that way.
constexpr int kPauseFactor = 100;

absl::Duration Now() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace

int Spinner::Poll(std::span<pollfd> fds, absl::Duration timeout, size_t yields) {
  const absl::Duration start = enabled_ ? Now() : absl::ZeroDuration();
  int ready = 0;
  if (last_wait_was_short_ && start >= paused_until_) {
    const absl::Duration end = start + std::min(kShortWait, timeout);
    for (absl::Duration now = start; ready == 0 && now < end;) {
      for (size_t i = 0; i < yields && now < end; ++i) {
        sched_yield();
        const absl::Duration before = std::exchange(now, Now());
        if (now - before > kTimeSlice) paused_until_ = now + kPauseFactor * (now - before);
      }
      ready = poll(fds.data(), fds.size(), 0);
    }
  }
  const timespec limit = absl::ToTimespec(timeout);
  const bool has_limit = timeout != absl::InfiniteDuration();
  if (ready == 0) ready = ppoll(fds.data(), fds.size(), has_limit ? &limit : nullptr, nullptr);
  last_wait_was_short_ = enabled_ && Now() - start < kShortWait;
  return ready;
}

}  // namespace spotter::internal
