#include "supervisor/guest/wait.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/host_fd.h"

namespace spotter::internal {

struct CancellationAccess {
  static int Fd(const Cancellation* cancellation) {
    return cancellation ? cancellation->event_->get() : -1;
  }
};

absl::Status CheckNotInherited(const Cancellation* cancellation) {
  return cancellation && CancellationAccess::Fd(cancellation) < 0 ? InheritedError("Cancellation")
                                                                  : absl::OkStatus();
}

absl::Duration Deadline::remaining() const {
  const absl::Duration elapsed = absl::FromChrono(std::chrono::steady_clock::now() - start_);
  return std::max(budget_ - elapsed, absl::ZeroDuration());
}

Wake WaitForAny(std::span<pollfd> fds, const Deadline& deadline) {
  absl::InlinedVector<pollfd, 8> all(fds.begin(), fds.end());
  all.push_back({CancellationAccess::Fd(deadline.cancellation()), POLLIN});
  while (true) {
    const absl::Duration remaining = deadline.remaining();
    const timespec timeout = absl::ToTimespec(std::min(remaining, absl::Hours(24)));
    if (ppoll(all.data(), all.size(), &timeout, nullptr) > 0) {
      std::copy_n(all.begin(), fds.size(), fds.begin());
      // A result that has arrived is worth more than a cancellation that came with it.
      const bool ready = std::ranges::any_of(fds, [](const pollfd& fd) { return fd.revents; });
      return ready ? Wake::kReady : Wake::kCancelled;
    }
    if (remaining == absl::ZeroDuration()) return Wake::kTimedOut;
  }
}

Wake WaitFor(int fd, int events, const Deadline& deadline) {
  pollfd one{fd, static_cast<int16_t>(events)};
  return WaitForAny({&one, 1}, deadline);
}

}  // namespace spotter::internal
