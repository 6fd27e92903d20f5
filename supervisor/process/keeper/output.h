#pragma once

#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace spotter::internal {

// Drains one of the program's output streams, so that it never blocks, and keeps only the end.
class Output {
 public:
  // Returns the end to write to. Invalid, with errno set, on failure.
  UniqueFd OpenPipe();

  // -1 once every writer has gone.
  int fd() const { return pipe_.get(); }

  // Reads what is in the pipe now. A writer that never pauses cannot keep it here.
  void Drain();

  std::string_view tail() const;

 private:
  UniqueFd pipe_;
  std::string recent_;
};

}  // namespace spotter::internal
