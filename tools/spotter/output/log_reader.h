#pragma once

#include <string>

#include "base/unique_fd.h"

namespace spotter::cli {

// Reads one of a running service's output files, and follows it when the keeper starts a new one.
// The text that it returns is safe on a terminal.
class LogReader {
 public:
  // Starts with the older file, `path`.1, if there is one.
  explicit LogReader(std::string path);

  // Returns the whole lines that have arrived since the last call.
  std::string ReadLines();
  // Like ReadLines(), but also returns an unfinished last line.
  std::string ReadRest();

 private:
  void ReadOpenFile();

  const std::string path_;
  // The file stays open, so that it can be read after its directory has been removed.
  UniqueFd file_;
  std::string unread_;
};

}  // namespace spotter::cli
