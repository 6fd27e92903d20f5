#pragma once

#include "absl/status/status.h"

namespace spotter::llvm {

// Tests on a tiny module that the installed LLVM numbers its opcodes and lays out its instructions
// as this service expects. Otherwise counts would be silently wrong. The error says what differs.
absl::Status CheckAssumptions();

}  // namespace spotter::llvm
