// Recognises the messages that programs print when the machine has run out of something.

#pragma once

#include <optional>
#include <string_view>

namespace spotter {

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
