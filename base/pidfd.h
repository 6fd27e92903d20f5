#pragma once

#include <sys/types.h>
#include <unistd.h>

#include "base/unique_fd.h"

namespace spotter {

// Returns a descriptor that turns readable when the process ends. Invalid if the kernel has none.
inline UniqueFd OpenPidfd(pid_t pid) {
  // This system call is newer than the headers that we build against.
  constexpr int kPidfdOpen = 434;
  return UniqueFd(static_cast<int>(syscall(kPidfdOpen, pid, 0)));
}

}  // namespace spotter
