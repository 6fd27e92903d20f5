#pragma once

#include <string_view>

#include "supervisor/guest/wait.h"

namespace spotter::cli {

// One line on stderr that rewrites itself, and is erased at the end. It shows only on a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Show(""); }

  // Whether enough time has passed that another Show() would be noticed.
  bool due() const { return enabled_ && pause_.remaining() == absl::ZeroDuration(); }
  void Show(std::string_view text);

 private:
  const bool enabled_;
  internal::Deadline pause_{absl::ZeroDuration()};
};

}  // namespace spotter::cli
