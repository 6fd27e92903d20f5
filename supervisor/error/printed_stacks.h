// Reads the stacks that a dying program prints, into our form: a frame a line, innermost first.
// Pure. `output` must be valid UTF-8.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace spotter::internal {

// What Python's faulthandler prints at a fatal signal.
struct FaultDump {
  // Where it begins. npos if there is none.
  size_t start = std::string_view::npos;
  std::string current_thread;
  std::string all_threads;
};

// Finds a dump at the end of `output`.
FaultDump FindFaultDump(std::string_view output);

// Ends `output` with the first line of the fatal exception of this type, leaving out what other
// threads, finalisers and its own message printed later. With no traceback of it, makes one up.
std::string EndAtException(std::string_view output, std::string_view type);

// The frames of the last Python traceback.
std::string TracebackFrames(std::string_view output);

// The first stack of the last sanitizer report.
std::string SanitizerFrames(std::string_view output);

// With a blank line between them, if there are two.
std::string JoinStacks(std::string_view first, std::string_view second);

// `output` without the stacks that glog's, Abseil's and LLVM's signal handlers put at its end.
std::string_view StripHandlerDump(std::string_view output);

}  // namespace spotter::internal
