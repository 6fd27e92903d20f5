#pragma once

#include <atomic>
#include <memory>

#include "absl/status/statusor.h"

namespace spotter {
namespace internal {
class HostFd;
struct CancellationAccess;
}  // namespace internal

// Ends blocking calls early, with the cause CANCELLED. The library handles no signal, so a host
// that wants Ctrl-C to interrupt it calls Cancel() from its own handler.
//
// Thread-safe. Owns one descriptor. In a forked child, calls that are given it fail with CLOSED.
class Cancellation {
 public:
  // Fails with SYSTEM if the host has no descriptor to spare.
  static absl::StatusOr<std::shared_ptr<Cancellation>> Create();
  ~Cancellation();

  // Cancels the calls in flight, and every later one until Reset(). Async-signal-safe.
  void Cancel();
  void Reset();
  bool cancelled() const { return pending_ > 0; }

 private:
  friend internal::CancellationAccess;
  explicit Cancellation(std::unique_ptr<internal::HostFd> event);

  std::unique_ptr<internal::HostFd> event_;
  // Calls of Cancel() that no Reset() has taken back. A flag could be cleared while a racing
  // Cancel() left the descriptor readable, but this count always follows the descriptor's own.
  std::atomic<uint64_t> pending_ = 0;
};

}  // namespace spotter
