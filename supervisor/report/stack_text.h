// Tidies stacks, which are text with one frame a line, innermost first. Pure.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "supervisor/error/service_error.h"
#include "supervisor/report/sample.h"

namespace spotter::internal {

// Folds recursion, bounds the size, and drops the frames that every stack has.
std::string TidyStack(std::string_view frames);

bool IsServingCall(std::string_view stack);

// Joins the first few distinct stacks. If any thread is serving a call, the service's idle threads
// are left out.
std::string ChooseStuckThreads(const std::vector<ThreadStack>& threads);

// The first few functions that are the program's own, without addresses or lines. It is the same
// for two crashes at the same place.
std::string StackSignature(std::string_view stack);

// Removes the top frames that only report a failure, such as abort's and glog's.
std::string SkipRuntimeFrames(std::string_view stack);

// Returns a key that is equal for errors with the same message, ignoring numbers, at the same
// place. Builds::kAny compares errors from different builds of a service. It ignores line numbers,
// and the namespaces and classes of functions.
enum class Builds { kSame, kAny };
std::string FailureKey(const ServiceError& error, Builds builds = Builds::kSame);

}  // namespace spotter::internal
