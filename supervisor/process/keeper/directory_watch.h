#pragma once

#include <csignal>
#include <string>

#include "base/unique_fd.h"

namespace spotter::internal {

// Writes a byte to a socket whenever a file in a directory may have changed, until the host closes
// the other end.
//
// It uses dnotify, and so a signal, which only the keeper may take. Closing an inotify instance
// would block for milliseconds, and a user gets only 128 of them.
class DirectoryWatch {
 public:
  static constexpr int kSignal = SIGIO;

  // Does nothing if `listener` is invalid.
  void Start(const std::string& directory, UniqueFd listener);

  // Wait for kSignal, and poll this for a hang-up, for at most timeout_ms() if that is not
  // negative. Then call Update().
  int listener_fd() const { return listener_.get(); }
  int timeout_ms() const;

  void Update(bool signalled, bool listener_left);

 private:
  UniqueFd directory_;
  UniqueFd listener_;
};

}  // namespace spotter::internal
