#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/unique_fd.h"
#include "supervisor/process/keeper/echo.h"

namespace spotter::internal {

// Drains one of the program's output streams, so that the program never blocks on a write. Keeps
// only the most recent output, in memory and in a file.
class Output {
 public:
  explicit Output(Echo& echo) : echo_(echo) {}

  // Returns the end to write to. Invalid, with errno set, on failure.
  UniqueFd OpenPipe();

  // The file is created at the first output. A full file is renamed to `path`.1, and a new one
  // begun.
  void CopyTo(std::string path) { path_ = std::move(path); }

  // -1 once every writer has gone.
  int fd() const { return pipe_.get(); }

  // Reads only what is in the pipe now, so a program that never stops writing cannot stall us.
  void Drain();

  std::string_view tail() const;

 private:
  void WriteToFile(std::string_view bytes);

  Echo& echo_;
  UniqueFd pipe_;
  std::string recent_;
  std::string path_;
  UniqueFd file_;
  size_t file_bytes_ = 0;
};

}  // namespace spotter::internal
