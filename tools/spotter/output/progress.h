#pragma once

#include <string_view>

#include "supervisor/guest/wait.h"

namespace spotter::cli {

// One line on stderr that rewrites itself, and is erased at the end. Silent if that is no terminal.
class ProgressLine {
 public:
  explicit ProgressLine(bool wanted = true);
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
