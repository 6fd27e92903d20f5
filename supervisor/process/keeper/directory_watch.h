#pragma once

#include <csignal>
#include <string>

#include "base/unique_fd.h"

namespace spotter::internal {

// Writes a byte to a socket whenever a file in a directory may have changed, until the host closes
// the other end.
//
// It uses dnotify, whose signal is the reason that the keeper watches and not the host. inotify is
// unsuitable: closing an instance blocks for milliseconds, and a user gets only 128 of them.
class DirectoryWatch {
 public:
  static constexpr int kSignal = SIGIO;

  // Does nothing if `listener` is invalid.
  void Start(const std::string& directory, UniqueFd listener);

  // The event loop waits for kSignal or a hang-up on listener_fd(), for at most timeout_ms() (-1
  // means no limit), and then calls Update().
  int listener_fd() const { return listener_.get(); }
  int timeout_ms() const;

  void Update(bool signalled, bool listener_left);

 private:
  UniqueFd directory_;
  UniqueFd listener_;
};

}  // namespace spotter::internal
