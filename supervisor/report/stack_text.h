// Tidies stacks, which are text with one frame a line, innermost first. Pure.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "supervisor/error/service_error.h"

namespace spotter::internal {

// Folds recursion, bounds the size, and drops the frames that every stack has.
std::string TidyStack(std::string_view frames);

// Of every thread's stack, those that are serving a call; or if none is, each distinct one.
std::string ChooseStuckThreads(const std::vector<std::string>& stacks);

// The first few functions that are the program's own, without addresses or lines. It is the same
// for two crashes at the same place.
std::string StackSignature(std::string_view stack);

// Without the frames at its top that only report a failure, such as abort's and glog's.
std::string SkipRuntimeFrames(std::string_view stack);

// Equal for two errors that are the same failure: one message, numbers aside, at one place. Lines
// can be compared only within one build.
enum class Lines { kCompare, kIgnore };
std::string FailureKey(const ServiceError& error, Lines lines = Lines::kCompare);

}  // namespace spotter::internal
