#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "proto/verdict.h"
#include "service/compiler/executable.h"

namespace spotter::compiler {

// Checks optimised builds of one benchmark against its unoptimised build. Thread-safe. Unless a
// method says otherwise, its only errors are host faults, which it never remembers.
class Validator {
 public:
  // `linker` must outlive this object.
  Validator(Linker& linker, ObjectMaker unoptimised)
      : linker_(linker), unoptimised_(std::move(unoptimised)) {}

  // Returns why the benchmark's runs are not worth timing, or "" if they are.
  absl::StatusOr<std::string> WhyNotRunnable();

  absl::StatusOr<Verdict> Validate(const ObjectMaker& optimised);

  // Runs a build of a runnable benchmark, and returns the seconds that it took. Fails with ABORTED
  // if the build does not behave like the unoptimised one.
  absl::StatusOr<double> Time(const Executable& executable) const;

 private:
  // Returns why the unoptimised build cannot serve as a reference, or "" if it can.
  absl::StatusOr<std::string> FindObstacle();
  // Returns why a run that repeats itself has still done none of the program's work, or "".
  std::string WhyNoWork(const Behaviour& run) const;
  // Returns the verdict on a build that behaved as the unoptimised one did.
  Verdict JudgeAgreement(const Behaviour& run) const;
  absl::Duration timeout() const;

  Linker& linker_;
  const ObjectMaker unoptimised_;

  std::mutex mutex_;
  // The remembered result of FindObstacle(). Once it is set, no member changes again.
  std::optional<std::string> obstacle_;
  Behaviour expected_;
  bool lacks_standard_input_ = false;
};

}  // namespace spotter::compiler
