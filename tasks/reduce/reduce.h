#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "supervisor/guest/cancellation.h"

namespace spotter {

struct ReduceOptions {
  // Required. The directory is created if need be. A file that is already in it is never replaced.
  std::string output;
  // When this much time has passed, the best result so far is kept.
  absl::Duration time = absl::Minutes(5);
  // A report can run any code, so one from outside the user's own store is refused without this.
  bool trust = false;
  // Ends the work early, and keeps the best result so far.
  std::shared_ptr<Cancellation> cancellation;
  // Gets a line whenever there is news, on the calling thread.
  std::function<void(std::string_view line)> on_progress;
};

struct ReduceResult {
  // The paths of repro.sh, of the input that it compiles, and of report.md.
  std::string script;
  std::string input;
  std::string report;
  // The command that the script runs, without the input.
  std::vector<std::string> command;
  // The size of the input before and after it was reduced. Both are 0 for bitcode.
  int64_t original_lines = 0;
  int64_t lines = 0;
  // The script was run, and failed as the crash report says. If not, `notes` says why.
  bool checked = false;
  // Why the result is not as small as it could be, such as a missing tool. Often empty.
  std::vector<std::string> notes;
  // CANCELLED if the work was cut short. The files then hold the best result so far.
  absl::Status error;
};

// Turns a crash report of llvm-v0 or gcc-v0 into what that compiler's bug tracker asks for.
// `report` is an id, a path, or empty for the newest. Nothing is sent anywhere.
//   USAGE: the report is of another service or another kind of failure, or a file is in the way.
//   REPLAY_DIVERGED: the stock compiler does not fail in the same way. Nothing is written.
absl::StatusOr<ReduceResult> ReduceCrash(const std::string& report, const ReduceOptions& options);

}  // namespace spotter
