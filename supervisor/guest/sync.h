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

// A condition variable. Both calls need the one mutex that guards it to be held.
class Condition {
 public:
  // Returns ready()'s last answer. A Cancellation is noticed only at the next notification.
  bool Await(std::unique_lock<std::mutex>& lock, absl::FunctionRef<bool()> ready,
             const Deadline& deadline = Deadline(absl::InfiniteDuration()));
  void NotifyAll();

 private:
  struct Waiter;
  std::vector<Waiter*> waiters_;
};

// Lets in any number together, or one alone. They go in the order that they came. Thread-safe.
class Gate {
 public:
  struct Leave {
    void operator()(Gate* gate) const;
  };
  using Pass = std::unique_ptr<Gate, Leave>;
  enum Mode { kTogether, kAlone };

  // Null if the deadline ended first.
  [[nodiscard]] Pass Enter(Mode mode,
                           const Deadline& deadline = Deadline(absl::InfiniteDuration()));

 private:
  std::mutex mutex_;
  Condition changed_;
  int inside_ = 0;
  std::list<Mode> waiting_;
  Mode mode_ = kTogether;
};

// For std::scoped_lock.
class Mutex {
 public:
  void lock() { std::ignore = gate_.Enter(Gate::kAlone).release(); }
  void unlock() { Gate::Leave()(&gate_); }

 private:
  Gate gate_;
};

}  // namespace spotter::internal
