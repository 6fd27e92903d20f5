// Shrinks a reproducer's input, with llvm-reduce or C-Vise.

#pragma once

#include <string>

#include "absl/status/status.h"
#include "tasks/reduce/isolate.h"
#include "tasks/reduce/trials.h"

namespace spotter::tasks {

struct Reducer {
  // Empty if it is not installed.
  std::string path;
  std::string name;
  // The Debian package that has it.
  std::string package;
};

// Returns the Debian package that has `opt` and its llvm-reduce.
std::string PackageOfOpt(const std::string& opt);

// `opt` is empty for C and C++.
Reducer FindReducer(const std::string& opt, const Trials& trials);

// Replaces the input of `failure` with the smallest that the reducer finds to have the same
// signature within `failure.limit`. It does so after an error too. TIMED_OUT means that `time` ran
// out, and REJECTED that the reducer failed.
absl::Status Shrink(const Reducer& reducer, absl::Duration time, const Trials& trials,
                    Isolated& failure);

}  // namespace spotter::tasks
