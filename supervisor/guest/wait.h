// How the library blocks: on descriptors, until a deadline. In a task (scheduler.h) it gives way to
// the other tasks instead.

#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "supervisor/guest/cancellation.h"

namespace spotter::internal {

// A time limit on the monotonic clock, so setting the time neither shortens nor extends it.
class Deadline {
 public:
  // This form cannot be cancelled. Use it for waits that must finish, such as those of a clean-up.
  explicit Deadline(absl::Duration budget) : budget_(budget) {}
  // This form ends early at `cancellation`, which may be null, or when its request is cancelled.
  Deadline(absl::Duration budget, const Cancellation* cancellation)
      : budget_(budget), cancellation_(cancellation), cancellable_(true) {}

  absl::Duration budget() const { return budget_; }
  absl::Duration elapsed() const;
  absl::Duration remaining() const;
  const Cancellation* cancellation() const { return cancellation_; }
  bool cancelled() const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  absl::Duration budget_;
  const Cancellation* cancellation_ = nullptr;
  bool cancellable_ = false;
};

// While one exists, this thread's waits call `beat` after each signal and at least every kInterval,
// with no std::mutex held. An interpreter runs its signal handlers there, and may cancel the call.
// A signal alone would not do: it can come just before the wait, or go to another thread.
class Heartbeat {
 public:
  static constexpr absl::Duration kInterval = absl::Milliseconds(25);

  explicit Heartbeat(absl::FunctionRef<void()> beat);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  // From now on this thread's waits are cancelled, as a request's can be. No other thread's are.
  void Interrupt() { interrupted_ = true; }
  bool interrupted() const { return interrupted_; }

  // How much of `timeout` this thread may sleep before it calls Beat().
  static absl::Duration Slice(absl::Duration timeout);
  static void Beat();

 private:
  const absl::FunctionRef<void()> beat_;
  const Heartbeat* const outer_;
  bool interrupted_ = false;
};

// Fails with CLOSED if `cancellation` came through a fork, and so cannot wake a wait. Null is OK.
absl::Status CheckNotInherited(const Cancellation* cancellation);

enum class Wake { kReady, kTimedOut, kCancelled };

// Waits as poll() does, through any signal. A negative descriptor is skipped.
Wake WaitForAny(std::span<pollfd> fds, const Deadline& deadline);

Wake WaitFor(int fd, int events, const Deadline& deadline);

// A series of waits that may be very short. While they are, a thread polls in place of sleeping,
// since being woken takes as long as a quick service's whole answer. Thread-safe.
class ShortWaits {
 public:
  // Waits as WaitForAny() does.
  Wake Wait(std::span<pollfd> fds, const Deadline& deadline);

 private:
  // The number of consecutive short waits, capped at the number that turns polling on.
  std::atomic<int> streak_ = 0;
};

}  // namespace spotter::internal
