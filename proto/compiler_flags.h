// The compiler flags that a benchmark may carry. Others can load or run programs, or write files
// anywhere. Pure.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace spotter::compiler {

// Each flag is one word.
struct CompilerFlags {
  std::vector<std::string> compile;
  std::vector<std::string> link;
  // Where its headers may be, and the files of -include.
  std::vector<std::string> include_directories;
  std::vector<std::string> forced_includes;
  // That of -x, or empty.
  std::string language;
};

// INVALID_ARGUMENT names the first that is not allowed.
absl::StatusOr<CompilerFlags> CheckFlags(const std::vector<std::string>& words);

}  // namespace spotter::compiler
