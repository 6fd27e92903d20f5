#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"

namespace spotter::internal {

// A stack of its own, on which one function after another can run and pause. Not thread-safe, and
// a function must finish on the thread that it began on.
class Fiber {
 public:
  // Null, with errno set, if there is no address space for the stack.
  static std::unique_ptr<Fiber> Create();

  // It must be idle.
  ~Fiber();

  // Gives an idle fiber its next function, which is destroyed on the fiber too.
  void Assign(absl::AnyInvocable<void()> body);
  // Runs it until it yields or returns. Returns whether the fiber is idle again.
  bool Resume();
  // Called on the fiber. Returns at the next Resume().
  void Yield();

 private:
  struct State;
  explicit Fiber(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace spotter::internal
