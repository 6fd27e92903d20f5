// Recognises the messages with which programs blame the machine that they run on.

#pragma once

#include <optional>
#include <string_view>

namespace spotter {

// The built-in services start an error's message with this if the machine caused the error:
// something ran out, or a file or a process was taken away. The host reports it as SYSTEM.
inline constexpr std::string_view kHostFaultPrefix = "host fault: ";

struct Shortage {
  // ENOSPC, EDQUOT, EMFILE, ENFILE or EAGAIN.
  int error_number = 0;
  // The line that reports it. It points into the text that was searched.
  std::string_view line;
};

// Finds the last line of `text` that reports a lack of disk space, descriptors, processes or
// threads, in the C library's English. Such a failure says nothing about the work that met it.
std::optional<Shortage> FindShortage(std::string_view text);

}  // namespace spotter
