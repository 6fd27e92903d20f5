#pragma once

#include <string>
#include <vector>

namespace spotter::internal {

// Returns the stack of each record that the capture library has written, with a line for each
// frame. A frame that cannot be named keeps its offset. Thread-safe.
//
// Reading debug information takes far longer than restarting a service. So the process remembers
// the frames that it has named, and a repeated crash reads only the files that are new to it.
std::vector<std::string> Symbolize(const std::vector<std::string>& records);

}  // namespace spotter::internal
