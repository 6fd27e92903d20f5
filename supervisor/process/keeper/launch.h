#pragma once

#include <array>

#include "supervisor/process/keeper/messages.h"

namespace spotter::internal {

// Starts the program with default signals, to die with the keeper. It gets no descriptors but
// kPassedFd and `stdio`, where -1 means /dev/null.
StartReport LaunchProgram(const KeeperRequest& request, const std::array<int, 3>& stdio);

}  // namespace spotter::internal
