// Converts the stacks that a dying program prints to our form: one frame a line, innermost first.
// The functions are pure. `output` must be valid UTF-8.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace spotter::internal {

// What Python's faulthandler prints at a fatal signal.
struct FaultDump {
  // The dump's offset in the output, or npos if there is no dump.
  size_t start = std::string_view::npos;
  std::string current_thread;
  std::string all_threads;
};

// Finds a dump at the end of `output`.
FaultDump FindFaultDump(std::string_view output);

// Cuts `output` after the first line of the uncaught exception of this `type`, dropping whatever
// was printed later. If `output` has no traceback for it, returns a minimal one that names `type`.
std::string EndAtException(std::string_view output, std::string_view type);

// The frames of the last Python traceback.
std::string TracebackFrames(std::string_view output);

// The first stack of the last sanitizer report.
std::string SanitizerFrames(std::string_view output);

// Joins two stacks with a blank line. Either may be empty.
std::string JoinStacks(std::string_view first, std::string_view second);

// `output` without the stacks that glog's, Abseil's and LLVM's signal handlers put at its end.
std::string_view StripHandlerDump(std::string_view output);

}  // namespace spotter::internal
