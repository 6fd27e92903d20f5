#pragma once

#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {

// Starts the program in a process group of its own, with default signals, to die with the keeper.
// It gets no descriptors but standard input, these two and kPassedFd.
StartReport LaunchProgram(const KeeperRequest& request, int stdout_fd, int stderr_fd);

}  // namespace spotter::internal
