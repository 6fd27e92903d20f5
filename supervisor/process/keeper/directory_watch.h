#pragma once

#include <string>

#include "base/unique_fd.h"

namespace spotter::internal {

// Writes a byte to a socket whenever a file in a directory may have changed, until the host closes
// the other end.
//
// The keeper watches on the host's behalf because closing an inotify instance blocks for
// milliseconds, and a user gets too few instances (128) for every host to keep one.
class DirectoryWatch {
 public:
  // Does nothing if `listener` is invalid.
  void Start(const std::string& directory, UniqueFd listener);

  // Poll the first for input and the second for a hang-up, for at most timeout_ms() if that is not
  // negative. Then call Update().
  int inotify_fd() const { return inotify_.get(); }
  int listener_fd() const { return listener_.get(); }
  int timeout_ms() const;

  void Update(bool has_events, bool listener_left);

 private:
  UniqueFd inotify_;
  UniqueFd listener_;
};

}  // namespace spotter::internal
