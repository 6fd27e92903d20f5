#pragma once

#include <memory>
#include <optional>
#include <string>

#include "python/native/caller.h"
#include "python/native/values.h"
#include "supervisor/env/environment.h"

namespace spotter::python {

// gym_spotter._core.Environment, which _core.pyi describes. Its methods need the GIL.
class EnvironmentHandle {
 public:
  static void Bind(nb::module_& module);

  // A pool's slot shares the ownership of its pool.
  explicit EnvironmentHandle(std::shared_ptr<Environment> environment);
  EnvironmentHandle(const EnvironmentHandle&) = delete;
  EnvironmentHandle& operator=(const EnvironmentHandle&) = delete;
  ~EnvironmentHandle();

  Caller& caller() { return caller_; }

 private:
  // Raises the call's error, or returns its value.
  template <typename Call>
  auto Run(const Call& call, absl::Duration limit = absl::InfiniteDuration());
  // Returns the environment for a call that does not block. Raises if it is in use.
  Environment& Idle() const;

  void StartStep(const nb::iterable& actions, nb::handle timeout, int ready_fd);
  nb::tuple FinishStep(bool cancel);
  void Close();

  pid_t pid();
  EpisodeSnapshot Snapshot(size_t skipped_actions) const;

  std::shared_ptr<Environment> environment_;
  Caller caller_;
  std::optional<Request<StepResult>> step_;
  // The process id when the environment was last idle.
  pid_t pid_;
  // Counts successful resets, so that Python can tell whether an interrupted one took effect.
  int resets_ = 0;
};

// Converts a result to the tuple that _core.pyi calls StepResult.
nb::tuple ToTuple(StepResult result);

}  // namespace spotter::python
