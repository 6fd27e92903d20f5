// Locks that may be held across a wait. Threads and tasks (scheduler.h) can share them.

#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "supervisor/guest/wait.h"

namespace spotter::internal {

// A condition variable. Callers of Await() and NotifyAll() must all hold the same mutex.
class Condition {
 public:
  // Waits for ready(), or returns false at the deadline. A Cancellation alone does not wake it.
  bool Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> ready,
             const Deadline& deadline = Deadline(absl::InfiniteDuration()));
  void NotifyAll();

 private:
  struct Waiter;
  std::vector<Waiter*> waiters_;
};

// A first-come, first-served reader-writer lock: kTogether shares it, kAlone does not. Thread-safe.
class Gate {
 public:
  struct Leave {
    void operator()(Gate* gate) const;
  };
  using Pass = std::unique_ptr<Gate, Leave>;
  enum Mode { kTogether, kAlone };

  // The lock is held until the Pass is destroyed. Returns null if the deadline ends first.
  [[nodiscard]] Pass Enter(Mode mode,
                           const Deadline& deadline = Deadline(absl::InfiniteDuration()));

 private:
  std::mutex mutex_;
  Condition changed_;
  int inside_ = 0;
  std::list<Mode> waiting_;
  Mode mode_ = kTogether;
};

// An exclusive Gate with the interface that std::scoped_lock needs.
class Mutex {
 public:
  void lock() { std::ignore = gate_.Enter(Gate::kAlone).release(); }
  void unlock() { Gate::Leave()(&gate_); }

 private:
  Gate gate_;
};

}  // namespace spotter::internal
