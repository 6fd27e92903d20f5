// Converts the stacks that a dying program prints to our form: one frame a line, innermost first.
// The functions are pure. `output` must be valid UTF-8.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace spotter::internal {

// What Python's faulthandler prints at a fatal signal.
struct FaultDump {
  // The dump's offset in the output, or npos if there is no dump.
  size_t start = std::string_view::npos;
  std::string current_thread;
};

// Finds a dump at the end of `output`.
FaultDump FindFaultDump(std::string_view output);

// Cuts `output` after the first line of the uncaught exception of this `type`, dropping whatever
// was printed later. If `output` has no traceback for it, returns a minimal one that names `type`.
std::string EndAtException(std::string_view output, std::string_view type);

// The Python frames in `text`, in the order in which they were printed.
std::vector<std::string> PythonFrames(std::string_view text);

// The frames of the last Python traceback.
std::string TracebackFrames(std::string_view output);

// The first stack of the last sanitizer report.
std::string SanitizerFrames(std::string_view output);

// The stack that GCC or clang prints as it crashes.
std::string CompilerFrames(std::string_view output);

// Returns `native` with the Python interpreter's own frames replaced by the `python` frames that
// it was running. Either stack may be empty.
std::string FoldInterpreterFrames(std::string_view native, std::string_view python);

// `output` without the stacks that glog's, Abseil's and LLVM's signal handlers put at its end.
std::string_view StripHandlerDump(std::string_view output);

}  // namespace spotter::internal
