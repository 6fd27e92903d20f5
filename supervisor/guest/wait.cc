#include "supervisor/guest/wait.h"

#include <algorithm>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "supervisor/error/errors.h"
#include "supervisor/guest/host_fd.h"
#include "supervisor/guest/scheduler.h"

namespace spotter::internal {
namespace {

constexpr absl::Duration kShortWait = absl::Microseconds(40);
// Polling can keep the service from the CPU. Requiring a streak makes it rare where that happens.
constexpr int kShortWaitsBeforePolling = 16;

constinit thread_local const Heartbeat* heartbeat = nullptr;

int Poll(std::span<pollfd> fds, absl::Duration timeout) {
  if (Task* task = Task::Current(); task && timeout > absl::ZeroDuration())
    return task->Poll(fds, timeout);
  const timespec limit = absl::ToTimespec(Heartbeat::Slice(timeout));
  const int ready = ppoll(fds.data(), fds.size(), &limit, nullptr);
  if (ready <= 0 && timeout > absl::ZeroDuration()) Heartbeat::Beat();
  return ready;
}

}  // namespace

Heartbeat::Heartbeat(absl::FunctionRef<void()> beat)
    : beat_(beat), outer_(std::exchange(heartbeat, this)) {}

Heartbeat::~Heartbeat() { heartbeat = outer_; }

absl::Duration Heartbeat::Slice(absl::Duration timeout) {
  return std::min(timeout, heartbeat ? kInterval : absl::Hours(24));
}

void Heartbeat::Beat() {
  // The beat may itself wait, so unset the heartbeat meanwhile to prevent recursion.
  const Heartbeat* const current = std::exchange(heartbeat, nullptr);
  if (current) current->beat_();
  heartbeat = current;
}

struct CancellationAccess {
  static int Fd(const Cancellation* cancellation) {
    return cancellation ? cancellation->event_->get() : -1;
  }
};

absl::Status CheckNotInherited(const Cancellation* cancellation) {
  return cancellation && CancellationAccess::Fd(cancellation) < 0 ? InheritedError("Cancellation")
                                                                  : absl::OkStatus();
}

absl::Duration Deadline::elapsed() const {
  return absl::FromChrono(std::chrono::steady_clock::now() - start_);
}

absl::Duration Deadline::remaining() const {
  return std::max(budget_ - elapsed(), absl::ZeroDuration());
}

bool Deadline::cancelled() const {
  if (!cancellable_) return false;
  const Task* task = Task::Current();
  return (cancellation_ && cancellation_->cancelled()) || (task && task->interrupted()) ||
         (heartbeat && heartbeat->interrupted());
}

Wake WaitForAny(std::span<pollfd> fds, const Deadline& deadline) {
  absl::InlinedVector<pollfd, 8> all(fds.begin(), fds.end());
  all.push_back({CancellationAccess::Fd(deadline.cancellation()), POLLIN});
  while (true) {
    const bool cancelled = deadline.cancelled();
    const absl::Duration remaining = cancelled ? absl::ZeroDuration() : deadline.remaining();
    if (Poll(all, remaining) > 0) {
      std::copy_n(all.begin(), fds.size(), fds.begin());
      // A result that has arrived is worth more than a cancellation that came with it.
      const bool ready = std::ranges::any_of(fds, [](const pollfd& fd) { return fd.revents; });
      return ready ? Wake::kReady : Wake::kCancelled;
    }
    if (remaining == absl::ZeroDuration()) return cancelled ? Wake::kCancelled : Wake::kTimedOut;
  }
}

Wake ShortWaits::Wait(std::span<pollfd> fds, const Deadline& deadline) {
  // A task must not poll in a loop, because that would hold up all the other tasks.
  if (Task::Current()) return WaitForAny(fds, deadline);
  const Deadline brief(kShortWait);
  const int streak = streak_.load(std::memory_order_relaxed);
  while (streak == kShortWaitsBeforePolling && brief.elapsed() < kShortWait) {
    if (poll(fds.data(), fds.size(), 0) > 0) return Wake::kReady;
  }
  const Wake wake = WaitForAny(fds, deadline);
  streak_.store(brief.elapsed() < kShortWait ? std::min(streak + 1, kShortWaitsBeforePolling) : 0,
                std::memory_order_relaxed);
  return wake;
}

Wake WaitFor(int fd, int events, const Deadline& deadline) {
  pollfd one{fd, static_cast<int16_t>(events)};
  return WaitForAny({&one, 1}, deadline);
}

}  // namespace spotter::internal
