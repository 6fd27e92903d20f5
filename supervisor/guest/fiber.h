#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"

namespace spotter::internal {

// A separate stack on which functions run one after another, and can pause. Not thread-safe. A
// function must finish on the thread that started it, but the next one may run on another.
class Fiber {
 public:
  // Null, with errno set, if there is no address space for the stack.
  static std::unique_ptr<Fiber> Create();

  // The fiber must be idle.
  ~Fiber();

  // Gives an idle fiber its next function, which is destroyed on the fiber too.
  void Assign(absl::AnyInvocable<void()> body);
  // Runs the function until it yields or returns. Returns true if it has finished.
  bool Resume();
  // Called on the fiber. Returns at the next Resume().
  void Yield();

 private:
  struct State;
  explicit Fiber(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace spotter::internal
