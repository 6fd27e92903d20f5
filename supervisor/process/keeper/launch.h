#pragma once

#include <sys/types.h>

#include <array>

#include "base/unique_fd.h"
#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {

// Starts the program with default signal actions. It is killed if the keeper dies. It inherits only
// kPassedFd and `stdio`, in which -1 means /dev/null.
StartReport LaunchProgram(const KeeperRequest& request, const std::array<int, 3>& stdio);

// A process that a template has forked as this keeper's child, in place of a program.
struct ForkedChild {
  // 0 means that there is none.
  pid_t pid = 0;
  // The child waits on this socket for AdoptChild().
  UniqueFd socket;
};

// Gives the child what LaunchProgram() gives a program, where that differs from its template's.
StartReport AdoptChild(ForkedChild child, const KeeperRequest& request,
                       const std::array<int, 3>& stdio);

}  // namespace spotter::internal
