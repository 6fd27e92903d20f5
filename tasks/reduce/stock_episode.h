#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tasks/replay/replayer.h"

namespace spotter::tasks {

// A crash report's episode, as work for a stock compiler. It is one of two kinds. If `opt` is set,
// the failure came while LLVM worked on `bitcode`. Otherwise it came while `source` was compiled.
struct StockEpisode {
  // GCC or clang, and then its flags. The first word is empty if that clang is not installed.
  std::vector<std::string> compiler;
  std::string source;
  // The source's path when the report was made, or else a file name.
  std::string source_name;
  bool is_cpp = false;
  // The directory from which the flags' relative paths start. Empty if it no longer exists.
  std::string directory;

  std::string opt;
  std::string bitcode;
  // One element of `opt -passes` for each action.
  std::vector<std::string> pipelines;
  // For each action, the flags for a run of forceattrs before it. Most actions have none.
  std::vector<std::vector<std::string>> attribute_flags;
  // The names of the observations that the failed call asked for.
  std::vector<std::string> observations;

  // The compiler's version now, as the service describes it.
  std::string version;
};

// Starts the report's service and asks it, without doing what failed. Fails with USAGE if the
// service is neither llvm-v0's nor gcc-v0's.
absl::StatusOr<StockEpisode> TranslateEpisode(const CrashReport& report, const Replayer& replayer);

}  // namespace spotter::tasks
